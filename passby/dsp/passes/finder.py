"""Finding passes in a stream, causally. Positions are counts of ticks.

A pass is a peak of the smoothed level. It stays open until the level has fallen far, until the next peak
proves to be another vehicle, or until time runs out.
"""

import math

import msgspec
import numpy as np

from passby.arrays import Floats, Samples
from passby.dsp.framing import frames_of
from passby.dsp.passes import cues
from passby.dsp.passes.networks import Networks, fitted_networks
from passby.dsp.passes.passes import LEAST_SWING_DB, Pass, measure_textures
from passby.dsp.passes.ticks import Ticks, tick_analyser

MEDIAN_REACH = 3  # ticks on each side: a sound shorter than this is no peak
SMOOTHING = np.hanning(15)[1:-1] / np.hanning(15).sum()
DELAY = MEDIAN_REACH + len(SMOOTHING) // 2
WOBBLE_DB = 0.5  # the level of steady noise turns by less
NEAR_PEAK_DB = 3.0
FALL_SHARE, LEAST_FALL_DB, MOST_FALL_DB = 0.75, 4.0, 10.0  # a pass is over once it has lost this much height
QUICK_FALL_DB, QUICK_S = 8.5, (1.1, 1.4)  # or this much in this time: it was close, and its passage is whole
# In ticks, so that all of it is eight times slower in the low band, as distant passes are.
LEAST_AFTER, PATIENCE, SIDE, MEMORY = 12, 40, 160, 470
DECISION_S, LULL_S = 0.256, 0.768  # a sensor sleeps between decisions, and longest while nothing can end
BATCH_TICKS = 256  # more at once would not stay in the cache
LOW_BAND_SPLIT_DB = 7.0  # one vehicle's lines fade and swell by nearly this much


def smoothed(raw_db: Floats, start: int, stop: int) -> Floats:
    """The level of these ticks, median-filtered and then averaged."""
    raw_db = raw_db.take(np.arange(start - DELAY, stop + DELAY), mode="clip")
    medians = np.sort(frames_of(raw_db, 2 * MEDIAN_REACH + 1, 1))[:, MEDIAN_REACH]
    return np.convolve(medians, SMOOTHING, "valid")


def _multiple_from(tick: int, step: int) -> int:
    return tick + -tick % step


class Point(msgspec.Struct, frozen=True, gc=False):
    tick: int
    level_db: float


