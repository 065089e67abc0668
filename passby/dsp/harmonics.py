"""Harmonic sets: the engine's lines in a normalized spectrum, and the features that describe them."""

import math
from functools import cached_property

import numpy as np

from passby.arrays import Floats
from passby.dsp.framing import moving_median
from passby.dsp.spectra import band_starts, magnitude_spectra, normalize
from passby.profile import HarmonicFamily, ScanSettings

CANDIDATE_STEP = 0.004  # relative; the twelfth harmonic of 20 Hz then moves by one bin
SECOND_SET_HARMONICS = 6
SECOND_SET_BANDS = 8
LINE_HALF_WIDTH_BINS = 1.6


class Comb:
    """Scores candidate fundamentals by the strength of the spectrum at their harmonics, between bins too."""

    def __init__(self, low_bin: float, high_bin: float, harmonics: range, band: slice) -> None:
        count = math.ceil(math.log(high_bin / low_bin) / CANDIDATE_STEP) + 1
        self.fundamentals = np.geomspace(low_bin, high_bin, count)  # in bins
        last = band.stop - band.start - 1
        places = np.outer(self.fundamentals, harmonics) - band.start
        below = np.clip(places.astype(np.intp), 0, last - 1)
        weights = np.hstack([below + 1 - places, places - below]) * np.tile(
            (places >= 0) & (places < last), 2
        )
        # Sets with more harmonics in the band also collect more noise.
        weights /= np.sqrt(np.maximum(weights.sum(axis=1, keepdims=True), 1))
        self._bins, self._weights = np.hstack([below, below + 1]), weights[:, None, :].astype(np.float32)

    def saliences(self, strengths: Floats) -> Floats:
        """(scans, bins of the band) to (scans, candidates)."""
        teeth = np.ascontiguousarray(strengths.T).take(self._bins, axis=0)  # (candidates, teeth, scans)
        return np.asarray((self._weights @ teeth)[:, 0].T)


class HarmonicAnalyser:
    """What stays the same from scan to scan."""

    def __init__(self, settings: ScanSettings, rate_hz: float, size: int) -> None:
        self.settings = settings
        self.bin_hz = rate_hz / size
        low_bin, high_bin = settings.band_hz[0] / self.bin_hz, settings.harmonics_below_hz / self.bin_hz
        self.band = slice(max(2, round(low_bin)), round(high_bin) + 1)
        self.numbers = range(2, settings.last_harmonic + 1)
        self.lowest_bin, highest_bin = (hz / self.bin_hz for hz in settings.fundamental_hz)
        self.comb = Comb(self.lowest_bin, highest_bin, self.numbers, self.band)
        self.residual_starts = band_starts(self.band.start, high_bin, SECOND_SET_BANDS) - self.band.start

    @cached_property
    def second_comb(self) -> Comb:
        """Track slap follows the ground speed, so its fundamental ranges wider than the engine's."""
        return Comb(self.lowest_bin, self.band.stop / 3, range(1, SECOND_SET_HARMONICS + 1), self.band)


class Harmonics:
    """The predominant harmonic set in each of some consecutive scans, shaped (scans, samples)."""

    def __init__(self, analyser: HarmonicAnalyser, scans: Floats) -> None:
        self._analyser = analyser
        self.magnitudes = magnitude_spectra(scans, analyser.band)
        self.normalized = normalize(self.magnitudes, analyser.settings.normalizer_bins)
        # In logs, many weak lines outvote one strong one.
        strengths = np.log(np.maximum(self.normalized, 1))
        self._strengths = strengths - strengths.mean(axis=1, keepdims=True)
        self._saliences = analyser.comb.saliences(self._strengths)
        found = analyser.comb.fundamentals[self._saliences.argmax(axis=1)]
        self._fundamentals = moving_median(found, analyser.settings.median_scans // 2)[:, None]

    @property
    def fundamental_hz(self) -> Floats:
        return np.asarray(self._fundamentals[:, 0] * self._analyser.bin_hz)

    def family(self, name: HarmonicFamily) -> list[Floats]:
        """Blocks of feature columns, each (scans, k)."""
        match name:
            case "harmonics":  # the paper's: the largest is 1
                heights = self._heights()
                return [heights / np.maximum(heights.max(axis=1, keepdims=True), 1e-6)]
            case "lines":  # how far each harmonic stands out, in logs
                return [np.log(np.maximum(self._heights(), 1))]
            case "pitch":
                return [np.log(self.fundamental_hz)[:, None], self._saliences.max(axis=1, keepdims=True)]
            case "second-set":
                return self._second_set()

    def _heights(self) -> Floats:
        """The normalized magnitude at each harmonic; 0 for those outside the band."""
        scans, bins = self.normalized.shape
        places = self._fundamentals * np.array(self._analyser.numbers) - self._analyser.band.start
        rows, below = np.arange(scans)[:, None], np.clip(places.astype(np.intp), 0, bins - 2)
        heights = np.maximum(self.normalized[rows, below], self.normalized[rows, below + 1])
        return np.asarray(heights * ((places >= 0) & (places <= bins - 1)))

    def _second_set(self) -> list[Floats]:
        """The lines that the first set leaves unexplained: the strongest in each band, and their best comb."""
        analyser = self._analyser
        numbers = np.arange(analyser.band.start, analyser.band.stop) / self._fundamentals
        is_explained = np.abs(numbers - np.round(numbers)) * self._fundamentals < LINE_HALF_WIDTH_BINS
        residual = np.where(is_explained, 0, self._strengths)
        strongest = np.maximum.reduceat(residual, analyser.residual_starts, axis=1)
        salience = analyser.second_comb.saliences(residual).max(axis=1, keepdims=True)
        return [np.log(np.maximum(strongest, 0) + 0.3), salience]
