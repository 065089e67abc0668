"""Digital silence: a drop-out, a muted microphone, or padding. It is no quiet sound, but none at all."""

import numpy as np

from passby.arrays import Frames, Ints, Samples

LEAST_GAP_S, LEAST_GAP_SAMPLES = 0.02, 32
LONGEST_BRIDGE_S = 1.05
MODEL_S, MODEL_SAMPLES = 0.128, 512  # of the sound on each side, which a bridge imitates
RINGING_SAMPLES = 8  # of the resampler, at a gap's edges

Gap = tuple[int, int]  # its start and end, as sample counts


class SilenceFinder:
    """Finds every run of repeated samples that lasts `least_s`, wherever the blocks divide it."""

    def __init__(self, rate_hz: float, least_s: float = LEAST_GAP_S) -> None:
        self._least = max(round(least_s * rate_hz), LEAST_GAP_SAMPLES)
        self._last = np.float32(np.nan)
        self.count = 0
        self.repeats_from = 0  # where the run at the end begins, which may grow into a gap

    def push(self, samples: Frames) -> list[Gap]:
        """The gaps that end in this block."""
        firsts, lasts = (places + self.count for places in self._changing_parts(samples))
        self.count += len(samples)
        if not len(firsts):
            return []
        starts = np.append(self.repeats_from, lasts[:-1] + 1)
        self._last, self.repeats_from = samples[-1], int(lasts[-1]) + 1
        is_long = firsts - starts >= self._least
        return list(zip(starts[is_long].tolist(), firsts[is_long].tolist(), strict=True))

    def flush(self) -> list[Gap]:
        return [(self.repeats_from, self.count)] if self.count - self.repeats_from >= self._least else []

    def _changing_parts(self, samples: Frames) -> tuple[Ints, Ints]:
        """The first and last sample of parts that hold no long run. Between the parts, nothing changes."""
        least = self._least
        probes = samples[:: least // 4]
        same = probes[1:] == probes[:-1]
        if len(samples) > 2 * least and not (same[2:] & same[1:-1] & same[:-2]).any():  # nearly every block
            head = np.argmax(samples[:least] != self._last)
            tail = np.argmax(samples[-2 : -least - 2 : -1] != samples[-1])
            return np.array([head]), np.array([len(samples) - tail - 1])
        changes = np.flatnonzero(samples != np.append(self._last, samples[:-1]))
        return changes, changes


class GapBridge:
    """Fills short gaps with noise like the sound around them, and cuts out long ones.

    It takes (frames, channels) at its own rate, and gives (start, frames) for the sound, or None at a break.
    """

    def __init__(self, rate_hz: float, channels: int, start_s: float = 0.0) -> None:
        self._first = round(abs(start_s) * rate_hz)  # a gap gets the same noise wherever hearing began
        self._longest = round(LONGEST_BRIDGE_S * rate_hz)
        self._reach = max(round(MODEL_S * rate_hz), MODEL_SAMPLES)
        self._held: Samples = np.empty((0, channels), np.float32)
        self._recent = self._held  # the sound before it, if there has been no break
        self._given = 0  # where `_held` begins
        self._gaps: list[Gap] = []

    def push(
        self, frames: Samples, gaps: list[Gap], sound_end: int, silent_until: int | None
    ) -> list[tuple[int, Samples] | None]:
        """After the `gaps` that have ended, the input has sound up to `sound_end`, and none since.

        `silent_until` is how far the input has come, or None at its end.
        """
        self._held = np.concatenate([self._held, frames]) if len(self._held) else frames
        self._gaps += gaps
        heard = self._given + len(self._held)
        is_broken = silent_until is not None and silent_until - sound_end > self._longest
        parts: list[tuple[int, Samples] | None] = []
        while self._gaps:
            start, end = self._gaps[0]
            if len(self._recent) or start > self._given + RINGING_SAMPLES:  # a gap's first sample is no sound
                parts += self._give(start)
            stop = min([end + self._reach, *(later for later, _ in self._gaps[1:2])])
            stop = min(stop, sound_end) if is_broken or silent_until is None else stop
            if end - start > self._longest or not len(self._recent):
                parts += self._break(start, end)
                if self._given < end:
                    return parts
            elif silent_until is not None and stop > min(heard, sound_end):
                return parts
            else:
                parts += self._bridge(end, stop)
            del self._gaps[0]
        if len(self._recent) or sound_end > self._given + RINGING_SAMPLES:
            parts += self._give(sound_end)
        return parts + (self._break(sound_end, silent_until or 0) if is_broken else [])

    def _take(self, until: int) -> Samples:
        count = min(max(until - self._given, 0), len(self._held))
        frames, self._held, self._given = self._held[:count], self._held[count:], self._given + count
        return frames

    def _give(self, until: int) -> list[tuple[int, Samples] | None]:
        start, frames = self._given, self._take(until)
        if not len(frames):
            return []
        self._recent = np.concatenate([self._recent, frames[-self._reach :]])[-self._reach :]
        return [(start, frames)]

    def _break(self, start: int, end: int) -> list[tuple[int, Samples] | None]:
        if self._given + len(self._held) < start:  # the resampler still holds the last of the sound
            return []
        self._take(end)
        had_sound, self._recent = len(self._recent), self._recent[:0]
        return [None] if had_sound else []

    def _bridge(self, end: int, stop: int) -> list[tuple[int, Samples] | None]:
        start, count = self._given, len(self._take(end))
        following = self._held[: max(0, stop - self._given)]
        sides = [
            side for side in (self._recent[:-RINGING_SAMPLES], following[RINGING_SAMPLES:]) if len(side) > 16
        ]
        if not (count and sides):
            return [(start, np.repeat(self._recent[-1:], count, axis=0))] if count else []
        rng, share = (
            np.random.default_rng(self._first + start),
            np.linspace(0, 1, count, dtype=np.float32)[:, None],
        )
        before, after = _imitation(sides[0], count, rng), _imitation(sides[-1], count, rng)
        return [(start, before * np.sqrt(1 - share) + after * np.sqrt(share) + sides[0].mean(axis=0))]


def _imitation(frames: Samples, count: int, rng: "np.random.Generator") -> Samples:
    """Noise with the same spectrum."""
    window = np.hanning(len(frames) + 2)[1:-1, None]
    size = max(len(frames), 1 << (count - 1).bit_length())
    magnitudes = np.abs(np.fft.rfft((frames - frames.mean(axis=0)) * window, size, axis=0))
    noise = np.fft.irfft(magnitudes * np.exp(2j * np.pi * rng.random(magnitudes.shape)), size, axis=0)
    return np.asarray(noise[:count] * np.sqrt(size / (window * window).sum()), np.float32)
