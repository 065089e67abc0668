"""Digital silence: a drop-out, a muted microphone, or padding. It is no quiet sound, but none at all."""

from typing import NamedTuple

import numpy as np

from passby.arrays import Samples

LEAST_SILENCE_S = 0.25


class Sound(NamedTuple):
    start: int  # a sample count
    samples: Samples


class SilenceCutter:
    """Cuts out every run of repeated samples that lasts `LEAST_SILENCE_S`, wherever the blocks divide it."""

    def __init__(self, rate_hz: float) -> None:
        self._least = round(LEAST_SILENCE_S * rate_hz)
        self._last = np.float32(np.nan)
        self._repeats = 0  # of the last sample: held back until it is known whether they are a silence
        self.count = 0

    def push(self, samples: Samples) -> list[Sound | None]:
        """The sound in a block, with None where a silence begins."""
        parts: list[Sound | None] = []
        at = 0
        for start, stop in self._runs(samples) if len(samples) else ():
            if start > at:
                parts.append(self._after_repeats(self.count + at, samples[at:start]))
                self._last = samples[start - 1]
            if self._repeats < self._least <= self._repeats + stop - start:
                parts.append(None)
            self._repeats, at = self._repeats + stop - start, stop
        self.count += len(samples)
        return parts

    def flush(self) -> Sound:
        return self._after_repeats(self.count, np.empty(0, np.float32))

    def _after_repeats(self, start: int, samples: Samples) -> Sound:
        held, self._repeats = self._repeats, 0
        if not 0 < held < self._least:
            return Sound(start, samples)
        return Sound(start - held, np.concatenate([np.full(held, self._last, np.float32), samples]))

    def _runs(self, samples: Samples) -> list[tuple[int, int]]:
        """The runs of repeats that are long, and those at both ends even if they are empty."""
        count, least = len(samples), self._least
        probes = samples[:: least // 4]
        same = probes[1:] == probes[:-1]
        if count > 2 * least and not (same[2:] & same[1:-1] & same[:-2]).any():  # none is long
            head = int(np.argmax(samples[:least] != self._last))
            tail = int(np.argmax(samples[-2 : -least - 2 : -1] != samples[-1]))
            return [(0, head), (count - tail, count)]
        changes = np.flatnonzero(samples != np.append(self._last, samples[:-1]))
        starts, stops = np.append(0, changes + 1), np.append(changes, count)
        kept = stops - starts >= least
        kept[[0, -1]] = True
        return list(zip(starts[kept].tolist(), stops[kept].tolist(), strict=True))
