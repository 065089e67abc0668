"""Resampling to a profile's rate."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import soxr

from passby.arrays import Floats, Frames, Samples, to_float
from passby.dsp.framing import frames_of

SAME_RATE = 1e-6  # relative; 1025.641 Hz is a rounded 40000 / 39 Hz
QUALITY = "MQ"  # exact to 16 bits, and it holds back half as much audio as high quality
WHOLE_RATIOS = range(4, 25, 2)  # such as 32, 48, 96 and 192 kHz to 8
# The two filters' half-lengths, at twice the new rate. Ripple and aliases are 100 dB down.
WIDE_REACH, SHARP_REACH = 5.5, 160
COPIED_SAMPLES, CACHED_SAMPLES, CHUNK_SAMPLES = 50_000, 25_000, 200_000
LONG_BLOCK = 81_000  # output samples: at 8 kHz, more than a microphone's backlog can hold


class Resampler:
    """Takes blocks of any size: (frames, `channels`), or else mono. It gives new arrays, with no delay."""

    def __init__(self, from_hz: float, to_hz: float, channels: int | None = None) -> None:
        self._channels, self._shape = channels or 1, () if channels is None else (channels,)
        ratio = from_hz / to_hz
        # One for each channel: soxr takes half as long again over interleaved ones.
        self._streams = [
            _Decimator(int(ratio)) if ratio in WHOLE_RATIOS else _Soxr(from_hz, to_hz)
            for _ in range(0 if math.isclose(ratio, 1, rel_tol=SAME_RATE) else self._channels)
        ]

    def push(self, samples: Samples) -> Samples:
        return self.push_channels(np.asarray(samples).reshape(len(samples), self._channels).T)

    def push_channels(self, columns: Iterable[Frames], *, last: bool = False) -> Samples:
        """A block as one array for each channel."""
        if self._streams:
            converted = [each.push(c, last) for each, c in zip(self._streams, columns, strict=True)]
        else:
            converted = list(map(to_float, columns))
        frames = converted[0] if len(self._streams) == 1 else np.stack(converted, axis=1)
        return frames.reshape(-1, *self._shape)

    def flush(self) -> Samples:
        return self.push_channels(np.empty((self._channels, 0), np.float32), last=True)


def _in_chunks(resample: Callable[[Samples, bool], Samples], samples: Frames, last: bool) -> Samples:
    """A long block is made floats a chunk at a time, so that they are still in the cache when they are used."""
    if len(samples) <= CHUNK_SAMPLES:
        return resample(to_float(samples), last)
    chunks = np.array_split(samples, math.ceil(len(samples) / CHUNK_SAMPLES))
    return np.concatenate([resample(to_float(each), last and each is chunks[-1]) for each in chunks])


class _Soxr:
    def __init__(self, from_hz: float, to_hz: float) -> None:
        self._stream = soxr.ResampleStream(from_hz, to_hz, 1, quality=QUALITY)

    def push(self, samples: Frames, last: bool) -> Samples:
        return _in_chunks(self._stream.resample_chunk, samples, last)


class _Decimator:
    """For an even ratio: a wide filter goes down to twice the new rate, and soxr's sharp one does the rest.

    soxr runs that in half the time, but at 8 kHz it holds back up to 120 ms, where `_Filter` holds 14.
    So it gets only streams that come in long blocks. The samples are the same.
    """

    def __init__(self, ratio: int) -> None:
        self._wide = _Filter(_wide_weights(ratio // 2), ratio // 2, int(WIDE_REACH * ratio / 2))
        self._sharp: soxr.ResampleStream | _Filter | None = None
        self._ratio, self._owed = ratio, ratio // 2  # input that has had no output, and a half to round it

    def push(self, samples: Frames, last: bool) -> Samples:
        if self._sharp is None and len(samples) > LONG_BLOCK * self._ratio:
            self._sharp = soxr.ResampleStream(2, 1, 1, quality=QUALITY)
        self._sharp = self._sharp or _Filter(_sharp_weights(), 2, SHARP_REACH)
        wide, sharp = self._wide.resample_chunk, self._sharp.resample_chunk
        output = _in_chunks(lambda chunk, last: sharp(wide(chunk, last), last), samples, last)
        self._owed += len(samples)
        output = output[: self._owed // self._ratio]
        self._owed -= len(output) * self._ratio
        return output


class _Filter:
    """An FIR filter that keeps one output in `step`. Each row of a matrix product gives several."""

    def __init__(self, weights: Floats, step: int, reach: int) -> None:
        self._weights, self._hop = weights, weights.shape[1] * step
        self._held: Samples = np.zeros(reach, np.float32)

    def resample_chunk(self, samples: Samples, last: bool) -> Samples:
        """The `last` block's output runs on past the input's end."""
        size, held = len(self._weights), self._held
        if len(samples) < COPIED_SAMPLES or last:
            samples = np.concatenate([held, samples, np.zeros(size * last, np.float32)])
            frames = frames_of(samples, size, self._hop)
            rows = frames.copy() @ self._weights
        else:  # only the rows that begin in what is held need a copy
            skipped = -len(held) % self._hop
            head = frames_of(np.concatenate([held, samples[: skipped + size - self._hop]]), size, self._hop)
            samples = samples[skipped:]
            frames = frames_of(samples, size, self._hop)
            rows = np.empty((len(head) + len(frames), self._weights.shape[1]), np.float32)
            rows[: len(head)] = head.copy() @ self._weights
            self._multiply(frames, rows[len(head) :])
        self._held = samples[len(frames) * self._hop :].copy()
        return np.asarray(rows.ravel(), np.float32)

    def _multiply(self, frames: Floats, rows: Floats) -> None:
        """BLAS takes only frames that do not overlap, so they go by turns, in batches that stay in the cache."""
        size, width = self._weights.shape
        turns = math.ceil(size / self._hop)
        each = max(1, CACHED_SAMPLES // (turns * self._hop))
        count = len(frames) // (each * turns) * each * turns
        batches = frames[:count].reshape(-1, each, turns, size).swapaxes(1, 2)
        np.matmul(batches, self._weights, out=rows[:count].reshape(-1, each, turns, width).swapaxes(1, 2))
        rows[count:] = frames[count:].copy() @ self._weights


@cache
def _wide_weights(step: int) -> Floats:
    """By least squares: it keeps the final band, and stops only what would fold into that."""
    turns = np.linspace(0, step / 2, 400 * step)  # for each output sample
    is_kept, would_fold = turns <= 0.235, (turns > 0.5) & (np.abs(turns - np.round(turns)) <= 0.25)
    reach, care = int(WIDE_REACH * step), is_kept + 10.0 * would_fold
    waves = np.cos(2 * np.pi * np.outer(turns / step, np.arange(-reach, reach + 1)))
    return _shifted(np.linalg.lstsq(waves * care[:, None], is_kept * care)[0], step, 16)


@cache
def _sharp_weights() -> Floats:
    """soxr's response to a click at an even sample, and to one at an odd sample."""
    clicks = np.zeros((2 * SHARP_REACH + 2, 2), np.float32)
    clicks[SHARP_REACH, 0] = clicks[SHARP_REACH - 1, 1] = 1
    return _shifted(soxr.resample(clicks, 2, 1, QUALITY).ravel()[:-1], 2, 32)


def _shifted(taps: Floats, step: int, count: int) -> Floats:
    """`count` columns of the taps, each `step` lower than the last, with a gain of 1."""
    taps = np.pad(taps / taps.sum(), (0, (count - 1) * step))
    return np.stack([np.roll(taps, n * step) for n in range(count)], axis=1, dtype=np.float32)
