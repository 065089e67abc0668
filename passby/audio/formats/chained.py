"""Ogg or FLAC streams laid end to end, as a recorded radio stream is. Decoders stop at the first change."""

import io
import mmap
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from passby.arrays import Frames
from passby.audio.formats.source import DAMAGED, Source, Warn
from passby.errors import PassbyError
from passby.files import file_signature

# An Ogg stream's first page is flagged, and has the position 0. FLAC starts with 34 bytes of stream information.
STARTS = {b"OggS": re.compile(rb"OggS\0\x02\0{8}"), b"fLaC": re.compile(rb"fLaC[\0\x80]\0\0\x22")}
MIN_LINK_BYTES = 256  # a video's streams all start at once, with a few dozen bytes each


def open_chained(path: Path, magic: bytes) -> Source | None:
    """None for a file of one stream."""
    if magic not in STARTS or len(edges := _edges(path, file_signature(path), magic)) <= 2:
        return None
    import av

    from passby.audio.formats import compressed

    first = compressed.open_compressed(path)

    def pieces(warn: Warn) -> Iterator[Frames]:
        converter = compressed.Converter(round(first.rate_hz), first.channels)
        for start, end in pairwise(edges):
            try:
                with _Link(path, start, end) as link, compressed.open_container(link, path) as opened:
                    for frame in compressed.decoded_frames(*opened, warn):
                        yield from converter.convert(frame)
            except (PassbyError, av.FFmpegError, OSError, ValueError):
                warn(DAMAGED)

    def read(position: int, block_frames: int, warn: Warn) -> Iterator[Frames]:
        untimed = ((None, frames) for frames in pieces(warn))
        return compressed.in_blocks(untimed, round(first.rate_hz), position, block_frames, warn)

    return Source(first.rate_hz, first.channels, None, read, first.tags)


@lru_cache(64)  # a file is opened once for each pass that is labelled in it
def _edges(path: Path, signature: object, magic: bytes) -> list[int]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        starts = [match.start() for match in STARTS[magic].finditer(content)]
        return [0, *(at for before, at in pairwise(starts) if at - before > MIN_LINK_BYTES), len(content)]


class _Link(io.BufferedReader):
    """A file that FFmpeg reads from `start` to `end`, and cannot seek in."""

    def __init__(self, path: Path, start: int, end: int) -> None:
        super().__init__(io.FileIO(path))
        self.seek(start)
        self._end = end

    def read(self, size: int | None = -1) -> bytes:
        left = self._end - self.tell()
        return super().read(left if size is None or size < 0 else min(size, left))

    def seekable(self) -> bool:
        return False
