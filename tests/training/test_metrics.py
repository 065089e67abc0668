import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

from passby.training import metrics

tied_scores = st.lists(st.integers(0, 8), min_size=1, max_size=40).map(lambda x: np.array(x, dtype=float))


@given(tied_scores, tied_scores)
def test_pauc_is_scikit_learns_area_without_its_rescaling(target, clutter):
    truth = np.repeat([1, 0], [len(target), len(clutter)])
    rescaled = roc_auc_score(truth, np.concatenate([target, clutter]), max_fpr=0.1)
    area = (2 * rescaled - 1) * (0.1 - 0.005) + 0.005
    assert metrics.pauc(target, clutter) == pytest.approx(area / 0.1, abs=1e-9)


def test_constant_scores_are_chance_and_separate_ones_perfect():
    assert metrics.pauc(np.zeros(7), np.zeros(9)) == pytest.approx(0.05)
    assert metrics.ten_point_pauc(np.zeros(7), np.zeros(9)) == pytest.approx(0.055)
    assert metrics.eer(np.zeros(7), np.zeros(9)) == pytest.approx(0.5)
    assert metrics.pauc(np.ones(7), np.zeros(9)) == 1
    assert metrics.eer(np.ones(7), np.zeros(9)) == 0


def test_ten_points_take_the_top_of_each_step():
    clutter = -np.arange(100.0)
    target = -np.arange(10.0) - 0.5  # one more target after each of the first ten false alarms
    assert metrics.ten_point_pauc(target, clutter) == pytest.approx(0.55)
    assert metrics.pauc(target, clutter) == pytest.approx(0.45)


@given(tied_scores, tied_scores)
def test_weights_count_as_copies(target, clutter):
    weights = np.arange(len(target) + len(clutter)) % 3 + 1
    copies = np.repeat(target, weights[: len(target)]), np.repeat(clutter, weights[len(target) :])
    assert metrics.Ranking(target, clutter).roc(weights).pauc() == pytest.approx(metrics.pauc(*copies))


def test_gaussian_scores_have_the_predicted_eer():
    rng = np.random.default_rng(0)
    target, clutter = rng.normal(3, 2, 50_000), rng.normal(0, 1, 50_000)
    assert metrics.eer(target, clutter) == pytest.approx(ndtr(-1), abs=0.005)
    assert metrics.gaussian_eer(target, clutter) == pytest.approx(ndtr(-1), abs=0.005)


def test_cllr_punishes_overconfidence():
    rng = np.random.default_rng(0)
    target, clutter = rng.normal(2, 2, 5000), rng.normal(-2, 2, 5000)  # true LLRs: variance is twice the mean
    assert metrics.cllr(np.zeros(3), np.zeros(3)) == pytest.approx(1)
    assert metrics.cllr(target, clutter) < 0.6 < 1 < metrics.cllr(10 * target, 10 * clutter)


def test_type_accuracy_counts_detected_targets_only():
    clutter = np.arange(100.0)  # five lie above 94
    target, right = np.array([200, 94.5, 94, 0]), np.array([True, False, False, False])
    assert metrics.type_accuracy(target, clutter, right) == 0.5
    assert metrics.type_accuracy(target[2:], clutter, right[2:]) is None
