"""Unbroken sound: its tape, its passes, and their scans."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from passby.arrays import Bools, Clip, Floats, PassScans, Samples, Scans
from passby.dsp.features.scans import scanner_for
from passby.dsp.framing import Tape, frames_of, mirrored
from passby.dsp.passes.finder import SIDE, PassFinder
from passby.dsp.passes.passes import Pass
from passby.profile import Profile

CLIP_LEAD_S = 2.0
EARLY_SCANS = 3  # fewer can be one bang or gust
BATCH_SCANS = 64  # more at once would not stay in the cache
LOOKED_TICKS = 2 * SIDE  # older looks are let go, or a level that keeps rising would hold all its audio


class Window(NamedTuple):
    """A pass, or a look at an open one, in sample counts from the start of its sound."""

    found: Pass
    start: int
    cpa: float
    end: int
    earliest: int  # the tape holds it from here
    ready: int  # how much audio it takes to judge


class Grid(NamedTuple):
    """Where ticks, decisions and scans fall, in samples at the profile's rate from the stream's time 0."""

    period: int
    phase: int


@dataclass(frozen=True, eq=False)
class Cut:
    """A pass with all that is needed to judge and measure it. Times are seconds into the stream."""

    sound: "UnbrokenSound"
    window: Window  # the pass once it is closed, and until then the latest look
    looks: list[Window]

    @property
    def found(self) -> Pass:
        return self.window.found

    @property
    def times_s(self) -> tuple[float, float, float]:
        """The start, CPA and end of its own sound."""
        seconds, window = self.sound.seconds, self.window
        return seconds(window.start), seconds(window.cpa), seconds(window.end)

    @cached_property
    def long_looks(self) -> list[tuple[Window, range]]:
        """Those with enough scans for an early alert."""
        looks = ((look, self.sound.scan_range(look)) for look in self.looks)
        return [(look, scans) for look, scans in looks if len(scans) >= EARLY_SCANS]

    @cached_property
    def own_scans(self) -> range:
        """Of an open pass, only the newest."""
        return self.sound.scan_range(self.window)[-1 if self.found.is_open else 0 :]

    def scans(self) -> PassScans:
        return scans_of([self])[0]

    def look_ending_with(self, passed: PassScans, scan: int) -> Window:
        """The first look that ends with this one of its scans."""
        number = self.own_scans.start - int(passed.is_own.argmax()) + scan
        return next(look for look, scans in self.long_looks if scans[-1] == number)


Screen = Callable[[Floats], Bools]  # from the features of the looks' newest scans, which are worth judging


def scans_of(cuts: Sequence[Cut], screen: Screen | None = None) -> list[PassScans]:
    """Of cuts that came together. One large batch costs less than many small ones."""
    return cuts[0].sound.pass_scans(cuts, screen) if cuts else []


class UnbrokenSound:
    """The audio between two long silences, at the profile's rate, and the passes in it."""

    def __init__(self, profile: Profile, start_s: float, *, look_s: float | None) -> None:
        self.rate_hz, self._start_s, self._settings = profile.rate_hz, start_s, profile.passes
        self.finder = PassFinder(profile.rate_hz, wait_s=profile.passes.after_s, look_s=look_s)
        self._scanner = scanner_for(profile)
        self._frames, self._mono = Tape(), Tape()
        self._waiting: deque[Window] = deque()
        self._looks: list[Window] = []
        self._scans: dict[int, tuple[float, Floats]] = {}  # each one's level and features
        self._ready = 0
        self.channels = 1

    @property
    def idle_s(self) -> float:
        needed = [self.finder.needed(self.finder.next_decision), *(window.ready for window in self._waiting)]
        return (min(needed) - self._mono.end) / self.rate_hz

    @property
    def length(self) -> int:
        return self._mono.end

    @property
    def earliest_s(self) -> float:
        """No pass that is still to be given begins before this."""
        coming = self.finder.earliest_start * self.finder.analyser.size
        coming -= round(self._settings.before_s * self.rate_hz) * self._settings.fixed_window
        return self.seconds(min([coming, *(window.start for window in (*self._looks, *self._waiting))]))

    @property
    def grid(self) -> Grid:
        period = math.lcm(self.finder.period, self._scanner.hop)
        return Grid(period, round(self._start_s * self.rate_hz) % period)

    def seconds(self, position: float) -> float:
        return self._start_s + position / self.rate_hz

    def use(self, profile: Profile, *, look_s: float | None) -> None:
        """Go on with other scans."""
        self._scanner, self._scans, self.finder.look_s = scanner_for(profile), {}, look_s

    def push(self, frames: Samples, heard: int) -> list[Cut]:
        self._forget()
        self.channels = frames.shape[1]
        mono = np.ascontiguousarray(frames[:, heard])
        self._mono.append(mono)
        self._frames.append(frames)
        self._waiting += map(self._window, self.finder.push(mono))
        return self._release(self._mono.end)

    def flush(self) -> list[Cut]:
        self._waiting += map(self._window, self.finder.flush())
        heard = self._mono.end
        self._waiting = deque(
            w._replace(end=min(w.end, heard), ready=min(w.ready, heard)) for w in self._waiting
        )
        return self._release(heard) if heard >= self._scanner.size else []

    def audio(self, start: float, end: float) -> Clip:
        """All channels, as far as the tape holds them."""
        start = max(round(start), self._frames.start)
        return Clip(self._frames.read(start, round(end)), self.rate_hz, self.seconds(start))

    def clip(self, window: Window) -> Clip:
        """With enough on each side for the same pass to be found in it again."""
        lead = CLIP_LEAD_S * self.rate_hz
        clip = self.audio(window.start - lead, min(window.end + lead, window.ready))
        return clip._replace(samples=(clip.samples[:, 0] if self.channels == 1 else clip.samples).copy())

    def pass_scans(self, cuts: Sequence[Cut], screen: Screen | None) -> list[PassScans]:
        looks = [[scans for _, scans in cut.long_looks] for cut in cuts]
        if screen and (newest := [scans[-1] for each in looks for scans in each]):
            self._scan({*newest, *(number for cut in cuts for number in cut.own_scans)})
            kept = set(compress(newest, screen(np.array([self._scans[number][1] for number in newest]))))
            looks = [[scans for scans in each if scans[-1] in kept] for each in looks]
        ranges = [(cut.own_scans, each) for cut, each in zip(cuts, looks, strict=True)]
        self._scan({number for own, each in ranges for number in _covering([own, *each])})
        return [self._pass_scans(cut.found, *each) for cut, each in zip(cuts, ranges, strict=True)]

    def scan_range(self, window: Window) -> range:
        """Scans lie on one grid, so that looks share them. A pass has those that are mostly its own, or one."""
        size, hop, nearest = self._scanner.size, self._scanner.hop, self._scanner.nearest
        is_at_end = window.ready == self._mono.end and self.finder.is_flushed
        last = max(0, (window.ready - size) // hop - (0 if is_at_end else self._scanner.reach))
        first, final = nearest(window.start), min(nearest(window.end - size), last)
        if final < first:
            first = final = min(max(nearest(window.cpa - size / 2), 0), last)
        return range(first, final + 1)

    def _pass_scans(self, found: Pass, own: range, looks: list[range]) -> PassScans:
        wanted = _covering([own, *looks])
        rows = [self._scans[number] for number in wanted]
        scans = Scans(np.array([row[0] for row in rows], np.float32), np.array([row[1] for row in rows]))
        if self._scanner.passage.stop and found.network:
            scans.features[:, self._scanner.passage] = found.passage()
        is_own, look_from = np.zeros(len(wanted), bool), np.full(len(wanted), -1)
        is_own[own.start - wanted.start : own.stop - wanted.start] = True
        for look in reversed(looks):
            look_from[look[-1] - wanted.start] = look.start - wanted.start
        return PassScans(scans, is_own, look_from, math.inf if found.is_open else found.likeness)

    def _window(self, found: Pass) -> Window:
        tick, settings = self.finder.analyser.size, self._settings
        ready, cpa = self.finder.needed(found.due), (found.peak if found.is_open else found.cpa) * tick
        start, end = cpa - settings.before_s * self.rate_hz, cpa + settings.after_s * self.rate_hz
        if not settings.fixed_window:
            start, end = max(start, found.own[0] * tick), min(end, found.own[1] * tick)
        if found.is_open:
            cpa = end = (found.decided + 1) * tick
        elif settings.fixed_window:
            ready = max(ready, round(end) + self._scanner.reach * self._scanner.hop)
        self._ready = max(ready, self._ready, self._scanner.size + self._scanner.reach * self._scanner.hop)
        earliest = round(min(start, (found.peak - SIDE) * tick))
        return Window(found, max(0, round(start)), cpa, round(end), earliest, self._ready)

    def _release(self, heard: int) -> list[Cut]:
        cuts, has_new_look = [], False
        while self._waiting and self._waiting[0].ready <= heard:
            window = self._waiting.popleft()
            if has_new_look := window.found.is_open:
                if self._looks and window.found.decided - self._looks[0].found.decided > LOOKED_TICKS:
                    cuts.append(Cut(self, self._looks[-1], self._looks))
                    self._looks = []
                self._looks.append(window)
            else:
                cuts.append(Cut(self, window, self._looks))
                self._looks = []
        return cuts + ([Cut(self, self._looks[-1], list(self._looks))] if has_new_look else [])

    def _scan(self, wanted: set[int]) -> None:
        scanner = self._scanner
        reach, count = scanner.reach, (self._mono.end - scanner.size) // scanner.hop + 1
        ordered = sorted(wanted - self._scans.keys())
        for at in range(0, len(ordered), BATCH_SCANS):
            batch = ordered[at : at + BATCH_SCANS]
            numbers = np.array(sorted({n + step for n in batch for step in range(-reach, reach + 1)}))
            places = mirrored(numbers, count)
            first = int(places.min())
            audio = self._mono.read(first * scanner.hop, int(places.max()) * scanner.hop + scanner.size)
            scans = scanner.analyse(frames_of(audio, scanner.size, scanner.hop)[places - first], places)
            scans = scans[np.searchsorted(numbers, batch)]
            self._scans.update(
                zip(batch, zip(scans.level_db.tolist(), scans.features, strict=True), strict=True)
            )

    def _forget(self) -> None:
        held = [*self._looks[:1], *self._waiting]
        earliest = min(
            [self.finder.earliest * self.finder.analyser.size, *(window.earliest for window in held)]
        )
        earliest -= round(self.rate_hz * (CLIP_LEAD_S + self._settings.before_s))
        earliest -= self._scanner.size + (self._scanner.reach + 1) * self._scanner.hop
        self._mono.forget_before(earliest)
        self._frames.forget_before(earliest)
        if self._scans and min(self._scans) * self._scanner.hop < earliest:
            self._scans = {n: row for n, row in self._scans.items() if n * self._scanner.hop >= earliest}


def _covering(ranges: list[range]) -> range:
    return range(min(each.start for each in ranges), max(each.stop for each in ranges))
