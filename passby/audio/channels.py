"""Blocks of audio with all their channels, and the one channel that is heard."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from passby.arrays import Frames, Samples, to_float

MAX_SAMPLE = 2.0**32  # float files may hold raw counts; anything larger is damage


@dataclass(frozen=True, eq=False)
class Multichannel:
    """A block as it was recorded. Each view is converted when it is first asked for, and may share memory."""

    raw: Frames  # (frames, channels)
    heard: int = 0  # the column of the channel that is heard

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, frames: slice) -> "Multichannel":
        return Multichannel(self.raw[frames], self.heard)

    @cached_property
    def mono(self) -> Samples:
        """The channel that is heard: (frames,) of full scale 1.0."""
        return to_float(self.raw[:, self.heard])

    @property
    def frames(self) -> Samples:
        """Every channel: (frames, channels) of full scale 1.0."""
        return np.column_stack([to_float(self.channel(column)) for column in range(self.raw.shape[1])])

    def channel(self, column: int) -> Frames:
        """Integers are left as they are. In floats that are not heard, an invalid sample is 0."""
        if self.raw.dtype.kind != "f":
            return self.raw[:, column]
        return self.mono if column == self.heard else to_valid_float(self.raw[:, column])

    def kept_channel(self) -> Frames:
        """The one that is heard, safe from whatever its source does with the block's memory later."""
        values = self.channel(self.heard)
        return values.copy() if np.may_share_memory(values, self.raw) else values


def to_valid_float(values: Frames) -> Samples:
    """As `to_float`, with 0 for each invalid sample."""
    samples = to_float(values)
    return samples if values.dtype.kind != "f" or is_valid(samples) else np.where(valid(samples), samples, 0)


def valid(samples: Samples) -> NDArray[np.bool_]:
    """Which samples are neither NaN nor absurdly large."""
    with np.errstate(invalid="ignore"):
        return np.abs(samples) <= MAX_SAMPLE


def is_valid(samples: Samples) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        # One fast pass clears nearly every block.
        return bool(np.vdot(samples, samples) <= MAX_SAMPLE**2 or valid(samples).all())


def repaired(block: Multichannel, before: np.float32) -> Multichannel:
    """With the last good value held over invalid ones: zeros would be a click where there is a DC offset."""
    good, frames = valid(block.mono), block.frames
    frames[:, block.heard] = np.append(before, block.mono[good])[np.cumsum(good)]
    return Multichannel(frames, block.heard)
