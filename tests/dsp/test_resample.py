import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from passby.dsp.resample import Resampler

RATES_HZ = [16_000, 32_000, 44_100, 48_000, 192_000]


@settings(max_examples=60)
@given(
    rate_hz=st.sampled_from(RATES_HZ),
    channels=st.sampled_from([None, 1, 2]),
    sizes=st.lists(st.integers(0, 9000), min_size=1, max_size=6),
)
def test_any_blocks_give_what_soxr_gives_for_the_whole(rate_hz, channels, sizes):
    shape = (sum(sizes), channels) if channels else sum(sizes)
    noise, resampler = np.random.default_rng(0).normal(0, 0.1, shape), Resampler(rate_hz, 8000, channels)
    ours = np.concatenate([*map(resampler.push, np.split(noise, np.cumsum(sizes))), resampler.flush()])
    theirs = soxr.resample(noise.astype(np.float32), rate_hz, 8000, "MQ")
    assert (ours.shape, ours.dtype) == (theirs.shape, np.float32)
    # The two ring differently at the start, and differ by 0.1 dB where the band ends.
    np.testing.assert_allclose(ours[80:], theirs[80:], atol=4e-4)


@pytest.mark.parametrize("count", range(500_000, 500_006))
def test_long_blocks_give_the_same_samples_as_short_ones(count):
    noise, results = np.random.default_rng(0).normal(0, 0.1, count), []
    for blocks in (1, 20):
        resampler = Resampler(48_000, 8000)
        parts = map(resampler.push, np.array_split(noise, blocks))
        results.append(np.concatenate([*parts, resampler.flush()]))
    np.testing.assert_allclose(*results, atol=2e-6)


@pytest.mark.parametrize("rate_hz", [8000, 44_100, 48_000])
def test_a_long_block_of_integers_gives_what_short_blocks_of_floats_do(rate_hz):
    counts = np.random.default_rng(0).integers(-3000, 3000, (700_001, 2), np.int16)
    whole, in_parts = Resampler(rate_hz, 8000, 2), Resampler(rate_hz, 8000, 2)
    parts = map(in_parts.push, np.array_split(counts / 2**15, 30))
    np.testing.assert_allclose(
        np.concatenate([whole.push_channels(counts.T), whole.flush()]),
        np.concatenate([*parts, in_parts.flush()]),
        atol=2e-6,
    )


@pytest.mark.parametrize("rate_hz", [32_000, 48_000, 96_000, 192_000])
def test_sound_above_the_new_band_is_100_db_down(rate_hz):
    for hz in np.geomspace(4100, 0.49 * rate_hz, 60):
        tone = np.sin(2 * np.pi * hz * np.arange(rate_hz // 10) / rate_hz)
        assert Resampler(rate_hz, 8000).push(tone)[200:].std() < 1e-5 * tone.std(), hz


@pytest.mark.parametrize("channels", [None, 1, 2])
def test_the_caller_may_reuse_a_block_that_needed_no_resampling(channels):
    block = np.ones((100, channels or 1), np.float32)
    assert not np.may_share_memory(Resampler(8000, 8000, channels).push(block), block)


def test_a_48_khz_microphone_is_held_back_by_under_15_ms():
    resampler = Resampler(48_000, 8000)
    given_ms = np.cumsum([len(resampler.push(np.zeros(48))) / 8 for _ in range(500)])
    assert max(np.arange(1, 501) - given_ms) < 15
