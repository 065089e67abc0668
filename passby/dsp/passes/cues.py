"""What tells one vehicle from two, and how a sound rises and falls, in wideband ticks.

All cues are differences of levels, so gain cancels. Each function takes ticks and their smoothed level.
"""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from passby.arrays import Floats
from passby.dsp.passes.ticks import BANDS, LOW_BAND, Ticks
from passby.dsp.spectra import detail

BINS = 231
CORE_DB = 8.0  # a sound's texture is judged this near to its peak
MAX_CORE_TICKS = 48  # on each side
STEP_TICKS = 4
LOW_BAND_HUM_HZ = 7.0  # how far a line of hum reaches in a tick's spectrum
HIGHEST_DB = 15.0  # a greater rise shows only how quiet the place is


def group_means(count: int, edges: list[int]) -> Floats:
    """Weights (count, groups) that average the values between edges."""
    groups = np.searchsorted(edges, np.arange(count), side="right")[:, None] == np.arange(1, len(edges))
    return np.asarray(groups / groups.sum(axis=0), np.float32)


THIRDS = group_means(BANDS, [0, 3, 8, 12])  # the engine's, the tyres', and the hiss above
FINE = detail(BINS, 0, 5)


def split_cues(ticks: Ticks, level_db: Floats, places: tuple[int, int, int], earlier_db: Floats) -> Floats:
    """Whether two peaks are two vehicles. `places` are the first, the dip and the second.

    The ticks start where the first one's rise does. `earlier_db` shows how busy the road has been.
    """
    first, dip, second = places
    last = len(level_db) - 1
    first_db, dip_db, second_db = level_db[list(places)].tolist()
    lower_db = min(first_db, second_db)
    steps = _steps(ticks.level_db[max(0, first - STEP_TICKS) : second + STEP_TICKS + 1])
    envelope = [
        math.log(lower_db - dip_db),
        math.log(np.count_nonzero(level_db[first:second] < (lower_db + dip_db) / 2)),
        math.asinh((second_db - first_db) / 3),
        math.log(dip - first),
        math.log(second - dip),
        math.asinh(-steps.min()),
        math.asinh(steps.max()),
        math.asinh(min(first_db - level_db[: first + 1].min(), HIGHEST_DB) / 3),
        math.log(reach(first_db - level_db[first::-1], 4) + 1),
        math.asinh(first_db - level_db[min(first + 6, dip)]),
        math.asinh(second_db - level_db[max(dip, second - 6)]),
        math.asinh((second_db - level_db[last]) * 4 / (last - second + 1)),
        math.asinh(np.sort(earlier_db)[len(earlier_db) // 2] - earlier_db.min()),
    ]
    near = slice(max(0, first - 8, dip - MAX_CORE_TICKS), dip + MAX_CORE_TICKS)
    thirds = ticks.bands_db @ THIRDS
    at_first, at_dip, at_second = (_mean(thirds[max(0, at - 2) : at + 3]) for at in places)
    fine = FINE(_mean(ticks.spectra_db[near])[None])[0, 6:110]
    spreads = [
        _mean(np.abs(ticks.level_db[near] - level_db[near])),
        fine @ fine / len(fine),
        _mean(np.abs(np.diff(at_second - at_first))) + 0.4,
        ticks.crackle[near].max(),
        *_mean(np.abs(bends(thirds[near, 1:]))),
    ]
    return np.concatenate(
        [
            envelope,
            np.log(np.array(spreads) + 0.1),
            np.diff(at_first + at_second) / 20,
            np.arcsinh((np.minimum(at_first, at_second) - at_dip) / 2),
        ]
    )


def envelope_cues(raw_db: Floats, level_db: Floats, peak: int, earlier_db: Floats) -> list[float]:
    """How a sound rises and falls, and how it stands among the levels of the time before and during it."""
    peak_db = float(level_db[peak])
    before, after = peak_db - level_db[peak::-1], peak_db - level_db[peak:]
    reaches = [reach(drops, depth_db) for depth_db in (3, CORE_DB) for drops in (before, after)]
    steps = _steps(raw_db[max(0, peak - reaches[2] - 8) : peak + reaches[3] + 8])
    heights_db = (before.max(), after.max(), peak_db - earlier_db.min(), (earlier_db.max() - peak_db) / 2)
    return _envelope(heights_db, reaches, (steps.max(), -steps.min()))


def _envelope(heights_db: Iterable[float], reaches: Iterable[int], steps_db: Iterable[float]) -> list[float]:
    return [
        *(math.asinh(min(db, HIGHEST_DB) / 3) for db in heights_db),
        *map(math.log1p, reaches),
        *map(math.asinh, steps_db),
    ]


TYPICAL_ENVELOPE = _envelope((15, 10, 18, 0), (16, 16, 32, 32), (3, 3))


def line_power_db2(ticks: Ticks) -> float:
    """The fine structure that lasts from tick to tick in the low band, other than mains hum. Noise has none."""
    fine = ticks.spectra_db[:, 12:-2] - ticks.spectra_db[:, 14:]
    lasting = np.concatenate([fine[1:] * fine[:-1], fine[2:] * fine[:-2]]).mean(axis=0) / 2
    hz = (13 + np.arange(len(lasting))) / LOW_BAND.tick_s
    return min(
        float(lasting[np.abs(hz - mains_hz * np.round(hz / mains_hz)) > LOW_BAND_HUM_HZ].mean())
        for mains_hz in (50, 60)
    )


def reach(drops_db: Floats, depth_db: float) -> int:
    """How many ticks it takes to drop by `depth_db`, or all of them."""
    first = int((drops_db >= depth_db).argmax())
    return first if drops_db[first] >= depth_db else len(drops_db)


def _mean(values: Floats) -> Floats:
    """Over ticks. A pass takes dozens of small means, and numpy's own costs three times as much."""
    return np.dot(_shares(len(values)), values)  # type: ignore[no-any-return]


@cache
def _shares(count: int) -> Floats:
    return np.full(count, 1 / count, np.float32)


def _steps(level_db: Floats) -> Floats:
    """Changes over a quarter of a second. Motion cannot make them steep."""
    pairs = level_db[1:] + level_db[:-1]
    return (pairs[STEP_TICKS:] - pairs[:-STEP_TICKS]) / 2 if len(pairs) > STEP_TICKS else np.zeros(1)


def bends(values: Floats, lag: int = 1) -> Floats:
    """Second differences, which leave out a steady rise or fall."""
    return np.asarray(values[2 * lag :] - 2 * values[lag:-lag] + values[: -2 * lag])
