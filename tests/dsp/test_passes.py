import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passby.dsp.passes import PassFinder
from passby.profile import load_profile

SETTINGS = load_profile("road").passes


def times(seconds):
    return np.arange(0, seconds, SETTINGS.tick_s)


def with_passes(floor_db, cpas_s, rise_db=20.0, width_s=1.0):
    """Each pass rises over the floor where it stands, and spreads as a point source does."""
    times_s = np.arange(len(floor_db)) * SETTINGS.tick_s
    power = 10 ** (floor_db / 10)
    for cpa_s, rise in zip(cpas_s, np.broadcast_to(rise_db, len(cpas_s)), strict=True):
        peak = 10 ** ((np.interp(cpa_s, times_s, floor_db) + rise) / 10)
        power += peak / (1 + ((times_s - cpa_s) / width_s) ** 2)
    return 10 * np.log10(power)


def find(levels_db, *, is_whole_recording=False):
    finder = PassFinder(SETTINGS)
    return finder.push(levels_db.tolist()) + finder.flush(is_whole_recording=is_whole_recording)


def cpas(levels_db, **options):
    return pytest.approx([span.cpa * SETTINGS.tick_s for span in find(levels_db, **options)], abs=0.6)


def test_passes_are_found_over_a_floor_that_moves_by_30_db():
    truth = list(range(40, 1200, 55))
    assert cpas(with_passes(-55 + 15 * np.sin(times(1200) / 150), truth)) == truth


def test_a_moving_floor_alone_is_no_pass():
    wobble = np.random.default_rng(0).normal(0, 0.7, len(times(3600)))
    assert not find(-55 + 15 * np.sin(times(3600) / 150) + wobble)


def test_passes_that_follow_one_another_are_separated():
    assert cpas(with_passes(np.full_like(times(100), -60), [40, 48, 57], 25)) == [40, 48, 57]


def test_quiet_passes_are_found_among_loud_ones_in_busy_traffic():
    truth = list(range(30, 600, 20))
    rises_db = np.resize([34, 40, 40], len(truth))
    assert cpas(with_passes(np.full_like(times(610), -80), truth, rises_db, 1.5)) == truth


def test_an_idling_engine_is_one_event_that_closes_and_hides_no_later_pass():
    floor_db = np.where((times(900) > 30) & (times(900) < 600), -35.0, -60.0)
    idle, *later = find(with_passes(floor_db, [300, 625], width_s=0.5))
    assert idle.closed * SETTINGS.tick_s <= 30 + SETTINGS.max_s
    assert [span.cpa * SETTINGS.tick_s for span in later] == pytest.approx([300, 625], abs=0.6)


def test_a_short_clip_is_a_pass_but_the_same_start_of_a_live_stream_is_not():
    levels_db = with_passes(np.full_like(times(6), -40), [2.5], 4)
    assert cpas(levels_db, is_whole_recording=True) == [2.5]
    assert not find(levels_db)


def test_a_stream_may_begin_inside_a_pass():
    assert cpas(with_passes(np.full_like(times(90), -60), [1, 50])) == [1, 50]


@given(seed=st.integers(0, 1000), step_db=st.floats(0.1, 4))
def test_spans_are_ordered_bounded_and_causal_whatever_the_level_does(seed, step_db):
    levels_db = np.cumsum(np.random.default_rng(seed).normal(0, step_db, 2000))
    spans = find(levels_db)
    for before, span in zip([None, *spans], spans, strict=False):
        assert (before.end if before else 0) <= span.start <= span.cpa < span.end <= span.closed + 1
        assert (span.end - span.start) * SETTINGS.tick_s <= SETTINGS.max_s + 1
    assert PassFinder(SETTINGS).push(levels_db[:1000].tolist()) == [s for s in spans if s.closed < 1000]
