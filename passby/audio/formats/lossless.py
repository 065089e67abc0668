"""WAV, RF64, AIFF and FLAC through libsndfile, which reads them faster than FFmpeg does."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from passby.arrays import Frames
from passby.audio.formats.source import DAMAGED, Source, Warn

MAGICS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"fLaC", b"caff", b".snd")
UNKNOWN_LENGTH = 2**62


def open_lossless(path: Path) -> Source | None:
    """None if libsndfile cannot read the file, or not exactly: its MP3 lengths are guesses."""
    try:
        with _open(path) as file:
            if file.frames >= UNKNOWN_LENGTH or not file.seekable() or file.subtype.startswith("MPEG"):
                return None
            # numpy turns 16-bit integers into floats six times faster than libsndfile does.
            dtype = np.dtype("int16" if file.subtype == "PCM_16" else "float32")
            read, tags = partial(_read, path, dtype.name), file.copy_metadata()
            return Source(
                float(file.samplerate), file.channels, file.frames, read, tags, sample_bytes=dtype.itemsize
            )
    except soundfile.LibsndfileError:
        return None


def _open(path: Path) -> soundfile.SoundFile:
    # By descriptor, so that the content alone decides the format, whatever the name is.
    return soundfile.SoundFile(os.open(path, os.O_RDONLY))


def _read(path: Path, dtype: str, position: int, block_frames: int, warn: Warn) -> Iterator[Frames]:
    with _open(path) as file:
        try:
            if position:
                file.seek(min(position, file.frames))
            while position < file.frames:
                block = file.read(block_frames, dtype, always_2d=True)
                if len(block) < min(block_frames, file.frames - position):
                    break
                position += len(block)
                yield block
            else:
                return
        except soundfile.LibsndfileError:
            pass
    # libsndfile gives up at the first bad frame; FFmpeg finds the next good one.
    from passby.audio.formats.compressed import open_compressed

    warn(DAMAGED)
    yield from open_compressed(path).read(position, block_frames, warn)
