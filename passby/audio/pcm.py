"""Raw PCM from a pipe, as `arecord` or `ffmpeg` write it."""

import functools
import io
import logging
import struct
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np

from passby.arrays import Frames
from passby.audio.formats.source import Warn, block_frames
from passby.audio.pcm_check import better_format
from passby.audio.picker import ChannelPicker, heard_blocks
from passby.audio.recording import Recording
from passby.errors import PassbyError

log = logging.getLogger(__name__)

# FFmpeg's names, with the bytes in a sample and the type that holds it.
SAMPLE_FORMATS = {
    "u8": (1, "u1"),
    "s16le": (2, "<i2"),
    "s16be": (2, ">i2"),
    "s24le": (3, "<i4"),
    "s32le": (4, "<i4"),
    "f32le": (4, "<f4"),
    "f64le": (8, "<f8"),
}
ALSA_NAMES = {
    "s16_le": "s16le",
    "s16_be": "s16be",
    "s24_3le": "s24le",
    "s32_le": "s32le",
    "float_le": "f32le",
    "float64_le": "f64le",
}
MAX_WAV_HEADER_BYTES = 65536
OTHER_MAGICS = (b"fLaC", b"OggS", b"FORM", b"caff", b"ID3\x03", b"ID3\x04", b"\x1aE\xdf\xa3")
CHECK_EVERY_S, CHECK_FRAMES = 1.0, 1200  # a whole number of frames in every format
CHECKS_TO_AGREE = 3


@dataclass(frozen=True)
class PcmRecording(Recording):
    format_problem: Callable[[], str | None]  # what the latest samples say against the stated format


def open_pcm(
    stream: BinaryIO,
    *,
    rate_hz: float,
    channels: int = 1,
    sample_format: str = "s16le",
    channel: int | None = None,
    name: str = "stdin",
) -> PcmRecording:
    """Interleaved samples from `stream`, which can be read once. Each block is whatever has arrived."""
    key = ALSA_NAMES.get(sample_format.lower(), sample_format.lower())
    if key not in SAMPLE_FORMATS:
        raise PassbyError(f"unknown sample format '{sample_format}'; use one of {', '.join(SAMPLE_FORMATS)}")
    width, dtype = SAMPLE_FORMATS[key]
    frame_bytes = width * channels
    block_bytes = block_frames(rate_hz, channels, name=name) * frame_bytes
    picker = ChannelPicker(channels, channel, rate_hz=rate_hz, name=name)
    reader = (
        stream if isinstance(stream, io.BufferedIOBase) else io.BufferedReader(cast(io.RawIOBase, stream))
    )
    warn: Warn = functools.cache(lambda problem: log.warning("%s %s", name, problem))

    check = _FormatCheck(key, channels, round(CHECK_EVERY_S * rate_hz) * frame_bytes)

    def frames() -> Iterator[Frames]:
        pending = reader.read(4)
        if pending in OTHER_MAGICS:
            raise PassbyError(
                f"{name}: not raw PCM, but a sound file; decode it, as in: ffmpeg -i FILE -f s16le -"
            )
        if pending == b"RIFF":
            _skip_wav_header(reader, (round(rate_hz), channels, 8 * width), name)
            pending = b""
        while True:
            arrived = reader.read1(block_bytes)
            pending += arrived
            whole = len(pending) - len(pending) % frame_bytes
            check.push(memoryview(pending)[:whole])
            if problem := check.problem():
                warn(problem)
            yield _unpack(memoryview(pending)[:whole], width, dtype).reshape(-1, channels)
            pending = pending[whole:]
            if not arrived:
                break
        if pending:
            warn("ended in the middle of a frame; check the sample format and the channel count")

    read = functools.partial(heard_blocks, frames(), picker, name=name, warn=warn)
    return PcmRecording(
        name,
        float(rate_hz),
        None,
        None,
        lambda: (block.mono for block in read()),
        check.problem,
        channels=channels,
        read_channels=read,
    )


class _FormatCheck:
    """Now and then, reads a little of the stream in every format."""

    def __init__(self, stated: str, channels: int, every_bytes: int) -> None:
        self._stated, self._channels, self._every_bytes = stated, channels, every_bytes
        self._excerpt, self._position, self._start, self._checks = bytearray(), 0, 0, 0
        self._verdicts: deque[str | None] = deque([None], CHECKS_TO_AGREE)

    def problem(self) -> str | None:
        if not all(self._verdicts):
            return None
        return f"does not sound like {self._stated}; try --format {self._verdicts[-1]}"

    def push(self, frames: memoryview) -> None:
        size = CHECK_FRAMES * self._channels * SAMPLE_FORMATS[self._stated][0]
        self._excerpt += frames[max(0, self._start - self._position) :][: size - len(self._excerpt)]
        self._position += len(frames)
        if len(self._excerpt) == size:
            readings = {
                name: _unpack(memoryview(self._excerpt), *layout).reshape(-1, self._channels)
                for name, layout in SAMPLE_FORMATS.items()
            }
            self._verdicts.append(better_format(readings, self._stated))
            self._excerpt, self._checks = bytearray(), self._checks + 1
            # A format that has been right for a while stays right, and a file on a pipe should be quick.
            pause = 1 if any(self._verdicts) else max(1, min(self._checks - 10, 60))
            self._start = self._position + pause * self._every_bytes
            self._start += -self._start % (24 * self._channels)  # where a frame starts in every format


def _unpack(data: memoryview, width: int, dtype: str) -> Frames:
    if width != 3:
        return np.frombuffer(data, dtype).copy()  # callers may write to their blocks
    padded = np.zeros((len(data) // 3, 4), np.uint8)
    padded[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
    return padded.view(dtype)


def _skip_wav_header(stream: io.BufferedIOBase, expected: tuple[int, int, int], name: str) -> None:
    """`arecord` sends a WAV header by default. It must agree with the stated rate, channels and bits."""
    stream.read(8)
    left = MAX_WAV_HEADER_BYTES
    while len(start := stream.read(8)) == 8 and start[:4] != b"data":
        length = int.from_bytes(start[4:], "little")
        if (left := left - 8 - length) < 0:
            raise PassbyError(f"{name}: starts with a damaged WAV header; send raw PCM")
        content = stream.read(length + length % 2)
        if start[:4] == b"fmt " and len(content) >= 16:
            channels, rate_hz, bits = struct.unpack_from("<2xHI6xH", content)
            if (rate_hz, channels, bits) != expected:
                raise PassbyError(
                    f"{name}: its WAV header says {rate_hz} Hz, {channels} channel(s) and {bits} bits; "
                    "state the same rate, channel count and sample format"
                )
