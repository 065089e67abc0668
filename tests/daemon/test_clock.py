import numpy as np
import pytest

from passby.daemon.clock import SampleClock


@pytest.mark.parametrize("ppm", [-100, 100])
def test_a_month_on_a_crystal_that_is_off_leaves_no_drift(ppm):
    """Counting samples alone would be 259 s out by the end."""
    offsets_s = np.arange(1.0, 30 * 86400, 20)
    true_s = 500 + offsets_s * (1 + ppm * 1e-6)
    arrivals_s = true_s + np.random.default_rng(0).exponential(0.005, len(true_s))
    clock = SampleClock(offsets_s[0], arrivals_s[0])
    assert not any(map(clock.observe, offsets_s.tolist(), arrivals_s.tolist()))
    assert abs(clock.origin_s + offsets_s[-1] - true_s[-1]) < 0.05


@pytest.mark.parametrize("stall_at_s", [4.0, 4.5, 5.0, 5.9, 6.0, 6.1])
def test_a_burst_after_a_stall_moves_nothing(stall_at_s):
    clock = SampleClock(0, 100)
    for offset_s in np.arange(0.05, 20, 0.05):
        held = stall_at_s < offset_s < stall_at_s + 2.8
        assert not clock.observe(offset_s, 100 + (stall_at_s + 2.8 if held else offset_s))
        assert clock.origin_s == pytest.approx(100)


def test_audio_that_vanishes_without_a_flag_is_noticed():
    clock = SampleClock(0, 100)
    found = [
        clock.observe(offset_s, 100 + offset_s + 1.5 * (offset_s > 5)) for offset_s in np.arange(0, 9, 0.05)
    ]
    assert next(filter(None, found)) == pytest.approx(1.5)


def test_a_stream_faster_than_the_clock_is_timed_by_its_samples():
    clock = SampleClock(1, 100)
    assert not any(clock.observe(offset_s, 100 + offset_s / 500) for offset_s in range(2, 10_000))
    assert clock.origin_s == 99
