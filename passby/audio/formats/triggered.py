"""AudioMoth's triggered recordings (`T.WAV`), with their quiet stretches put back as digital silence.

The recorder writes each such stretch as one marker of 256 samples: 32 of +1 or -1 that give the stretch's length
in units of 256 samples, lowest bit first, and then zeros.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from passby.arrays import Frames
from passby.audio.formats.headers import Header
from passby.audio.formats.lossless import open_lossless
from passby.audio.formats.source import Source, Warn
from passby.audio.start_time import AUDIOMOTH
from passby.errors import PassbyError
from passby.files import file_signature

MARKER_FRAMES, BITS = 256, 32
SCAN_FRAMES = 2**20
MAX_DAYS = 7

Stretches = tuple[tuple[int, int], ...]  # where each marker is in the file, and the frames that it stands for


def expanded(path: Path, header: Header, source: Source) -> Source:
    """Any other recording is returned as it is."""
    notes = " ".join([*source.tags.values(), *header.tags.values()])
    is_declared = bool(re.search(r"\d{6}T$", path.stem, re.IGNORECASE))
    if source.channels != 1 or not source.frames or not (is_declared or AUDIOMOTH.search(notes)):
        return source
    is_declared |= bool(re.search("threshold|trigger", notes, re.IGNORECASE))
    if not (stretches := _find_stretches(path, file_signature(path), is_declared)):
        return source
    frames = source.frames + sum(length - MARKER_FRAMES for _, length in stretches)
    if frames > MAX_DAYS * 86400 * source.rate_hz:
        raise PassbyError(f"{path}: a triggered recording longer than the limit of {MAX_DAYS} days")
    return replace(source, frames=frames, read=partial(_read, source, stretches))


@lru_cache(64)  # a file is opened once for each pass that is labelled in it
def _find_stretches(path: Path, signature: object, is_declared: bool) -> Stretches:
    source, found = open_lossless(path), []
    held, position = np.zeros(0, np.int16), 0
    for frames in source.read(0, SCAN_FRAMES, lambda problem: None) if source else ():
        if frames.dtype != np.int16:
            frames = np.rint(np.nan_to_num(frames).clip(-1, 0.99) * 2**15).astype(np.int16)
        samples = np.concatenate([held, frames[:, 0]])
        count = max(0, len(samples) - MARKER_FRAMES + 1)  # of places where a whole marker could start
        ends = np.flatnonzero(samples[BITS : BITS + count] == 0)
        ends = ends[(np.abs(samples[ends + BITS - 1]) == 1) & (samples[ends + MARKER_FRAMES - 1] == 0)]
        for at in ends.tolist():
            bits = samples[at : at + BITS]
            if (
                (np.abs(bits) == 1).all()
                and (bits == 1).any()
                and not samples[at + BITS : at + MARKER_FRAMES].any()
            ):
                units = sum(1 << place for place in np.flatnonzero(bits == 1).tolist())
                found.append((position + at, units * MARKER_FRAMES))
        if not (found or is_declared):  # reading every AudioMoth file twice would be slow
            break
        held, position = samples[count:], position + count
    return tuple(found)


def _read(
    source: Source, stretches: Stretches, position: int, block_frames: int, warn: Warn
) -> Iterator[Frames]:
    stored = 0  # in the file, where this run of sound starts; `position` counts from there
    for marker, length in [*stretches, (source.frames or 0, 0)]:
        if (left := marker - stored - position) > 0:
            for frames in source.read(stored + position, min(block_frames, left), warn):
                yield frames[:left]
                if (left := left - len(frames)) <= 0:
                    break
        position = max(0, position - (marker - stored))
        for start in range(position, length, block_frames):
            yield np.zeros((min(block_frames, length - start), 1), np.int16)
        stored, position = marker + MARKER_FRAMES, max(0, position - length)
