from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passby import load_profile
from passby.audio.channels import Multichannel
from passby.detection.cutter import PassCutter
from passby.training.simulator import simulate_stream

ROAD = load_profile("road")


@pytest.fixture(scope="module")
def street():
    stream = simulate_stream(["car", "truck"], seed=1)
    return np.concatenate(list(stream.blocks())), [each.cpa_s for each in stream.passes]


def closed(profile, rate_hz, blocks):
    """The times and the mean scan of each pass."""
    cuts = chain.from_iterable(PassCutter(profile, rate_hz, has_looks=True).cut_all(blocks))
    return [
        (*cut.times_s, cut.scans().scans.level_db.mean(), cut.found.is_distinct)
        for cut in cuts
        if not cut.found.is_open
    ]


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1), (2, 4)])
def test_the_channel_count_may_change_between_two_passes(street, before, after):
    samples, cpas_s = street
    halves = np.split(samples.repeat(2)[:, None], [round(np.mean(cpas_s) * 16_000)])
    blocks = [
        Multichannel(half.repeat(count, axis=1), count - 1)
        for half, count in zip(halves, (before, after), strict=True)
    ]
    found_s = [cpa_s for _, cpa_s, *_, is_distinct in closed(ROAD, 16_000, blocks) if is_distinct]
    assert found_s == pytest.approx(cpas_s, abs=1)


@settings(max_examples=20)
@given(
    name=st.sampled_from(["road", "acids", "paper"]),
    lengths_s=st.lists(st.sampled_from([0.001, 0.03, 0.5, 1.0, 1.03, 1.1, 1.6, 4]), min_size=1, max_size=7),
    size=st.integers(700, 30_000),
)
def test_scraps_of_sound_between_silences_are_cut_alike_in_any_blocks(name, lengths_s, size):
    profile, rng = load_profile(name), np.random.default_rng(0)
    parts = [rng.normal(0, 0.01 * (n % 2 == 0) * (n + 1), round(s * 48_000)) for n, s in enumerate(lengths_s)]
    whole = Multichannel(np.concatenate(parts, dtype=np.float32)[:, None])
    blocks = [whole[at : at + size] for at in range(0, len(whole), size)]
    expected = closed(profile, 48_000, [whole])
    np.testing.assert_allclose(closed(profile, 48_000, blocks), expected, atol=0.01)
    assert all(0 <= start_s <= end_s <= sum(lengths_s) + 0.002 for start_s, _, end_s, *_ in expected)


def test_a_sensor_can_sleep_between_decisions_and_miss_none(street):
    samples, _ = street
    cutter, at, naps, ready = PassCutter(ROAD, 8000, has_looks=True), 0, 0, []
    while at < len(samples):
        size = max(1, round(cutter.idle_s * 8000))
        cuts = chain.from_iterable(cutter.push(Multichannel(samples[at : at + size, None])))
        ready += [cut.window.ready - at - size for cut in cuts]
        at, naps = at + size, naps + 1
    assert set(ready) == {0}
    assert naps < 2.6 * len(samples) / 8000
