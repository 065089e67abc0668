"""AAC, MP3, Ogg, a video's sound, and whatever libsndfile gives up on, through FFmpeg's libraries."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from passby.arrays import Frames
from passby.audio.formats.source import CUT_OFF, DAMAGED, Source, Warn
from passby.errors import PassbyError

# Only containers that hold their own audio: a playlist or a script must never open anything else.
OPEN_OTHERS = {
    "concat",
    "dash",
    "hls",
    "image2",
    "imf",
    "lavfi",
    "mlv",
    "rtp",
    "rtsp",
    "sap",
    "sdp",
    "vobsub",
}
NOT_RECORDINGS = {"sbg", "tty"}  # text that FFmpeg would turn into tones or pictures
FORMATS = ",".join(sorted(av.formats_available - OPEN_OTHERS - NOT_RECORDINGS))
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
BARE_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3")  # FFmpeg makes up their time stamps
PREROLL_S = 1.0  # a lossy decoder needs some frames to settle after a seek
JITTER_S = 0.15  # time stamps and stated lengths are this rough in healthy files
MAX_GAP_S = 60.0  # a longer jump is a damaged time stamp, not missing audio
LENGTH_TAG = re.compile(rb"(?s)((Xing|Info).{8}|VBRI.{6})(?P<bytes>.{4})")
JOINED_RATIO = 17 / 16  # of the stated bytes: it leaves room for tags at the end


def open_compressed(path: Path, *, ignore_length: bool = False) -> Source:
    """`ignore_length` reads a WAV to its last byte, whatever its header says."""
    options = OPTIONS | ({"ignore_length": "1"} if ignore_length else {})
    with path.open("rb") as file, open_container(file, path, options) as (container, stream):
        rate_hz, frames = stream.cctx.rate, None
        if stream.duration and stream.time_base and not ignore_length and _states_length(container, path):
            frames = round((stream.duration * stream.time_base + _lead_s(container, stream)) * rate_hz)
        tags = {name.lower(): text for name, text in (stream.metadata | container.metadata).items()}
        is_known = container.duration and not ignore_length and container.format.name not in BARE_STREAMS
        container_s = (container.duration or 0) / av.time_base if is_known else None
        read = partial(_read, path, options, frames)
        return Source(float(rate_hz), stream.cctx.channels, frames, read, tags, container_s)


def sound_track(container: InputContainer) -> AudioStream | None:
    """The first that can be decoded."""
    usable = (each for each in container.streams.audio if each.cctx and each.cctx.rate and each.cctx.channels)
    return next(usable, None)


class Converter:
    """Decoded frames as (frames, channels) at one rate and channel count, whatever the stream changes to."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._rate_hz, self._channels = rate_hz, channels
        self._resampler = av.AudioResampler()
        self._form: object = None

    def convert(self, frame: av.AudioFrame) -> Iterator[Frames]:
        converted = []
        if (form := (frame.sample_rate, frame.layout.name, frame.format.name)) != self._form:
            converted = self._resampler.resample(None)
            self._form, self._resampler = form, av.AudioResampler(format="flt", rate=self._rate_hz)
        for packed in converted + self._resampler.resample(frame):
            frames = packed.to_ndarray().reshape(-1, count := packed.layout.nb_channels)
            # Channels are repeated or left out, never mixed, which would change their level.
            yield frames if count == self._channels else frames[:, np.arange(self._channels) % count]


@contextmanager
def open_container(
    file: BinaryIO, path: Path, options: dict[str, str] = OPTIONS
) -> Iterator[tuple[InputContainer, AudioStream]]:
    problem = "not a sound file, or its header is damaged"
    if os.pread(file.fileno(), 4, 4) == b"ftyp":
        problem = "an MP4 file that is damaged or was cut off before its index was written"
    try:
        container = av.open(file, "r", container_options=options)
    except (av.FFmpegError, OSError) as error:
        raise PassbyError(f"{path}: {problem}") from error
    with container:
        if not container.streams.audio:
            raise PassbyError(f"{path}: has no sound track")
        if (stream := sound_track(container)) is None:
            raise PassbyError(f"{path}: {problem}")
        yield container, stream


def _lead_s(container: InputContainer, stream: AudioStream) -> float:
    """How long after the picture the sound starts. Times count from the file's start, as a player's do."""
    start_s = float((stream.start_time or 0) * (stream.time_base or 0))
    lead_s = start_s - (container.start_time or 0) / av.time_base
    return lead_s if container.streams.video and JITTER_S < lead_s <= MAX_GAP_S else 0.0