class PassFinder:
    """Takes audio in blocks of any size. A pass is over about `wait_s` after its peak, at the latest.

    With `look_s`, a pass is also given that often while it approaches, for early alerts.
    """

    def __init__(
        self,
        rate_hz: float,
        *,
        wait_s: float = 10.0,
        look_s: float | None = None,
        networks: Networks | None = None,
    ) -> None:
        self.analyser = tick_analyser(rate_hz)
        self.look_s = look_s
        self._networks = networks or fitted_networks()
        self._wait = min(max(round(wait_s / self.analyser.tick_s), LEAST_AFTER), SIDE)
        self._held: Samples = np.empty(0, np.float32)
        self._ticks = self.analyser.analyse(self._held)
        self._level_db: Floats = np.empty(0)  # smoothed, so DELAY ticks behind
        self._first_tick = self._first_level = 0  # with which each begins
        self._busy_ticks, self._lull_ticks = (
            max(1, int(s / self.analyser.tick_s + 0.01)) for s in (DECISION_S, LULL_S)
        )
        self.next_decision = 0  # the tick at which the passes since the last one are due
        self.is_flushed = False
        self.count = 0  # of smoothed ticks followed so far
        self._start = Point(0, math.inf)  # the dip before the open pass
        self._peak: Point | None = None  # of the open pass
        self._over_db = -math.inf  # the level at which that is over
        self._dip = Point(0, math.inf)  # the lowest since that peak, or since the last pass
        self._trough = self._rival = self._dip  # the latest rise: where it began, and its top so far

    @property
    def earliest(self) -> int:
        """No pass that is still to come begins before this tick."""
        return (self._peak.tick if self._peak else self.count) - SIDE

    @property
    def earliest_start(self) -> int:
        """Nor does its own sound begin before this one."""
        return max(self.earliest, (self._start if self._peak else self._dip).tick)

    @property
    def period(self) -> int:
        """In samples. Sound that is shifted by this gives the same passes."""
        return self.analyser.size * math.lcm(self._busy_ticks, self._lull_ticks, self._look_ticks or 1)

    @property
    def _look_ticks(self) -> int | None:
        return max(1, round(self.look_s / self.analyser.tick_s)) if self.look_s else None

    def needed(self, tick: int) -> int:
        """How many samples it takes to know a tick's smoothed level."""
        return (tick + DELAY + 1) * self.analyser.size

    def push(self, samples: Samples) -> list[Pass]:
        self._held = np.concatenate([self._held, samples])
        if len(self._held) < self.analyser.size:
            return []
        # Ticks are large, and copied with each block, so only the open pass's are kept.
        first = max(0, min(self._start.tick, self.count - DELAY), self.count - 3 * SIDE)
        step = BATCH_TICKS * self.analyser.size
        batches = (self._held[at : at + step] for at in range(0, len(self._held), step))
        self._ticks = Ticks.join(
            [self._ticks[first - self._first_tick :], *map(self.analyser.analyse, batches)]
        )
        self._first_tick, first = first, max(0, self.count - MEMORY - 2 * SIDE)
        self._level_db, self._first_level = self._level_db[first - self._first_level :], first
        self._held = self._held[len(self._held) // self.analyser.size * self.analyser.size :]
        return self._follow(self._first_tick + len(self._ticks) - DELAY)

    def flush(self) -> list[Pass]:
        self.is_flushed = True
        passes = self._follow(self._first_tick + len(self._ticks))
        last = self.count - 1
        if self._rival.level_db - self._trough.level_db >= WOBBLE_DB:
            passes += self._settle_rival(last)
        return passes + (self._close(self.count, last) if self._peak else [])

    def _follow(self, stop: int) -> list[Pass]:
        if stop <= self.count:
            return []
        level_db = smoothed(self._ticks.level_db, self.count - self._first_tick, stop - self._first_tick)
        self._level_db = np.concatenate([self._level_db, level_db])
        if not self.count:
            self._start = Point(0, float(level_db[0]))
        passes, every = [], self._look_ticks
        for now in map(Point, range(self.count, stop), level_db.tolist()):
            passes += self._step(now)
            if every and not now.tick % every and self._peak and self._is_approaching(self._peak, now):
                passes.append(self._pass(now.tick + 1, now.tick, is_open=True))
            if now.tick == self.next_decision:
                self.next_decision = self._decision_after(now.tick)
        self.count = stop
        measure_textures([each for each in passes if each.network and not each.is_open and each.stands_out])
        return passes

    def _decision_after(self, now: int) -> int:
        """The first tick on a fine grid at which a pass that stands out could end, or the next on a coarse one."""
        if not (now + self._busy_ticks) % self._lull_ticks:
            return now + self._busy_ticks
        peak, rival, soonest = self._peak, self._rival, [_multiple_from(now + 1, self._lull_ticks)]
        if rival.level_db - self._dip.level_db >= LEAST_SWING_DB:
            soonest.append(rival.tick + LEAST_AFTER)
        if peak and peak.level_db - min(self._start.level_db, self._dip.level_db) >= LEAST_SWING_DB:
            soonest.append(peak.tick + LEAST_AFTER)
        if peak and self._look_ticks and self._has_risen(peak):
            soonest.append(_multiple_from(now + 1, self._look_ticks))
        return _multiple_from(max(min(soonest), now + 1), self._busy_ticks)

    def _step(self, now: Point) -> list[Pass]:
        peak, passes = self._peak, []
        if now.tick == 0 or (peak and now.level_db > peak.level_db < self._dip.level_db + WOBBLE_DB):
            self._set_peak(now)  # a stream can begin inside a pass
            self._dip = self._trough = self._rival = now
            return []
        if now.level_db > self._rival.level_db:
            self._rival = now
        has_rival = self._rival.level_db - self._trough.level_db >= WOBBLE_DB
        if has_rival and (
            not peak
            or self._rival.level_db - now.level_db >= WOBBLE_DB
            or now.tick - self._trough.tick >= PATIENCE
        ):
            passes, has_rival = self._settle_rival(now.tick), False
            self._trough = self._rival = now
        if now.level_db < self._trough.level_db:
            self._trough = self._rival = now
        if now.level_db < self._dip.level_db:
            self._dip = now
        if not (peak := self._peak) or (since := now.tick - peak.tick) < LEAST_AFTER:
            return passes
        if self._has_fallen(peak, now) or (since >= self._wait and not has_rival):
            passes += self._close(self._dip.tick + 1, now.tick)
        return passes

    def _settle_rival(self, now: int) -> list[Pass]:
        """The rival is another vehicle, or else more of the open pass."""
        peak, rival, passes = self._peak, self._rival, []
        is_slight = rival.level_db - self._dip.level_db < LOW_BAND_SPLIT_DB
        if is_slight and not peak and not self.analyser.layout.hears_tyres:
            return []  # a swell in the last vehicle's tail
        if peak and peak.tick < self._dip.tick < rival.tick and self._is_another(peak, now):
            passes = self._close(self._dip.tick, now)
        if self._peak is None:
            self._start = self._dip
        if self._peak is None or rival.level_db > self._peak.level_db:
            self._set_peak(rival)
            self._dip = rival
        return passes

    def _set_peak(self, peak: Point) -> None:
        self._peak, self._over_db = peak, math.nan

    def _has_fallen(self, peak: Point, now: Point) -> bool:
        fall_db = peak.level_db - now.level_db
        if (
            fall_db > QUICK_FALL_DB
            and QUICK_S[0] < (now.tick - peak.tick) * self.analyser.tick_s < QUICK_S[1]
        ):
            return True
        return fall_db > LEAST_FALL_DB and now.level_db < self._over_level_db(peak)

    def _over_level_db(self, peak: Point) -> float:
        if math.isnan(self._over_db):
            height_db = peak.level_db - self._levels(peak.tick - MEMORY, peak.tick + 1).min()
            self._over_db = peak.level_db - min(
                FALL_SHARE * height_db if self._start.tick else math.inf, MOST_FALL_DB
            )
        return self._over_db

    def _is_another(self, peak: Point, now: int) -> bool:
        dip_db = min(peak.level_db, self._rival.level_db) - self._dip.level_db
        if not self.analyser.layout.hears_tyres:
            return dip_db >= LOW_BAND_SPLIT_DB
        return dip_db >= WOBBLE_DB and bool(self._networks.split.log_odds(self._split_cues(peak, now)) > 0)

    def _split_cues(self, peak: Point, now: int) -> Floats:
        start = max(self._start.tick, peak.tick - SIDE)
        places = (peak.tick - start, self._dip.tick - start, self._rival.tick - start)
        earlier_db = self._levels(peak.tick - MEMORY, max(1, peak.tick - PATIENCE))
        ticks = self._ticks[start - self._first_tick : now + 1 - self._first_tick]
        return cues.split_cues(ticks, self._levels(start, now + 1), places, earlier_db)

    def _close(self, end: int, now: int) -> list[Pass]:
        passes, self._peak = [self._pass(end, now, is_open=False)], None
        return passes

    def _is_approaching(self, peak: Point, now: Point) -> bool:
        """Whether the open pass has risen for a while, and the present sound is surely its own."""
        return (
            now.tick - self._start.tick >= LEAST_AFTER
            and self._has_risen(peak)
            and peak.level_db - self._dip.level_db < NEAR_PEAK_DB
        )

    def _has_risen(self, peak: Point) -> bool:
        return peak.level_db - self._start.level_db >= self.analyser.layout.approach_db

    def _pass(self, end: int, now: int, *, is_open: bool) -> Pass:
        assert self._peak is not None
        peak, ticks = self._peak.tick, self._ticks
        first, end = max(self._start.tick, peak - SIDE), max(end, peak + 1)
        return Pass(
            first,
            peak,
            now,
            self.next_decision,
            is_open,
            self.is_flushed and end >= self._first_tick + len(ticks),
            ticks[first - self._first_tick : end - self._first_tick],
            self._levels(first, end),
            self._levels(peak - MEMORY, end),
            self._networks.vehicle if self.analyser.layout.hears_tyres else None,
        )

    def _levels(self, start: int, end: int) -> Floats:
        return self._level_db[max(0, start - self._first_level) : end - self._first_level]
