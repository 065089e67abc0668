"""Recordings on disk as streams of blocks."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path

from passby.arrays import Frames, Samples
from passby.audio.channels import Multichannel
from passby.audio.folders import recordings_under
from passby.audio.formats.decoders import open_source
from passby.audio.formats.source import CUT_OFF, DAMAGED, Source, block_frames
from passby.audio.picker import ChannelPicker, heard_blocks
from passby.audio.start_time import recorded_time
from passby.errors import PassbyError

log = logging.getLogger(__name__)

SURVEY_EXCERPTS, SURVEY_EXCERPT_S = 8, 0.5


@dataclass(frozen=True)
class Recording:
    """`blocks()` yields finite mono float32 blocks of full scale 1.0; a file can be read again and again.

    That is the channel that is heard; `multichannel()` yields the same blocks with all `channels`.
    Either raises `PassbyError` at its end if there was no signal, and logs one warning for damage.
    """

    name: str
    rate_hz: float
    start_time: datetime | None  # of the first sample, in UTC
    duration_s: float | None  # as the header states it; a damaged file may hold less
    blocks: Callable[[], Iterator[Samples]]
    _: KW_ONLY
    channels: int = 1
    read_channels: Callable[[], Iterator[Multichannel]] | None = None  # None: `blocks` is all there is

    @classmethod
    def of_channels(
        cls,
        name: str,
        rate_hz: float,
        start_time: datetime | None,
        duration_s: float | None,
        channels: int,
        read: Callable[[], Iterator[Multichannel]],
    ) -> "Recording":
        return cls(
            name,
            rate_hz,
            start_time,
            duration_s,
            lambda: (b.mono for b in read()),
            channels=channels,
            read_channels=read,
        )

    def multichannel(self) -> Iterator[Multichannel]:
        if self.read_channels is not None:
            return self.read_channels()
        return (Multichannel(samples[:, None]) for samples in self.blocks())


def open_recording(
    path: Path, *, channel: int | None = None, start_s: float = 0, end_s: float | None = None
) -> Recording:
    """A sound file or an ACIDS file, or its part from `start_s` to `end_s`.

    `channel` counts from 1; by default it is the first that carries a signal.
    """
    name = str(path)
    header, source = open_source(path)
    size = block_frames(source.rate_hz, source.channels, name=name, sample_bytes=source.sample_bytes)
    first, count = _span(source, start_s, end_s, name)
    new_picker = partial(
        ChannelPicker, source.channels, channel, rate_hz=source.rate_hz, name=name, start_s=start_s
    )
    new_picker()  # refuse a wrong channel now, not at the first read
    known = None if source.frames is None else min(count or source.frames, source.frames - first)
    reaches_end = count is None or (known is not None and known < count)
    warned = False

    def blocks() -> Iterator[Multichannel]:
        nonlocal warned
        problems = [CUT_OFF] if (header.cut_off or header.unclosed) and reaches_end else []

        def warn(problem: str) -> None:
            if problem not in problems:
                problems.append(problem)

        picker, frames = new_picker(), _take(source.read(first, min(size, count or size), warn), count)
        if picker.automatic and (opening := list(islice(frames, 1))):
            picker.survey(
                list(_excerpts(source, first, known)) or opening if known and known > size else opening
            )
            frames = chain(opening, frames)
        yield from heard_blocks(frames, picker, name=name, warn=warn)
        if CUT_OFF in problems and DAMAGED in problems:  # a cut leaves a broken last frame
            problems.remove(DAMAGED)
        if problems and not warned:
            warned = True
            log.warning("%s %s", name, "; it ".join(problems))

    start_time = recorded_time(path, source.tags | header.tags, duration_s=source.container_s)
    start_time = start_time and start_time + timedelta(seconds=start_s)
    duration_s = known and known / source.rate_hz
    return Recording.of_channels(name, source.rate_hz, start_time, duration_s, source.channels, blocks)


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Each path, with a folder replaced by the recordings under it, in order of name.

    A missing file or a folder with no recordings stays in the list: opening it gives its error, and the rest
    of a batch goes on.
    """
    return [found for path in paths for found in (path.is_dir() and recordings_under(path)) or [path]]


def _span(source: Source, start_s: float, end_s: float | None, name: str) -> tuple[int, int | None]:
    """The first frame, and how many to read (None: to the end)."""
    if source.frames == 0:
        raise PassbyError(f"{name}: empty: it holds no samples")
    if not (0 <= start_s < math.inf and (end_s is None or start_s < end_s < math.inf)):
        raise PassbyError(f"{name}: {start_s} s to {end_s} s is not a stretch of a recording")
    first = round(start_s * source.rate_hz)
    if source.frames is not None and first >= source.frames:
        raise PassbyError(f"{name}: ends at {source.frames / source.rate_hz:g} s, before {start_s:g} s")
    return first, None if end_s is None else max(1, round(end_s * source.rate_hz) - first)


def _excerpts(source: Source, first: int, count: int) -> Iterator[Frames]:
    size = round(SURVEY_EXCERPT_S * source.rate_hz)
    for index in range(SURVEY_EXCERPTS):
        yield from islice(
            source.read(first + count * index // SURVEY_EXCERPTS, size, lambda problem: None), 1
        )


def _take(blocks: Iterator[Frames], count: int | None) -> Iterator[Frames]:
    for block in blocks:
        yield block[:count]
        if count is not None and (count := count - len(block)) <= 0:
            return