def _states_length(container: InputContainer, path: Path) -> bool:
    """For a bare stream, unless it is MP3 with a length tag, FFmpeg only guesses the length from the bit rate."""
    if container.format.name != "mp3":
        return container.format.name not in BARE_STREAMS
    first = next(container.demux(container.streams.audio[0]))
    with path.open("rb") as file:
        file.seek(max(0, (first.pos or 0) - 2048))
        before = file.read(min(2048, first.pos or 0))
    if tag := LENGTH_TAG.search(before):  # in files that were joined, it speaks only for the first
        return path.stat().st_size - (first.pos or 0) < JOINED_RATIO * int.from_bytes(tag["bytes"])
    return False


def _read(
    path: Path, options: dict[str, str], frames: int | None, position: int, block_frames: int, warn: Warn
) -> Iterator[Frames]:
    with path.open("rb") as file, open_container(file, path, options) as (container, stream):
        rate_hz = stream.cctx.rate
        pieces = _decode(container, stream, position / rate_hz, warn)
        for block in in_blocks(pieces, rate_hz, position, block_frames, warn):
            position += len(block)
            yield block
    if frames is not None and position < frames - JITTER_S * rate_hz:
        warn(CUT_OFF)


def in_blocks(
    pieces: Iterator[tuple[float | None, Frames]], rate_hz: int, position: int, block_frames: int, warn: Warn
) -> Iterator[Frames]:
    """Pieces with their time stamps, as blocks from the frame `position` on."""
    pending: list[Frames] = []
    sent = position
    for at, piece in _place(pieces, rate_hz, position, warn):
        if len(piece := piece[max(0, position - at) :]):
            pending.append(piece)
            position += len(piece)
        if position - sent >= block_frames:
            yield np.concatenate(pending)
            pending, sent = [], position
    if pending:
        yield np.concatenate(pending)


def _decode(
    container: InputContainer, stream: AudioStream, start_s: float, warn: Warn
) -> Iterator[tuple[float | None, Frames]]:
    """Each frame that can be decoded, from a little before `start_s`, with its time stamp in seconds."""
    rate_hz, time_base = stream.cctx.rate, stream.time_base or 0
    origin_s = float((stream.start_time or 0) * time_base) - _lead_s(container, stream)
    converter = Converter(rate_hz, stream.cctx.channels)
    is_bare, is_timed = container.format.name in BARE_STREAMS, True
    try:
        if start_s > PREROLL_S and time_base:
            container.seek(int((origin_s + start_s - PREROLL_S) / time_base), stream=stream)
            if is_bare:  # whose time stamps are wrong once its rate has changed
                is_timed = all(
                    frame.sample_rate == rate_hz
                    for frame in islice(decoded_frames(container, stream, lambda _: None), 2)
                )
                stream.cctx.flush_buffers()
                container.seek(
                    int((origin_s + start_s - PREROLL_S) / time_base) if is_timed else 0, stream=stream
                )
        for frame in decoded_frames(container, stream, warn):
            is_timed &= not is_bare or frame.sample_rate == rate_hz
            for frames in converter.convert(frame):
                yield frame.time - origin_s if is_timed and frame.time is not None else None, frames
    except (av.FFmpegError, OSError, ValueError):
        warn(DAMAGED)


def decoded_frames(container: InputContainer, stream: AudioStream, warn: Warn) -> Iterator[av.AudioFrame]:
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except (av.FFmpegError, ValueError):
            warn(DAMAGED)


def _place(
    pieces: Iterator[tuple[float | None, Frames]], rate_hz: int, wanted: int, warn: Warn
) -> Iterator[tuple[int, Frames]]:
    """Pieces with their first frame's number. Gaps are filled, so that what follows keeps its time."""
    position, last = 0, None
    for time_s, piece in pieces:
        gap = 0 if time_s is None else round(time_s * rate_hz) - position
        if last is None:
            position = max(0, gap)
            if JITTER_S * rate_hz < position - wanted <= MAX_GAP_S * rate_hz:
                yield wanted, np.broadcast_to(piece[:1], (position - wanted, piece.shape[1]))
        elif JITTER_S * rate_hz < gap <= MAX_GAP_S * rate_hz:
            warn(DAMAGED)
            yield position, np.broadcast_to(last, (gap, piece.shape[1]))
            position += gap
        yield position, piece
        position, last = position + len(piece), piece[-1:]
