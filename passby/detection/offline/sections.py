"""One long stream on many workers.

Each observes a section, after a lead-in that is longer than an observer's memory. So it finds the passes that
one observer of the whole stream would.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from passby.audio.channels import Multichannel
from passby.audio.joining import FileLayout, JoinedFiles
from passby.detection.cutter import HELD_S
from passby.detection.observer import ObservedPass, PassObserver
from passby.errors import PassbyError
from passby.heap import reuse_freed_memory
from passby.parallel import is_worth_workers, reading_cost_s, run_jobs, worker_count
from passby.progress import Progress

LONGEST_S = 3600.0
LEAST_LEADS = 5  # a shorter section would be mostly overhead


class Section(NamedTuple):
    passes: list[ObservedPass]  # those that were decided in it, without their clips
    end_s: float  # infinite for the last
    dense_s: float


def observe_sections(
    files: JoinedFiles, new_observer: Callable[..., PassObserver], progress: Progress
) -> Iterator[Section]:
    """In order, for as long as that is quicker and gives what one observer would. There may be none.

    `new_observer(start_s=)` must be fit to send to a worker.
    """
    if not is_worth_workers(reading_cost_s(files.paths)) or (layout := files.lay_out()) is None:
        return
    observer, rate_hz = new_observer(), layout.rate_hz
    try:
        observer.observe(opening := next(layout.read(0, layout.frames)))
    except PassbyError:
        return
    if (grid := observer.cutter.grid) is None:
        return
    ratio = Fraction(rate_hz / observer.profile.rate_hz).limit_denominator(10_000)
    period = int(math.lcm(grid.period, ratio.denominator) * ratio)  # whole samples at both rates
    # A stream that opens with digital silence has its ticks where that ends, so each section gets some too.
    silence = round(grid.phase * ratio) + period if grid.phase else 0
    lead = math.ceil((observer.memory_s * rate_hz + silence) / period) * period
    rounds = math.ceil(layout.frames / rate_hz / LONGEST_S / worker_count())
    count = min(rounds * worker_count(), layout.frames // (LEAST_LEADS * lead))
    if count < 2:
        return
    edges = [layout.frames * n // count // period * period for n in range(count)]
    job = _SectionObserver(new_observer, layout, opening.heard, grid.phase, silence, lead)
    spans = list(pairwise([*edges, layout.frames]))
    for section in run_jobs(job.observe, spans, task=files.recording.name, progress=progress):
        if section is None:
            return
        yield section


@dataclass(frozen=True)
class _SectionObserver:
    new_observer: Callable[..., PassObserver]
    layout: FileLayout
    heard: int  # these two are as at the stream's start
    phase: int
    silence: int  # frames
    lead: int

    def observe(self, span: tuple[int, int]) -> Section | None:
        """None if it depends on all that came before: after damage, a long silence or a change of channel."""
        reuse_freed_memory()
        (start, end), layout, rate_hz = span, self.layout, self.layout.rate_hz
        first, silence = (start - self.lead, self.silence) if start else (0, 0)
        stop, is_last = min(end + round(HELD_S * rate_hz), layout.frames), end == layout.frames
        observer, passes = self.new_observer(start_s=first / rate_hz), list[ObservedPass]()
        if silence:
            observer.observe(Multichannel(np.zeros((silence, layout.channels), np.float32), self.heard))
        try:
            for block in layout.read(first + silence, stop):
                if block.heard != self.heard:
                    return None
                passes += map(_without_clip, observer.observe(block))
        except PassbyError:
            return None
        grid, lost_s = observer.cutter.grid, stop / rate_hz - observer.cutter.heard_s
        is_in_step = grid is not None and grid.phase == self.phase
        if abs(lost_s) > 0.5 / rate_hz or not (is_in_step or is_last):
            return None
        passes += map(_without_clip, observer.observe_end()) if is_last else []
        start_s, end_s = (start + 0.5) / rate_hz, math.inf if is_last else (end + 0.5) / rate_hz
        spans_s = observer.density.take_spans_s(end / rate_hz)
        return Section(
            [each for each in passes if start_s < each.finding.offset_s <= end_s],
            end_s,
            sum(max(0, last_s - max(first_s, start_s)) for first_s, last_s in spans_s),
        )


def _without_clip(observed: ObservedPass) -> ObservedPass:
    return replace(observed, finding=replace(observed.finding, clip=None))
