"""Ticks: the short spectra, end to end, in which passes are found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from passby.arrays import Floats, Samples
from passby.dsp.framing import frames_of
from passby.dsp.spectra import TINY_POWER, power_spectra, triangles

TO_DB = np.float32(10 / math.log(10))
DYNAMIC_RANGE = 1e-7  # deeper holes in a spectrum are a codec's work
BANDS = 12
CRACKLE_STEPS = 16  # in a tick


@dataclass(frozen=True)
class TickLayout:
    tick_s: float
    band_hz: tuple[float, float]
    level_hz: tuple[float, float]  # the part of the band in which the level is followed
    approach_db: float  # a pass that has risen this far is loud enough for an early look
    hears_tyres: bool


# Tyres make a hiss that peaks sharply at the CPA. From afar, only the engine's low lines arrive.
WIDEBAND = TickLayout(0.064, (50, 3600), (350, 2500), approach_db=10, hears_tyres=True)
LOW_BAND = TickLayout(0.5, (25, 400), (45, 400), approach_db=3, hears_tyres=False)


@dataclass(frozen=True)
class Ticks:
    """Consecutive ticks. Levels are in dB, with an arbitrary zero."""

    level_db: Floats  # (n,)
    bands_db: Floats  # (n, BANDS)
    spectra_db: Floats  # (n, bins)
    crackle: Floats  # (n, CRACKLE_STEPS) the hiss within each tick, less its mean

    def __len__(self) -> int:
        return len(self.level_db)

    def __getitem__(self, ticks: slice) -> "Ticks":
        return Ticks(self.level_db[ticks], self.bands_db[ticks], self.spectra_db[ticks], self.crackle[ticks])

    @staticmethod
    def join(parts: Sequence["Ticks"]) -> "Ticks":
        return Ticks(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class TickAnalyser:
    def __init__(self, layout: TickLayout, rate_hz: float) -> None:
        self.layout = layout
        self.size = round(layout.tick_s * rate_hz)
        self.tick_s = self.size / rate_hz
        low, high = (min(hz, 0.45 * rate_hz) * layout.tick_s for hz in layout.band_hz)
        self._bins = slice(0, math.floor(high) + 1)
        self._bands = triangles(low, high, BANDS, self._bins.stop)
        level_low, level_high = (min(hz * layout.tick_s, high) for hz in layout.level_hz)
        self._level_bands = triangles(level_low, level_high, 8, self._bins.stop)
        self._level_weights = self._level_bands.mean(axis=1)
        self._floor_weights = np.float32(DYNAMIC_RANGE / (self._bins.stop - 2)) * (
            np.arange(self._bins.stop) >= 2
        )

    def analyse(self, samples: Samples) -> Ticks:
        """The whole ticks in some audio."""
        frames = frames_of(samples, self.size, self.size)
        power = power_spectra(frames, self._bins)
        power += (power @ self._floor_weights)[:, None]
        spectra_db = np.log(power)
        spectra_db *= TO_DB
        if self.layout.hears_tyres:
            # A mean of logarithms follows noise, and ignores sirens, birds and voices.
            level_db = spectra_db @ self._level_weights
        else:
            level_db = TO_DB * np.log(power @ self._level_bands).mean(axis=1)
        step = self.size // CRACKLE_STEPS
        changes = np.empty(frames.size, np.float32)  # all at once: short runs take three times as long
        np.subtract(samples[: frames.size][1:], samples[: frames.size][:-1], out=changes[:-1])
        steps = frames_of(changes.reshape(frames.shape), step, step)[:, :CRACKLE_STEPS, :-1]
        energies = np.einsum("tsn,tsn->ts", steps, steps) + np.float32(TINY_POWER)
        crackle = TO_DB * np.log(energies)
        crackle -= crackle.mean(axis=1, keepdims=True)
        return Ticks(level_db, spectra_db @ self._bands, spectra_db, crackle)


@cache
def tick_analyser(rate_hz: float) -> TickAnalyser:
    """The widest layout that the rate allows."""
    return TickAnalyser(WIDEBAND if 0.45 * rate_hz >= WIDEBAND.band_hz[1] else LOW_BAND, rate_hz)
