"""From frames of any channel count and sample type to mono samples."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passby.arrays import Samples
from passby.errors import PassbyError

log = logging.getLogger(__name__)

Frames = NDArray[Any]  # (frames, channels): integers that fill their type, or floats of full scale 1.0

DEAD_BELOW_DB = 20.0  # this far under the loudest channel, a channel holds only dither, hiss or crosstalk
FAINT_DBFS, FAINT_BELOW_DB = -85.0, 6.0  # at the level of 16-bit dither, this far under is enough
PROBE_STRIDE = 101  # levels come from every 101st frame; a prime, so that mains hum does not hide in it
MIN_PROBES = 16
MAX_SAMPLE = 2.0**32  # float files may hold raw counts; anything larger is damage


class ChannelPicker:
    """Takes `channel` (from 1) of each block or, by default, the first channel that carries a signal.

    The choice changes only when everything heard so far shows the present channel to be dead, so a stream
    may begin with silence. `name` is the source's name in messages.
    """

    def __init__(self, channels: int, channel: int | None = None, *, name: str = "input") -> None:
        if channel is not None and not 1 <= channel <= channels:
            raise PassbyError(f"{name}: there is no channel {channel}; it has {channels}")
        self.channel = channel or 1
        self.automatic = channel is None and channels > 1
        self._name = name
        self._energy = np.zeros(channels)
        self._last_probe = np.zeros((0, channels))
        self._frames = 0

    def pick(self, frames: Frames) -> Samples:
        """Mono samples of full scale 1.0 from (frames, channels). NaN is kept; memory may be shared."""
        if self.automatic:
            self.listen(frames)
        column = frames[:, self.channel - 1]
        if column.dtype.kind == "f":
            with np.errstate(over="ignore", invalid="ignore"):
                return np.ascontiguousarray(column, dtype=np.float32)
        samples: Samples = column.astype(np.float32)
        samples *= np.float32(1 / _scale(column))
        return samples - np.float32(1) if column.dtype.kind == "u" else samples

    def listen(self, frames: Frames) -> None:
        """Let frames count towards the choice without taking them."""
        with np.errstate(invalid="ignore"):
            probes = np.concatenate([self._last_probe, frames[-self._frames % PROBE_STRIDE :: PROBE_STRIDE]])
        probes[~(np.abs(probes) <= MAX_SAMPLE)] = 0
        steps = np.diff(probes, axis=0)  # differences leave out a DC offset, even one that drifts
        self._energy += np.einsum("ij,ij->j", steps, steps)
        self._last_probe = probes[-1:]
        self._frames += len(frames)
        is_faint = (
            self._energy < 2 * self._frames / PROBE_STRIDE * 10 ** (FAINT_DBFS / 10) * _scale(frames) ** 2
        )
        alive = self._energy >= self._energy.max() * 10 ** (
            -np.where(is_faint, FAINT_BELOW_DB, DEAD_BELOW_DB) / 10
        )
        if self._frames >= MIN_PROBES * PROBE_STRIDE and not alive[self.channel - 1]:
            dead, self.channel = self.channel, int(alive.argmax()) + 1
            log.info("%s: channel %d carries no signal; using channel %d", self._name, dead, self.channel)


def mono_blocks(
    blocks: Iterable[Frames], picker: ChannelPicker, *, name: str, warn: Callable[[str], None]
) -> Iterator[Samples]:
    """Finite mono blocks. A source that turns out to be empty or silent is an error at its end."""
    first: np.float32 | None = None
    last = np.float32(0)
    heard = invalid = False
    for frames in blocks:
        if not len(frames):
            continue
        samples = picker.pick(frames)
        if frames.dtype.kind == "f" and (repaired := _repair(samples, last)) is not samples:
            samples, invalid = repaired, True
            warn("has NaN or infinite samples, which were replaced")
        first, last = samples[0] if first is None else first, samples[-1]
        heard = heard or bool((samples != first).any())
        yield samples
    if first is None:
        raise PassbyError(f"{name}: empty: it holds no samples")
    if not heard:
        which = "" if picker.automatic or frames.shape[1] == 1 else f"channel {picker.channel} is "
        why = "it holds NaN or infinite samples and no signal" if invalid else "every sample is the same"
        raise PassbyError(f"{name}: {which}silent: {why}")


def _scale(frames: Frames) -> float:
    return 1.0 if frames.dtype.kind == "f" else 2.0 ** (8 * frames.itemsize - 1)


def _repair(samples: Samples, before: np.float32) -> Samples:
    """Hold the last good value over invalid ones: zeros would be a click where there is a DC offset."""
    with np.errstate(over="ignore", invalid="ignore"):
        if samples @ samples <= MAX_SAMPLE**2:  # one fast pass clears nearly every block
            return samples
        good = np.abs(samples) <= MAX_SAMPLE
    if good.all():
        return samples
    held: Samples = np.append(before, samples[good])[np.cumsum(good)]
    return held
