"""A pass, and what its ticks say of it. Positions are counts of ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from passby.arrays import Floats
from passby.dsp.passes import cues
from passby.dsp.passes.networks import Network
from passby.dsp.passes.texture import core, texture_cues
from passby.dsp.passes.ticks import BANDS, Ticks

VEHICLE_ODDS, DOUBTFUL_ODDS = -0.8, -2.0  # over the first a sound is counted; under the second it is no event
LEAST_SWING_DB = 2.0  # between a peak and the lower of its sides
LEAST_TICKS = 12
SWELL_DB, FAR_DB, SWELL_ODDS = (1.2, 4.5), 12.0, 2.5
DISTINCT_DB = (3.0, 6.0)
OWN_DB = 12.0  # further under its peak, a pass's sound is mostly its surroundings'
TOP_DB = 1.5  # the CPA is the middle of this top part of a peak
LINES_DB2, LOW_BAND_HEIGHT_DB = 1.5, 4.0  # in the low band, a vehicle is lines that rise over the floor
ENVELOPE_ALLOWANCE = 1.5  # a bus that stops is still a bus
CAR_LINES_DB2 = 1.4
CROWDED_SPREAD_DB, CROWDED_HEIGHT_DB = 6.0, 5.0
PASSAGE_STEPS, PASSAGE_STEP_TICKS = 4, 4  # from the CPA outwards
PASSAGE_WIDTH = PASSAGE_STEPS * BANDS
_TYRE_BANDS = slice(6, 9)


@dataclass
class Pass:
    """One peak of the level, from the dip before it to the dip after it or, while it is open, to the present."""

    first: int
    peak: int
    decided: int  # the tick whose level brought it to this state
    due: int  # the tick of the decision that gives it
    is_open: bool
    is_cut_off: bool  # by the end of the sound
    ticks: Ticks  # from `first` on
    level_db: Floats  # smoothed
    earlier_db: Floats  # that, from half a minute before the peak
    network: Network | None  # None in the low band

    @cached_property
    def _drops_db(self) -> tuple[Floats, Floats]:
        at = self.peak - self.first
        return self.peak_db - self.level_db[at::-1], self.peak_db - self.level_db[at:]

    @cached_property
    def peak_db(self) -> float:
        return float(self.level_db[self.peak - self.first])

    @cached_property
    def stands_out(self) -> bool:
        """Steady noise has peaks too, but not such."""
        return len(self.level_db) >= LEAST_TICKS and self.peak_db - self.level_db.min() >= LEAST_SWING_DB

    @cached_property
    def _standing_db(self) -> tuple[float, float]:
        """How far it stands over the higher of its sides, and under the loudest sound before it."""
        rise_db, fall_db = (float(drops_db.max()) for drops_db in self._drops_db)
        prominence_db = min(rise_db if self.first else math.inf, math.inf if self.is_cut_off else fall_db)
        return prominence_db, float(self.earlier_db.max()) - self.peak_db

    @property
    def is_distinct(self) -> bool:
        """Whether it rose and fell by itself, and is no mere swell in another sound's approach or tail."""
        prominence_db, shadow_db = self._standing_db
        return prominence_db >= DISTINCT_DB[int(shadow_db > DISTINCT_DB[1])]

    @property
    def is_far(self) -> bool:
        """Whether it is so much fainter than a recent sound that it may be that one's tail."""
        return self._standing_db[1] > FAR_DB

    def within(self, depth_db: float) -> tuple[int, int]:
        """The start and end of the part that lies this near to the peak."""
        before, after = (cues.reach(drops_db, depth_db) for drops_db in self._drops_db)
        return self.peak + 1 - before, self.peak + after

    @cached_property
    def own(self) -> tuple[int, int]:
        return self.within(OWN_DB)

    @cached_property
    def cpa(self) -> float:
        start, end = self.within(TOP_DB)
        heights_db = self.level_db[start - self.first : end - self.first] - self.peak_db + TOP_DB
        return float((np.arange(start, end) + 0.5) @ heights_db / heights_db.sum())

    @property
    def width(self) -> float:
        """Distance over speed: spreading halves the power that long before and after the CPA."""
        start, end = self.within(3)
        return (end - start) / 2

    @cached_property
    def texture(self) -> Floats:
        measure_textures([self])
        return self.texture

    @property
    def cues(self) -> Floats:
        envelope = cues.envelope_cues(
            self.ticks.level_db, self.level_db, self.peak - self.first, self.earlier_db
        )
        return np.concatenate([envelope, self.texture])

    @cached_property
    def vehicle_odds(self) -> float:
        """The log odds that it is a vehicle, by its sound and by its rise and fall."""
        if self.network and len(self.ticks) >= LEAST_TICKS:
            # Turbulence makes a far vehicle swell and fade, in just the sound of a vehicle.
            is_swell = self._standing_db[0] < SWELL_DB[self.is_far]
            return float(self.network.log_odds(self.cues)) - SWELL_ODDS * is_swell
        return min(self.texture_odds, self.peak_db - float(self.earlier_db.min()) - LOW_BAND_HEIGHT_DB)

    @cached_property
    def texture_odds(self) -> float:
        """The same by its sound alone, for a clip or an open pass, which lack the rise or the fall."""
        if len(self.ticks) < (LEAST_TICKS if self.network else 2):
            return 0.0
        if self.network:
            return float(self.network.log_odds(np.concatenate([cues.TYPICAL_ENVELOPE, self.texture])))
        start, end = self.within(6)
        lines_db2 = cues.line_power_db2(self.ticks[max(0, start - self.first - 2) : end - self.first + 2])
        return 4 * math.log(max(lines_db2, 0.1) / LINES_DB2)

    @property
    def likeness(self) -> float:
        """How like a vehicle it is, for the gates. Its rise and fall can lower that only if both were heard."""
        is_whole = self.first and not (self.is_open or self.is_cut_off)
        return (
            min(self.texture_odds, self.vehicle_odds + ENVELOPE_ALLOWANCE) if is_whole else self.texture_odds
        )

    @property
    def has_lines(self) -> bool:
        """Cars have hardly any; heavy engines and trams do."""
        start, end = self.within(6)
        return cues.line_power_db2(self.ticks[start - self.first : end - self.first]) > CAR_LINES_DB2

    @property
    def is_crowded(self) -> bool:
        """Whether the level has stayed so near to this peak that other vehicles must have been hidden."""
        ordered = np.sort(self.earlier_db)
        low_db, median_db, high_db = ordered[len(ordered) * np.arange(1, 4) // 4]
        return bool(high_db - low_db < CROWDED_SPREAD_DB and self.peak_db - median_db < CROWDED_HEIGHT_DB)

    def passage(self) -> Floats:
        """(`PASSAGE_WIDTH`,): each band's level in steps away from the CPA, against the tyres' at the CPA.

        Before and after are averaged, so that it is the same in both directions.
        """
        count = (2 * PASSAGE_STEPS - 1) * PASSAGE_STEP_TICKS
        places = self.cpa - 0.5 - self.first + np.arange(count) - (count - 1) / 2
        below, share = np.floor(places).astype(np.intp), (places % 1)[:, None]
        lower, upper = (self.ticks.bands_db.take(below + n, axis=0, mode="clip") for n in (0, 1))
        cells = (lower + share * (upper - lower)).reshape(-1, PASSAGE_STEP_TICKS, BANDS).mean(axis=1)
        cells = (cells + cells[::-1])[PASSAGE_STEPS - 1 :] / 2
        return np.asarray((cells - cells[:2, _TYRE_BANDS].mean()).ravel() / 5, np.float32)


def measure_textures(passes: Sequence[Pass]) -> None:
    """Of several at once, which costs far less than one by one."""
    cores = [core(each.ticks, each.level_db, each.peak - each.first) for each in passes]
    for each, texture in zip(passes, texture_cues(cores), strict=True):
        each.texture = texture
