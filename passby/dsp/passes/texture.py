"""What a sound is made of near its peak, which tells a vehicle from other sounds.

A sound has few ticks, so those of several are laid end to end and analysed together.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from passby.arrays import Floats, Ints
from passby.dsp.passes.cues import BINS, CORE_DB, FINE, MAX_CORE_TICKS, THIRDS, bends, group_means, reach
from passby.dsp.passes.ticks import BANDS, CRACKLE_STEPS, Ticks
from passby.dsp.spectra import detail

LEAST_CORE_TICKS = 6  # on each side
PITCH_BINS = 150
MOST_LOST = 8  # ticks, in the slow flicker's sums and differences
BATCH_CORES = 12  # the weights of their means grow with the square of this

_SHAPE = group_means(BANDS, [0, 1, 2, 4, 6, 8, 10, 11, 12]) - np.float32(1 / BANDS)
_CENTRING = np.eye(BANDS, dtype=np.float32) - np.float32(1 / BANDS)
_BIN_THIRDS = group_means(BINS, [6, 40, 110, 222])
_FLUTTER_WAVES = np.fft.rfft(np.eye(CRACKLE_STEPS, dtype=np.float32), norm="ortho").view(np.float32)
_FLUTTER = group_means(CRACKLE_STEPS // 2 + 1, [1, 3, 6, 9]).repeat(2, axis=0)  # real and imaginary parts
_FORMANTS = detail(BINS, 3, 16)
_PHASES = np.outer(np.arange(PITCH_BINS), 2 * np.pi / np.geomspace(5, 48, 40))  # of pitches from 80 to 750 Hz
_PITCH_WAVES = np.asarray(np.cos(_PHASES) * 2 / PITCH_BINS, np.float32)


def core(ticks: Ticks, level_db: Floats, peak: int) -> Ticks:
    """The ticks near a sound's peak."""
    before, after = (
        min(max(reach(level_db[peak] - side, CORE_DB), LEAST_CORE_TICKS), MAX_CORE_TICKS)
        for side in (level_db[peak::-1], level_db[peak:])
    )
    return ticks[max(0, peak - before) : peak + after]


def texture_cues(cores: Sequence[Ticks]) -> list[Floats]:
    """A row for each."""
    batches = (_Cores(cores[at : at + BATCH_CORES]) for at in range(0, len(cores), BATCH_CORES))
    return [
        row
        for each in batches
        for row in np.concatenate(
            [each.mean(each.ticks.bands_db) @ _SHAPE / 10, *_flicker(each), *_crackle(each), *_tones(each)],
            axis=1,
        )
    ]


class _Cores:
    def __init__(self, cores: Sequence[Ticks]) -> None:
        self.ticks, self.counts = Ticks.join(cores), np.array(list(map(len, cores)))
        self.starts = self.counts.cumsum() - self.counts
        self.owners = np.arange(len(cores)).repeat(self.counts)
        self._places = np.arange(len(self.owners)) - self.starts[:, None]

    def within(self, starts: Ints | int, stops: Ints) -> Floats:
        """(..., cores, ticks): 1 for a part of each core's ticks."""
        is_within = (self._places >= np.asarray(starts)[..., None]) & (self._places < stops[..., None])
        return np.asarray(is_within, np.float32)

    @cached_property
    def _shares(self) -> Floats:
        counts = np.maximum(self.counts - np.arange(MOST_LOST + 1)[:, None], 1)
        return np.asarray(self.within(0, counts) / counts[..., None].astype(np.float32))

    def mean(self, values: Floats) -> Floats:
        """Over each core. Differences are a few fewer than the ticks, and those that span two cores are left out."""
        return np.asarray(self._shares[len(self.owners) - len(values), :, : len(values)] @ values)


def _flicker(cores: _Cores) -> list[Floats]:
    """A vehicle is a steady source of noise: its bands vary no more than chance and distance make them."""
    thirds, counts, half = cores.ticks.bands_db @ THIRDS, cores.counts, cores.counts // 2
    fast = np.abs(bends(thirds))
    fast *= cores.within(0, counts - 2).sum(axis=0)[:-2, None]
    fast_mean = slow_mean = cores.mean(fast)
    if len(sums := thirds[2:] + thirds[1:-1] + thirds[:-2]) > 6:
        slow_mean = np.where(counts[:, None] > MOST_LOST, cores.mean(np.abs(bends(sums, 3))) / 3, fast_mean)
    colour = cores.ticks.bands_db @ _CENTRING
    colour -= cores.mean(colour)[cores.owners]
    # The colour sums to 0, so its first half tells how far the second lies from that.
    change = cores.within(0, half) @ colour @ THIRDS[:, ::2] * (counts / (half * (half - counts)))[:, None]
    outliers = np.maximum.reduceat(fast[:, 1:], cores.starts).mean(axis=1)
    swings = np.sqrt(cores.mean(colour * colour)[:, 2:]).mean(axis=1)
    return [np.log(np.column_stack([fast_mean, slow_mean, outliers, swings]) + 0.1), np.arcsinh(change)]


def _crackle(cores: _Cores) -> list[Floats]:
    """Drops and sparks within a tick, and the regular beat of a rotor or a small engine."""
    crackle = cores.ticks.crackle
    highest = crackle.max(axis=1)
    ranks = cores.starts[:, None] + cores.counts[:, None] * np.array([1, 5, 9]) // 10
    clicks = highest[np.lexsort((highest, cores.owners))[ranks]]
    flutter = cores.mean(np.square(crackle @ _FLUTTER_WAVES)) @ _FLUTTER
    beats = [
        _beat(crackle[start : start + count]) for start, count in zip(cores.starts, cores.counts, strict=True)
    ]
    return [np.log(np.column_stack([clicks, flutter, beats]) + 0.1)]


def _beat(crackle: Floats) -> float:
    count = len(crackle)
    power = np.abs(np.fft.rfft(crackle.ravel(), norm="ortho")[count : 6 * count]) ** 2  # 16 to 94 Hz
    power = power[2:] + power[1:-1] + power[:-2] + 1e-9
    return float(power.max() * len(power) / power.sum() / math.log(len(power)))


def _tones(cores: _Cores) -> list[Floats]:
    """Lines that last through the sound or only a moment, formants that stay or wander, and a voice's pitch."""
    fine, wide, counts = (
        FINE(cores.ticks.spectra_db),
        _FORMANTS(cores.ticks.spectra_db),
        cores.counts[:, None],
    )
    squares = cores.mean((fine * fine) @ _BIN_THIRDS)
    steady = (cores.mean(fine) ** 2 @ _BIN_THIRDS * counts - squares) / (counts - 1)
    brief = cores.mean((fine[1:] * fine[:-1]) @ _BIN_THIRDS) - steady
    formants = cores.mean(wide)
    wide -= formants[cores.owners]
    wandering = 2 * cores.mean((wide[1:] * wide[:-1]) @ _BIN_THIRDS)
    edges = np.arange(4)[:, None] * cores.counts // 3
    turning = np.square(cores.within(edges[:-1], edges[1:]) @ wide).sum(axis=0) @ _BIN_THIRDS / (7 * counts)
    pitch = cores.mean(np.abs(_PITCH_WAVES.T @ fine[:, :PITCH_BINS].T).max(axis=0))
    return [
        np.arcsinh(np.concatenate([steady, brief, wandering], axis=1)),
        np.log(np.column_stack([(formants * formants) @ _BIN_THIRDS, turning, pitch]) + 0.1),
    ]
