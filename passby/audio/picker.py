"""Which channel is heard: the first that carries a signal, for as long as it does."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from passby.arrays import Bools, Floats, Frames, Samples
from passby.audio.channels import Multichannel, is_valid, repaired, to_valid_float
from passby.audio.levels import is_flat
from passby.errors import PassbyError

log = logging.getLogger(__name__)

WINDOW_S = 0.25
PROBES = 127  # a window's level comes from about this many of its frames
DROWNED_DB = 20.0  # this far under the loudest channel, a channel may hold only hiss or crosstalk
FAINT_DBFS = -85.0  # the level of 16-bit dither
SILENT_DBFS = -200.0
APART_DB = 6.0  # two levels that differ by less are alike
DEAD_AFTER_S = 2.0
GUST_S = 30.0  # a channel that sounds as it always has is kept for this long, however loud another is
HISTORY_WINDOWS = 240


class ChannelPicker:
    """Hears `channel` (from 1) or, by default, the first channel that carries a signal.

    It leaves a channel that lies far under another and has fallen, or has always been the weaker. So wind on
    another microphone changes nothing. After the first window, the block size does not matter.
    """

    def __init__(
        self,
        channels: int,
        channel: int | None = None,
        *,
        rate_hz: float,
        name: str = "input",
        start_s: float = 0.0,
    ) -> None:
        if channel is not None and not 1 <= channel <= channels:
            raise PassbyError(f"{name}: there is no channel {channel}; it has {channels}")
        self.heard = (channel or 1) - 1
        self.automatic = channel is None and channels > 1
        self._name, self._rate_hz, self._start_s = name, rate_hz, start_s
        self._stride = max(1, round(WINDOW_S * rate_hz / PROBES))
        self._window = PROBES * self._stride
        self._probes: list[Frames] = []  # (channels, probes): numpy is slow along a short last axis
        self._count = self._drowned = 0  # frames taken, and windows in a row
        # Of the heard channel while it was not drowned: its level, and how far under the loudest it was.
        self._history: deque[Sequence[float]] = deque(maxlen=HISTORY_WINDOWS)
        self._dead_dbfs = np.full(channels, -np.inf)  # each channel's level when it was found dead

    def pick(self, frames: Frames) -> list[Multichannel]:
        """The block, divided where the channel changes."""
        if not self.automatic:
            return [Multichannel(frames, self.heard)]
        first = self._count
        if (
            not first and len(frames) >= PROBES
        ):  # a channel that is plainly dead is not heard even for a window
            (opening,) = _levels_dbfs(frames[:PROBES].T).tolist()
            if opening[self.heard] < SILENT_DBFS and (column := self._choose(opening)) != self.heard:
                self._change(column, opening[self.heard], at_s=0)
        self._count += len(frames)
        self._probes.append(frames[-first % self._stride :: self._stride].T.copy())
        ends = range(self._window - first % self._window, len(frames) + 1, self._window)
        if not ends:
            return [Multichannel(frames, self.heard)]
        probes = np.concatenate(self._probes, axis=1)
        self._probes = [probes[:, len(ends) * PROBES :]]
        levels = _levels_dbfs(probes[:, : len(ends) * PROBES])
        own, loudest = levels[:, self.heard], levels.max(axis=1)
        if not _is_drowned(own, loudest).any() and loudest.min() > SILENT_DBFS:  # nearly every block
            self._drowned = 0
            self._history += np.column_stack([own, loudest - own])[-HISTORY_WINDOWS:].tolist()
            return [Multichannel(frames, self.heard)]
        blocks, start = [], 0
        for end, window in zip(ends, levels.tolist(), strict=True):
            if (column := self._choose(window)) != self.heard:
                blocks.append(Multichannel(frames[start:end], self.heard))
                start = end
                self._change(column, window[self.heard], at_s=(first + end) / self._rate_hz)
        return [*blocks, Multichannel(frames[start:], self.heard)] if start < len(frames) else blocks

    def survey(self, excerpts: Iterable[Frames]) -> None:
        """Make the first choice from excerpts all along a file, so that a quiet start does not mislead."""
        probes = np.concatenate([frames[:: self._stride].T.copy() for frames in excerpts], axis=1)
        if (count := probes.shape[1]) < 2:
            return
        levels = _levels_dbfs(probes[:, : count // PROBES * PROBES or None])
        # Padding and drop-outs say nothing about a channel that has sound elsewhere.
        sounds = levels > FAINT_DBFS
        telling = sounds[:, sounds.any(axis=0)].all(axis=1)
        levels = levels[telling] if telling.any() else levels
        totals = 10 * np.log10(np.mean(10 ** (levels / 10), axis=0))
        is_weaker = np.median(levels.max(axis=1, keepdims=True) - levels, axis=0) >= APART_DB
        is_dead = is_weaker & _is_drowned(totals, totals.max())
        self._dead_dbfs[is_dead] = totals[is_dead]
        if is_dead[self.heard]:
            self._change(int(is_dead.argmin()), totals[self.heard], at_s=0)

    def _choose(self, levels: list[float]) -> int:
        own, loudest = levels[self.heard], max(levels)
        if not _is_drowned(own, loudest):
            self._drowned = 0
            if loudest > SILENT_DBFS:  # digital silence on every channel tells nothing
                self._history.append((own, loudest - own))
            return self.heard
        self._drowned += 1
        if self._drowned * WINDOW_S < self._patience_s(own):
            return self.heard
        alive = (
            column
            for column, level in enumerate(levels)
            if not _is_drowned(level, loudest) and level > self._dead_dbfs[column] + APART_DB
        )
        return next(alive, self.heard)

    def _patience_s(self, own_dbfs: float) -> float:
        if not self._history:
            return 0.0 if own_dbfs < FAINT_DBFS else DEAD_AFTER_S
        levels, gaps = np.array(self._history).T
        has_fallen = own_dbfs < np.percentile(levels, 10) - APART_DB
        return DEAD_AFTER_S if has_fallen or np.median(gaps) >= APART_DB else GUST_S

    def _change(self, column: int, own_dbfs: float, *, at_s: float) -> None:
        dead, alive = self.heard + 1, column + 1
        if self._history:
            text = "%s: channel %d has lost its signal; using channel %d from %.0f s"
            log.warning(text, self._name, dead, alive, self._start_s + at_s)
        else:
            log.info("%s: channel %d carries no signal; using channel %d", self._name, dead, alive)
        self._dead_dbfs[self.heard], self.heard, self._drowned = own_dbfs, column, 0
        self._history.clear()


def heard_blocks(
    blocks: Iterable[Frames], picker: ChannelPicker, *, name: str, warn: Callable[[str], None]
) -> Iterator[Multichannel]:
    """Blocks with no invalid samples. A source that turns out to be empty or silent is an error at its end."""
    last: Samples | None = None
    has_sound = invalid = False
    for frames in blocks:
        for block in picker.pick(frames) if len(frames) else ():
            if frames.dtype.kind == "f" and not is_valid(block.mono):
                block, invalid = repaired(block, np.float32(0) if last is None else last[0]), True
                warn("has NaN or infinite samples, which were replaced")
            has_sound = has_sound or not is_flat(block.mono, after=last)
            last = block[-1:].mono.copy()
            yield block
    if last is None:
        raise PassbyError(f"{name}: empty: it holds no samples")
    if not has_sound:
        which = "" if picker.automatic or frames.shape[1] == 1 else f"channel {picker.heard + 1} is "
        why = "it holds NaN or infinite samples and no signal" if invalid else "every sample is the same"
        raise PassbyError(f"{name}: {which}silent: {why}")


def _is_drowned(level_dbfs: float | Floats, loudest_dbfs: float | Floats) -> Bools:
    return np.less(
        level_dbfs, loudest_dbfs - DROWNED_DB + (DROWNED_DB - APART_DB) * (level_dbfs < FAINT_DBFS)
    )


def _levels_dbfs(probes: Frames) -> Floats:
    """(windows, channels). Differences leave out a DC offset, even one that drifts."""
    values = to_valid_float(probes)
    steps = np.diff(values.reshape(len(values), -1, min(PROBES, values.shape[1])))
    return np.asarray(10 * np.log10(np.vecdot(steps, steps).T.astype(float) / (2 * steps.shape[2]) + 1e-30))
