"""Sound levels: A-weighted, with the Fast time weighting, at the input's own rate.

They are in dB SPL given `full_scale_db_spl`; without it, a 1 kHz sine that fills the range is 0 dB.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from passby.arrays import Floats, Samples
from passby.dsp.weighting import WeightedEnergy

FAST_S = 0.125
SETTLE_S = 0.5  # by then the weightings have forgotten what came before
NOISE_STEP_S = 0.1
BATCH_S, CHUNK_SAMPLES = 2.0, 2**18  # less would be mostly overhead; more would not fit in the CPU's cache
CHUNK_S = 60.0  # float64 can hold the decay over this long
FULL_SCALE = 0.99
SILENT_POWER = 1e-20


class Loudness(NamedTuple):
    peak_db: float  # LAFmax
    exposure_db: float  # LAE
    clipped: bool  # so the true levels are higher


class NoiseLevels(NamedTuple):
    start_s: float
    duration_s: float
    laf_db: Floats  # about every 0.1 s: their tenth percentile is LA90, and their mean power is LAeq


def measure_loudness(
    samples: Samples, rate_hz: float, full_scale_db_spl: float | None = None, *, first: int = 0
) -> Loudness | None:
    """Of the samples from `first` on; those before it let the meter settle. None for digital silence."""
    meter = _FastMeter(rate_hz)
    settling, skipped = divmod(first, meter.tick)
    power, fast = (each[settling:] for each in meter.push(samples[skipped:]))
    if not len(power) or power.max() < SILENT_POWER:
        return None
    levels_db = _decibels(np.array([fast.max(), power.sum() * meter.tick_s]), full_scale_db_spl)
    return Loudness(float(levels_db[0]), float(levels_db[1]), _has_flat_top(samples[first:]))


class NoiseMeter:
    """The running level of a stream. It takes mono blocks of any size, and times count from `start_s`."""

    def __init__(
        self, rate_hz: float, full_scale_db_spl: float | None = None, *, start_s: float = 0.0
    ) -> None:
        self._meter, self._full_scale_db_spl, self._start_s = _FastMeter(rate_hz), full_scale_db_spl, start_s
        self._batch = round(BATCH_S * rate_hz)
        self._waiting: list[Samples] = []
        self._waiting_count = self._taken = 0
        self._fast: list[Floats] = []

    def push(self, samples: Samples) -> None:
        self._waiting_count += len(samples)
        is_due = self._waiting_count >= self._batch
        self._waiting.append(samples if is_due else samples.copy())  # the caller may reuse its memory
        if is_due:
            self._catch_up()

    def take(self, *, to_end: bool = False) -> NoiseLevels | None:
        """The levels since the last call. Only with `to_end` may the last step be a short one."""
        self._catch_up()
        tick_s, fast = self._meter.tick_s, np.concatenate(self._fast)
        step = max(1, round(NOISE_STEP_S / tick_s))
        count = len(fast) if to_end else len(fast) // step * step
        self._fast, first, self._taken = [fast[count:]], self._taken, self._taken + count
        if not count:
            return None
        starts = np.arange(0, count, step)
        means = np.add.reduceat(fast[:count], starts) / np.minimum(count - starts, step)
        return NoiseLevels(
            self._start_s + first * tick_s, count * tick_s, _decibels(means, self._full_scale_db_spl)
        )

    def _catch_up(self) -> None:
        samples = np.concatenate(self._waiting or [np.empty(0, np.float32)])
        self._fast.append(self._meter.push(samples)[1])
        self._waiting_count = len(samples) % self._meter.tick
        self._waiting = [samples[len(samples) - self._waiting_count :].copy()]


class _FastMeter:
    def __init__(self, rate_hz: float) -> None:
        self._energy, self._fast = WeightedEnergy(rate_hz), 0.0
        self.tick, self.tick_s = self._energy.tick, self._energy.tick / rate_hz

    def push(self, samples: Samples) -> tuple[Floats, Floats]:
        """For each whole tick, its weighted mean square, and that with the time weighting."""
        power, fast = np.empty((2, len(samples) // self.tick))
        decays = _fast_decays(self.tick_s)[: max(CHUNK_SAMPLES // self.tick, 1)]
        for first in range(0, len(power), len(decays)):
            last = min(first + len(decays), len(power))
            part, left = slice(first, last), decays[: last - first]
            power[part] = self._energy.push(samples[first * self.tick : last * self.tick]) / self.tick
            # Energy is taken to arrive evenly through its tick.
            fast[part] = (self._fast + (1 - decays[0]) * np.cumsum(power[part] / left)) * left
            self._fast = fast[last - 1]
        return power, fast


@lru_cache(maxsize=4)
def _fast_decays(tick_s: float) -> Floats:
    """What is left of a level after each tick of a chunk."""
    return np.exp(-np.arange(tick_s, CHUNK_S, tick_s) / FAST_S)


def _decibels(power: Floats, full_scale_db_spl: float | None) -> Floats:
    return np.asarray(10 * np.log10(2 * np.maximum(power, SILENT_POWER)) + (full_scale_db_spl or 0))


def _has_flat_top(samples: Samples) -> bool:
    """At full scale. Float audio may pass 1.0 unharmed."""
    if samples.min() > -FULL_SCALE and samples.max() < FULL_SCALE:
        return False
    return bool(((samples[1:] == samples[:-1]) & (np.abs(samples[1:]) >= FULL_SCALE)).any())
