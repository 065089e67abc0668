import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passby.dsp.passes.finder import PassFinder
from passby.dsp.passes.networks import fitted_networks
from passby.dsp.passes.passes import DOUBTFUL_ODDS, VEHICLE_ODDS
from passby.dsp.passes.texture import texture_cues
from passby.dsp.passes.ticks import tick_analyser
from tests.dsp.sounds import RATE_HZ, road


def find(samples, rate_hz=RATE_HZ, **options):
    finder = PassFinder(rate_hz, **options)
    return [each for each in finder.push(samples) + finder.flush() if each.stands_out], finder.analyser.tick_s


def vehicles_s(samples, rate_hz=RATE_HZ, **options):
    passes, tick_s = find(samples, rate_hz, **options)
    return [each.cpa * tick_s for each in passes if each.vehicle_odds > VEHICLE_ODDS]


def test_kerbside_cars_a_second_and_a_half_apart_are_each_found_between_ticks():
    truth = [10.03, 11.55, 13.08, 14.6, 20.0, 22.0]
    assert vehicles_s(road(30, truth, 0.3)) == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("width_s", [0.25, 0.6, 1.5, 3, 6])
def test_one_pass_is_one_vehicle_at_any_distance(width_s):
    assert vehicles_s(road(80, [40], width_s)) == pytest.approx([40], abs=0.15 * width_s + 0.03)


def test_a_road_that_is_never_quiet_is_still_counted():
    truth = np.arange(5, 200, 3.5).tolist()
    found_s = vehicles_s(road(205, truth, 0.6, np.resize([0, -4, 3], len(truth))))
    assert (
        len(found_s) >= 0.9 * len(truth) and np.abs(np.subtract.outer(found_s, truth)).min(axis=1).max() < 0.3
    )


def test_a_pass_is_judged_on_sound_that_is_not_its_neighbours():
    (car, truck, other), tick_s = find(road(30, [10, 12.5, 15], 0.4, [0, 6, 0]))
    assert car.own[1] <= truck.own[0] < truck.own[1] <= other.own[0]
    assert 10.5 < truck.own[0] * tick_s < 12 and 13 < truck.own[1] * tick_s < 14.5


def test_a_stream_may_begin_and_end_inside_a_pass():
    assert vehicles_s(road(30, [0.8, 15, 29.2])) == pytest.approx([0.8, 15, 29.2], abs=0.2)


def test_steady_noise_and_a_floor_that_drifts_hold_no_vehicle():
    floor = road(600, [])
    assert not find(floor)[0]
    assert not vehicles_s(
        floor * 10 ** (0.75 * np.sin(np.arange(len(floor), dtype=np.float32) / RATE_HZ / 150))
    )


def test_a_voice_and_a_bang_are_plainly_no_vehicles():
    samples, times_s = road(30, []), np.arange(2 * RATE_HZ) / RATE_HZ
    phases = 2 * np.pi * np.cumsum(180 + 40 * np.sin(5 * times_s)) / RATE_HZ
    voice = sum(np.sin(n * phases) / n for n in range(1, 20)) * np.sin(9 * times_s) ** 2
    bang = np.random.default_rng(0).standard_normal(len(times_s)) * np.exp(-3 * times_s)
    for at_s, sound in ((8, voice), (20, bang)):
        samples[at_s * RATE_HZ :][: len(sound)] += 0.2 * sound
    passes, _ = find(samples)
    assert len(passes) >= 2 and max(each.vehicle_odds for each in passes) < DOUBTFUL_ODDS


def test_in_the_low_band_a_slow_engine_is_a_vehicle_and_a_gust_is_not():
    rng, times_s = np.random.default_rng(0), np.arange(400_000) / 1000
    engine = sum(np.sin(2 * np.pi * 14 * n * times_s + n * n) for n in range(2, 25)) + rng.normal(
        0, 2, len(times_s)
    )
    near = [1 / np.hypot(1, (times_s - cpa_s) / 8) for cpa_s in (100, 300)]
    samples = engine * near[0] + rng.normal(0, 4, len(times_s)) * near[1] + rng.normal(0, 0.3, len(times_s))
    assert vehicles_s(samples.astype(np.float32), 1000, wait_s=30) == pytest.approx([100], abs=1.5)


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), step_db=st.floats(0.1, 4), size=st.integers(300, 90_000))
def test_passes_are_ordered_and_causal_in_any_blocks_whatever_the_level_does(seed, step_db, size):
    rng = np.random.default_rng(seed)
    gains = 10 ** (np.repeat(np.cumsum(rng.normal(0, step_db, 400)).clip(-60, 60), 800) / 20)
    samples, finder = (rng.standard_normal(len(gains)) * gains).astype(np.float32), PassFinder(RATE_HZ)
    in_blocks = []
    for at in range(0, len(samples), size):
        found = finder.push(samples[at : at + size])
        assert all(at < finder.needed(each.decided) <= at + size for each in found)
        in_blocks += found
    in_blocks, (whole, _) = [each for each in in_blocks + finder.flush() if each.stands_out], find(samples)
    assert [(each.own, each.decided) for each in in_blocks] == [(each.own, each.decided) for each in whole]
    edges = [edge for each in whole for edge in (each.own[0], each.cpa, each.own[1] - 0.49)]
    assert all(np.diff(edges) > -0.52)


def test_the_fitted_constants_stay_within_a_thousand():
    assert sum(network.weights.size + 1 for network in fitted_networks()) <= 1000


@settings(max_examples=20)
@given(spans=st.lists(st.tuples(st.integers(0, 200), st.integers(6, 96)), min_size=1, max_size=15))
def test_textures_that_are_measured_together_are_as_they_would_be_alone(spans):
    ticks = tick_analyser(RATE_HZ).analyse(road(20, [5, 8, 15], 0.3))
    cores = [ticks[start : start + count] for start, count in spans]
    np.testing.assert_allclose(texture_cues(cores), [texture_cues([each])[0] for each in cores], atol=1e-3)
