"""Cutting a stream into frames, so that a function of whole arrays can run on blocks of any size."""

from collections.abc import Callable

import numpy as np

from passby.arrays import Floats, Frames, Ints, Samples, to_float


def frames_of(values: Floats, size: int, hop: int) -> Floats:
    """A view of the last axis as (..., frames, size), whole frames only."""
    count = max(0, (values.shape[-1] - size) // hop + 1)
    *outer, step = values.strides
    shape = (*values.shape[:-1], count, size)
    strides = (*outer, step * hop, step)
    if values.flags.c_contiguous and values.size:  # `as_strided` takes several times as long
        return np.ndarray(shape, values.dtype, values.data.toreadonly(), 0, strides)
    return np.lib.stride_tricks.as_strided(values, shape, strides, writeable=False)


def mirrored(places: Ints, count: int) -> Ints:
    """Places among `count`, with those outside reflected at the ends."""
    places = places % (2 * count)
    return np.minimum(places, 2 * count - 1 - places)


def neighbourhoods(values: Floats, reach: int) -> Floats:
    """Each of (n,) values with `reach` neighbours on both sides, mirrored at the ends: (n, 2 reach + 1)."""
    return frames_of(values[mirrored(np.arange(-reach, len(values) + reach), len(values))], 2 * reach + 1, 1)


def moving_median(values: Floats, reach: int) -> Floats:
    return np.sort(neighbourhoods(values, reach), axis=1)[:, reach] if reach else values


class FrameStream:
    """Gives one row for each frame, as `compute` would for all the frames at once.

    `compute` maps frames (n, size) to rows (n, ...). A row may depend on `reach` frames on either side,
    so it is held back until those have arrived, or until `flush`.
    """

    def __init__(self, compute: Callable[[Floats], Floats], *, size: int, hop: int, reach: int) -> None:
        self._compute, self.size, self.hop, self.reach = compute, size, hop, reach
        self._held: Samples = np.empty(0, np.float32)
        self._given = 0  # frames at the start of `_held` that are kept as neighbours only

    def needed(self, row: int) -> int:
        """How many samples it takes for `push` to give a row."""
        return (row + self.reach) * self.hop + self.size

    def push(self, samples: Samples) -> Floats | None:
        """The rows that these samples complete, if any."""
        self._held = np.concatenate([self._held, samples])
        return self._rows(self.reach)

    def flush(self, samples: Samples | None = None) -> Floats | None:
        """The remaining rows, after any last samples."""
        if samples is not None:
            self._held = np.concatenate([self._held, samples])
        return self._rows(0)

    def _rows(self, held_back: int) -> Floats | None:
        stop = (len(self._held) - self.size) // self.hop + 1 - held_back
        if stop <= self._given:
            return None
        rows = self._compute(frames_of(self._held, self.size, self.hop))[self._given : stop]
        self._given = min(stop, self.reach)
        self._held = self._held[(stop - self._given) * self.hop :]
        return rows


class Tape:
    """The recent past of a stream, addressed by sample count."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Frames]] = []
        self.end = 0

    @property
    def start(self) -> int:
        return self._blocks[0][0] if self._blocks else self.end

    def append(self, samples: Frames) -> None:
        self._blocks.append((self.end, samples))
        self.end += len(samples)

    def read(self, start: int, end: int) -> Samples:
        """The samples from `start` to `end`, as far as the tape holds them. They may be a view of it."""
        parts = []
        for first, block in reversed(self._blocks):
            if first < end:
                parts.append(to_float(block[max(0, start - first) : end - first]))
            if first <= start:
                break
        return parts[0] if len(parts) == 1 else np.concatenate(parts[::-1] or [np.empty(0, np.float32)])

    def forget_before(self, position: int) -> None:
        while len(self._blocks) > 1 and self._blocks[1][0] <= position:
            del self._blocks[0]
