"""Measures of a detector, from its scores for targets and for clutter. Higher scores mean target."""

import numpy as np
from scipy.special import ndtr

from passby.arrays import Bools, Floats

MAX_PFA = 0.1
TEN_POINTS = np.arange(1, 11) / 100


class Roc:
    """The ROC curve. Tied scores give a sloping step, as if their order were drawn at random."""

    def __init__(self, pfa: Floats, pd: Floats) -> None:
        self.pfa, self.pd = pfa, pd

    def detection_rate(self, pfa: float | Floats) -> Floats:
        """The detection rate at false-alarm rates; on a vertical step, its top."""
        return np.asarray(np.interp(np.asarray(pfa) + 1e-12, self.pfa, self.pd))

    def pauc(self) -> float:
        """The exact area up to 10% false alarms, divided by 0.1: 1 is perfect and 0.05 is chance."""
        inside = self.pfa <= MAX_PFA
        pd = np.append(self.pd[inside], self.detection_rate(MAX_PFA))
        return float(np.trapezoid(pd, np.append(self.pfa[inside], MAX_PFA)) / MAX_PFA)

    def ten_point_pauc(self) -> float:
        """The mean detection rate at 1%, 2%, ... 10% false alarms, which the paper's tables fit."""
        return float(self.detection_rate(TEN_POINTS).mean())

    def eer(self) -> float:
        """The rate at which misses and false alarms are equal."""
        return float(np.interp(1.0, self.pfa + self.pd, self.pfa))


class Ranking:
    """Scores sorted once, so that a bootstrap can draw many curves from them."""

    def __init__(self, target_scores: Floats, clutter_scores: Floats) -> None:
        if not len(target_scores) or not len(clutter_scores):
            raise ValueError("a ROC curve needs scores of both targets and clutter")
        scores = np.concatenate([target_scores, clutter_scores])
        self._order = np.argsort(-scores)
        self._is_target = self._order < len(target_scores)
        ranked = scores[self._order]
        self._last_of_ties = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))

    def roc(self, weights: Floats | None = None) -> Roc:
        """`weights` count each score, the targets' first."""
        ranked = np.ones(len(self._order)) if weights is None else weights[self._order]
        hits = np.cumsum(ranked * self._is_target)[self._last_of_ties]
        alarms = np.cumsum(ranked * ~self._is_target)[self._last_of_ties]
        return Roc(np.append(0.0, alarms / alarms[-1]), np.append(0.0, hits / hits[-1]))


def roc(target_scores: Floats, clutter_scores: Floats) -> Roc:
    return Ranking(target_scores, clutter_scores).roc()


def pauc(target_scores: Floats, clutter_scores: Floats) -> float:
    """See `Roc.pauc`. This is not `roc_auc_score(max_fpr=0.1)`, which rescales chance to 0.5."""
    return roc(target_scores, clutter_scores).pauc()


def ten_point_pauc(target_scores: Floats, clutter_scores: Floats) -> float:
    return roc(target_scores, clutter_scores).ten_point_pauc()


def eer(target_scores: Floats, clutter_scores: Floats) -> float:
    return roc(target_scores, clutter_scores).eer()


def gaussian_eer(target_scores: Floats, clutter_scores: Floats) -> float:
    """The EER that follows if each class's scores are Gaussian."""
    width = max(float(target_scores.std() + clutter_scores.std()), 1e-12)
    return float(ndtr(-(target_scores.mean() - clutter_scores.mean()) / width))


def cllr(target_llrs: Floats, clutter_llrs: Floats) -> float:
    """The cost of LLRs taken at face value, in bits: 0 is perfect, and 1 is no better than saying nothing."""
    nats = np.logaddexp(0, -target_llrs).mean() + np.logaddexp(0, clutter_llrs).mean()
    return float(nats / (2 * np.log(2)))


def threshold_at(clutter_scores: Floats, pfa: float) -> float:
    """The lowest score that at most the share `pfa` of these scores exceed."""
    allowed = min(int(pfa * len(clutter_scores) + 1e-9), len(clutter_scores) - 1)
    return float(np.sort(clutter_scores)[::-1][allowed])


def type_accuracy(
    target_scores: Floats, clutter_scores: Floats, is_right_type: Bools, *, pfa: float = 0.05
) -> float | None:
    """Of the targets detected at a false-alarm rate, the share given the right type (Table 5).

    None if no target is detected there.
    """
    detected = is_right_type[target_scores > threshold_at(clutter_scores, pfa)]
    return float(detected.mean()) if len(detected) else None
