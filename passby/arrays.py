"""Names for the array types that cross module borders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # audio, (frames,) or (frames, channels), of full scale 1.0
Frames = NDArray[Any]  # audio as it was recorded: integers that fill their type, or floats of full scale 1.0
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def to_float(values: Frames) -> Samples:
    """Contiguous float32 of full scale 1.0. NaN is kept."""
    if values.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.ascontiguousarray(values, dtype=np.float32)
    samples: Samples = values.astype(np.float32, order="C")
    samples *= np.float32(2.0 ** (1 - 8 * values.itemsize))
    return samples - np.float32(1) if values.dtype.kind == "u" else samples


class Clip(NamedTuple):
    """A piece of a stream's audio."""

    samples: Samples
    rate_hz: float
    start_s: float  # of its first sample, in the stream

    def loudest_channel(self) -> Samples:
        """As mono. A dead channel is never the loudest."""
        channels = np.column_stack([self.samples])
        return np.asarray(channels[:, channels.std(axis=0).argmax()])


@dataclass(frozen=True)
class Scans:
    level_db: Floats  # (n,)
    features: Floats  # (n, features)

    def __len__(self) -> int:
        return len(self.level_db)

    def __getitem__(self, scans: slice | Ints | Bools) -> "Scans":
        return Scans(self.level_db[scans], self.features[scans])

    @classmethod
    def join(cls, parts: Sequence["Scans"]) -> "Scans":
        return cls(np.concatenate([p.level_db for p in parts]), np.concatenate([p.features for p in parts]))


class PassScans(NamedTuple):
    """The n scans of a pass and of its approach."""

    scans: Scans
    is_own: Bools  # (n,) whether each counts for the final verdict
    look_from: Ints  # (n,) the first scan of the early look that ends with each; -1 if none does
    likeness: float | Floats = math.inf  # that it sounds like a vehicle

    @classmethod
    def whole(cls, scans: Scans) -> "PassScans":
        """For audio that is judged as it is."""
        return cls(scans, np.ones(len(scans), bool), np.full(len(scans), -1))
