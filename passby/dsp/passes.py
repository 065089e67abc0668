"""Finding passes in a stream's level, causally. Times here are counts of ticks."""

import math
from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass

from passby.profile import PassSettings

RISE_PER_SPREAD = 3.5  # a floor that swings by itself takes a higher rise to impress
LULL_DB = 2.5  # busy traffic lifts the median, so the greatest rise counts from this far over the lulls
RECENT_S = 10.0


@dataclass
class Span:
    """One pass. `opened` and `closed` are the ticks whose levels decided so; `end` is exclusive."""

    start: int
    cpa: int
    opened: int
    peak_db: float
    end: int | None = None
    closed: int | None = None


class Floor:
    """The level between passes, and how far above it a pass must rise."""

    def __init__(self, settings: PassSettings) -> None:
        self._least_db, self._most_db = settings.rise_db
        self._levels: deque[float] = deque()
        self._sorted: list[float] = []
        self._size = round(settings.floor_s / settings.tick_s)
        self._settled = round(RECENT_S / settings.tick_s)
        self._recent: deque[float] = deque(maxlen=self._settled)
        self.level_db = self.trigger_db = math.inf

    def add(self, level_db: float) -> None:
        self._levels.append(level_db)
        self._recent.append(level_db)
        insort(self._sorted, level_db)
        if len(self._levels) > self._size:
            del self._sorted[bisect_left(self._sorted, self._levels.popleft())]
        hushed_db = self.level_db - self._least_db
        if level_db < hushed_db and max(self._recent) < hushed_db:
            # When a long noise stops, listen at once instead of waiting for the median to fall.
            self._levels, self._sorted = deque(self._recent), sorted(self._recent)
        count, rise_db = len(self._sorted), self._most_db
        self.level_db = self._sorted[(count - 1) // 2]
        if count >= self._settled:
            # Only the quiet half shows the floor's own spread: passes swell the loud half.
            spread_db = self.level_db - self._sorted[count // 10]
            rise_db = max(
                min(RISE_PER_SPREAD * spread_db, rise_db, rise_db + LULL_DB - spread_db), self._least_db
            )
        self.trigger_db = self.level_db + rise_db


class PassFinder:
    """A pass opens when the level rises above the floor, and closes when it falls back, when the level
    dips and rises to the next pass, or when time runs out.

    A stream can begin inside a pass, when no floor is known. Its start is therefore held as `_opening`,
    which counts as a pass if the level then falls far, or if the stream turns out to be a short clip.
    """

    def __init__(self, settings: PassSettings) -> None:
        self._settings = settings
        self._lead, self._hold, self._before, self._after, self._max, self._clip = (
            math.ceil(seconds / settings.tick_s)
            for seconds in (
                settings.lead_s,
                settings.hold_s,
                settings.before_s,
                settings.after_s,
                settings.max_s,
                settings.clip_s,
            )
        )
        self._floor = Floor(settings)
        self._opening: Span | None = Span(0, 0, 0, -math.inf)
        self._last_end = 0
        self._dip_db, self._dip = math.inf, 0  # the lowest level since the latest peak
        self._quiet = 0  # ticks for which the open pass has been back near the floor
        self.ticks = 0
        self.open: Span | None = None

    @property
    def earliest(self) -> int:
        """No pass that is still to be reported starts before this tick."""
        if self.open:
            return self.open.start
        return min(self.ticks - self._lead, self._opening.cpa - self._before if self._opening else self.ticks)

    def push(self, levels_db: list[float]) -> list[Span]:
        """The passes that these levels close."""
        closed: list[Span] = []
        for level_db in levels_db:
            if level_db < self._dip_db:
                self._dip_db, self._dip = level_db, self.ticks
            if self.open:
                self._follow(self.open, level_db, closed)
            else:
                self._wait(level_db, closed)
            self.ticks += 1
        return closed

    def flush(self, *, is_whole_recording: bool) -> list[Span]:
        """Close what is open. A short recording with no pass in it is taken to be one."""
        span = self.open or (self._opening if is_whole_recording and self.ticks else None)
        return [self._close(span, self.ticks + 1)] if span else []

    def _wait(self, level_db: float, closed: list[Span]) -> None:
        rise_db = level_db - self._dip_db
        if level_db > self._floor.trigger_db and rise_db >= self._needed_rise_db():
            self._start(max(self._last_end, self.ticks - self._lead), level_db)
            return
        if opening := self._opening:
            if level_db > opening.peak_db:
                opening.peak_db, opening.cpa = level_db, self.ticks
            self._quiet = self._quiet + 1 if opening.peak_db - level_db >= self._settings.rise_db[1] else 0
            if self._quiet and (self._quiet > self._hold or self.ticks - opening.cpa >= self._after):
                closed.append(self._close(opening, self.ticks + 1))
                self._floor = Floor(self._settings)  # it has heard nothing but that pass
                self._dip_db = level_db
            elif self.ticks >= self._clip:
                self._opening = None
        self._floor.add(level_db)

    def _needed_rise_db(self) -> float:
        """The tail of a pass can linger above the floor, where only a real rise is a new pass."""
        return self._settings.split_db if self._dip_db > self._floor.level_db else 0.0

    def _follow(self, span: Span, level_db: float, closed: list[Span]) -> None:
        if min(span.peak_db, level_db) - self._dip_db >= self._settings.split_db:
            dip = self._dip
            closed.append(self._close(span, dip))
            if level_db > self._floor.trigger_db:
                self._start(dip, level_db)
            return
        if level_db > span.peak_db:
            span.peak_db, span.cpa = level_db, self.ticks
            self._dip_db, self._dip = level_db, self.ticks
        is_quiet = level_db < self._floor.trigger_db - self._settings.rise_db[0] / 2
        self._quiet = self._quiet + 1 if is_quiet else 0
        if (
            self._quiet > self._hold
            or self.ticks - span.cpa >= self._after
            or self.ticks - span.start >= self._max
        ):
            closed.append(self._close(span, self.ticks + 1))

    def _start(self, start: int, level_db: float) -> None:
        self.open, self._opening = Span(start, self.ticks, self.ticks, level_db), None
        self._dip_db, self._dip, self._quiet = level_db, self.ticks, 0

    def _close(self, span: Span, end: int) -> Span:
        if span is self._opening:
            span.start, span.opened = max(0, span.cpa - self._before), self.ticks
        span.end, span.closed = min(end, span.cpa + self._after + 1), self.ticks
        self._last_end, self.open, self._opening = span.end, None, None
        return span
