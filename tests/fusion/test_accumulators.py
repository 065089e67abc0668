import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from passby.fusion.accumulators import Gmm, Mean, Mixture, RelativeEntropy, Sum
from passby.methods import ACCUMULATORS
from passby.training.fit_accumulators import fit_accumulator
from passby.training.metrics import pauc


def events(mean, seed):
    return list(np.random.default_rng(seed).normal(mean, 2, (100, 30)))


@pytest.fixture(scope="module", params=ACCUMULATORS)
def accumulator(request):
    return fit_accumulator(request.param, events(1, 0), events(-1, 1))


def test_accumulating_beats_single_scans(accumulator):
    target, clutter = events(1, 2), events(-1, 3)
    totals = [np.array([accumulator.total(e, np.ones(30)) for e in side]) for side in (target, clutter)]
    assert pauc(np.ravel(target), np.ravel(clutter)) < 0.4
    assert pauc(*totals) > 0.95
    assert np.median(totals[0]) > 0 > np.median(totals[1])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5))
def test_totals_are_finite(accumulator, llrs):
    assert np.isfinite(accumulator.total(np.array(llrs), np.ones(len(llrs))))


def test_scores_past_the_training_range_keep_their_side(accumulator):
    assert (
        accumulator.total(np.full(5, 1e4), np.ones(5)) > 0 > accumulator.total(np.full(5, -1e4), np.ones(5))
    )


@pytest.mark.parametrize("name", ACCUMULATORS)
def test_one_constant_scan_is_enough_to_fit(name):
    assert np.isfinite(fit_accumulator(name, [np.zeros(1)], [np.zeros(1)]).total(np.ones(2), np.ones(2)))


def test_only_the_mean_uses_weights():
    llrs, weights = np.array([1.0, 5.0]), np.array([3.0, 1.0])
    assert Sum().total(llrs, weights) == 6
    assert Mean().total(llrs, weights) == 2
    assert Mean().total(llrs, 0 * weights) == 0


def test_gmm_is_the_average_log_ratio():
    target, clutter = (Mixture(np.ones(1), np.array([mean]), np.ones(1)) for mean in (1.0, -1.0))
    assert Gmm(target, clutter, -9, 9).total(np.array([0.5, 2.0]), np.ones(2)) == pytest.approx(2.5)


def test_relative_entropy_matches_the_closed_form_for_gaussians():
    grid = np.linspace(-10, 10, 401)
    target, clutter = (norm.logpdf(grid, mean) + np.log(0.05) for mean in (1, -1))
    # One scan at x gives q = N(x, 1), and KL(N(m, 1) || q) = (m - x)^2 / 2.
    total = RelativeEntropy(grid, target, clutter, 1.0).total(np.array([0.7]), np.ones(1))
    assert total == pytest.approx((1.7**2 - 0.3**2) / 2)
