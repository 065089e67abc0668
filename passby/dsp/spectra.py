"""Short-time spectra, bands, and the broadband normalizer."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from passby.arrays import Floats, Ints
from passby.dsp.framing import frames_of

TINY_POWER = 1e-20  # keeps the logarithm of digital silence finite
GAP_BINS = 2  # half the width of a Hann window's main lobe
BAND_COLUMNS = 16
LINE_RATIO = 2.0  # in the normalizer's first pass, magnitudes this far above their surroundings are lines


@cache
def hann(size: int) -> Floats:
    """Periodic, so that a DC offset stays in the first two bins."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


@cache
def _scaled_hann(size: int) -> Floats:
    return hann(size) * np.float32(size)


def _spectra(frames: Floats) -> NDArray[np.complexfloating[Any, Any]]:
    # With no norm, numpy would transform in float64, at twice the cost. scipy.fft would add 26 MB to a sensor.
    return np.fft.rfft(frames * _scaled_hann(frames.shape[-1]), norm="forward")


def magnitude_spectra(frames: Floats, bins: slice) -> Floats:
    """The chosen bins of the Hann-windowed spectrum of each frame, along the last axis."""
    return np.asarray(np.abs(_spectra(frames)[..., bins]))


def power_spectra(frames: Floats, bins: slice) -> Floats:
    spectra = _spectra(frames)
    parts = spectra.ravel().view(spectra.real.dtype)  # real and imaginary, by turns
    parts *= parts
    power = parts[::2] + parts[1::2]
    power += TINY_POWER
    return power.reshape(spectra.shape)[..., bins]


def normalize(magnitudes: Floats, half_width: int) -> Floats:
    """Divide out the broadband trend of (scans, bins) with a two-pass split window; noise is left near 1."""
    magnitudes = magnitudes + np.float32(TINY_POWER**0.5)
    window = _split_window(magnitudes.shape[1], half_width)
    trend = window(magnitudes)
    return np.asarray(magnitudes / window(np.where(magnitudes > LINE_RATIO * trend, trend, magnitudes)))


class BandMatrix:
    """Multiplies (rows, `bins`) by a square matrix that is 0 beyond `reach` of its diagonal, and skips most of that.

    `weights` gives some columns of the matrix, from how far each of their cells lies from the diagonal.
    """

    def __init__(self, bins: int, reach: int, weights: Callable[[Ints], Floats]) -> None:
        self._inside = slice(reach, reach + bins)
        columns = np.arange(bins + -bins % BAND_COLUMNS).reshape(-1, 1, BAND_COLUMNS)
        rows = columns[:, :, :1] + np.arange(-reach, BAND_COLUMNS + reach)[:, None]
        apart = np.where((rows >= 0) & (rows < bins), np.abs(rows - columns), reach + 1)
        self._parts = np.array(list(map(weights, apart)), np.float32)

    def __call__(self, values: Floats) -> Floats:
        (count, bins), (parts, size, width) = values.shape, self._parts.shape
        padded = np.zeros((count, (parts - 1) * width + size), np.float32)
        padded[:, self._inside] = values
        product = np.empty((count, parts, width), np.float32)
        np.matmul(frames_of(padded, size, width).swapaxes(0, 1), self._parts, out=product.swapaxes(0, 1))
        return product.reshape(count, parts * width)[:, :bins].copy()


def window_mean(apart: Ints, half_width: int, gap: int = -1) -> Floats:
    """Weights that average each bin's neighbours, from `gap` + 1 to `half_width` bins away, where there are any."""
    is_near = (gap < apart) & (apart <= half_width)
    return np.asarray(is_near / np.maximum(is_near.sum(axis=0), 1))


def detail(bins: int, narrow: int, wide: int) -> BandMatrix:
    """Gives the mean within `narrow` bins of each, less that within `wide` bins."""
    return BandMatrix(bins, wide, lambda apart: window_mean(apart, narrow) - window_mean(apart, wide))


@cache
def _split_window(bins: int, half_width: int) -> BandMatrix:
    return BandMatrix(bins, half_width, lambda apart: window_mean(apart, half_width, GAP_BINS))


def band_points(low: float, high: float, count: int) -> Floats:
    """`count` points from `low` to `high`, spaced evenly at first and then by ratio, as the mel scale is."""
    knee = high / 14
    return np.asarray(np.geomspace(low + knee, high + knee, count) - knee)


def band_starts(low_bin: float, high_bin: float, count: int) -> Ints:
    """The first bins of up to `count` adjoining bands, for `reduceat`."""
    return np.unique(np.round(band_points(low_bin, high_bin, count + 1)[:-1]).astype(np.intp))


def triangles(low_bin: float, high_bin: float, count: int, bins: int) -> Floats:
    """Weights (bins, count) that average a spectrum in overlapping bands, each at least a bin wide."""
    points = band_points(low_bin, high_bin, count + 2)
    centres, offsets = points[1:-1], np.arange(bins)[:, None] - points[1:-1]
    widths = np.maximum(np.where(offsets < 0, centres - points[:-2], points[2:] - centres), 1)
    weights = np.maximum(1 - np.abs(offsets) / widths, 0)
    weights[:2] = 0  # where a spectrum holds any DC offset
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-6), np.float32)
