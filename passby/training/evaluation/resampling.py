"""Intervals and tests that resample whole groups, since the passes of one group are not independent."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy import stats

from passby.arrays import Bools, Floats, Ints
from passby.training.metrics import Ranking

DRAWS = 500
CONFIDENCE = 0.95
_TAILS = ((1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)


class Estimate(msgspec.Struct, frozen=True):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: Floats) -> "Estimate":
        low, high = np.quantile(draws, _TAILS)
        return cls(float(value), float(min(low, value)), float(max(high, value)))


class Bootstrap:
    """Draws of groups with replacement. Equal arguments give equal draws, so methods compare in pairs."""

    def __init__(self, target_groups: Ints, clutter_groups: Ints) -> None:
        names, self._group_of = np.unique(
            np.concatenate([target_groups, clutter_groups]), return_inverse=True
        )
        self.n_groups = len(names)
        counts = _draw_counts(self.n_groups)
        sides = np.split(self._group_of, [len(target_groups)])
        has_both = np.all([counts[:, np.unique(side)].any(axis=1) for side in sides], axis=0)
        self._counts = counts[has_both]

    def paucs(self, rankings: Sequence[Ranking]) -> Floats:
        """Exact and ten-point PAUC in each draw, shaped (draws, 2), as means over the repeats' rankings."""
        areas = np.zeros((len(self._counts), 2))
        for area, counts in zip(areas, self._counts, strict=True):
            weights = counts[self._group_of]
            curves = [ranking.roc(weights) for ranking in rankings]
            area[:] = np.mean([(curve.pauc(), curve.ten_point_pauc()) for curve in curves], axis=0)
        return areas


def estimate_rate(is_hit: Bools, groups: Ints) -> Estimate:
    """The share of hits, from an array shaped (repeats, items).

    Resampling sees no doubt in a rate of 0 or 1, so the interval is at least the exact binomial one.
    """
    group_of = np.unique(groups, return_inverse=True)[1]
    hits, sizes = np.bincount(group_of, is_hit.mean(axis=0)), np.bincount(group_of)
    counts = _draw_counts(len(sizes))
    resampled = Estimate.of(float(is_hit.mean()), counts @ hits / (counts @ sizes))
    binomial = stats.binomtest(round(hits.sum()), len(groups)).proportion_ci(CONFIDENCE)
    return Estimate(
        resampled.value, min(resampled.low, float(binomial.low)), max(resampled.high, float(binomial.high))
    )


def paired_t_test(difference: float, standard_error: float, sample_size: int) -> float:
    """The two-sided p-value of a mean difference between pairs."""
    if abs(difference) < 1e-9 or sample_size < 2:
        return 1.0
    return float(2 * stats.t.sf(abs(difference) / max(standard_error, 1e-12), sample_size - 1))


def _draw_counts(n_groups: int) -> Floats:
    """How often each group is drawn, shaped (draws, groups)."""
    counts = np.random.default_rng(0).multinomial(n_groups, np.full(n_groups, 1 / n_groups), DRAWS)
    return counts.astype(np.float64)
