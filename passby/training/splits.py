"""The one splitter, for inner and outer cross-validation alike."""

import numpy as np
from numpy.typing import ArrayLike

from passby.arrays import Ints

ORDER_JITTER = 0.7  # spread of the log sizes by which groups are ordered, so that seeds give different splits


def assign_folds(labels: ArrayLike, groups: ArrayLike, n_folds: int, *, seed: int) -> Ints:
    """A fold for each item, so that no group is divided and each label is spread as evenly as groups allow.

    Folds count from 0 and none is empty: with fewer groups than `n_folds`, there is one for each group.
    A label that occurs in several groups is kept out of a single fold, so that every training side sees it.
    """
    label_names, label_of = np.unique(np.asarray(labels), return_inverse=True)
    group_names, group_of = np.unique(np.asarray(groups), return_inverse=True)
    shares = np.zeros((len(group_names), len(label_names)))
    np.add.at(shares, (group_of, label_of), 1.0)
    shares /= shares.sum(axis=0)

    # Groups that hold much of a label go first, while there is still room to even them out.
    jitter = np.random.default_rng(seed).lognormal(sigma=ORDER_JITTER, size=len(shares))
    order = np.argsort(-shares.max(axis=1, initial=0) * jitter, kind="stable")
    loads = np.zeros((min(n_folds, len(shares)), len(label_names)))
    fold_of = np.zeros(len(shares), dtype=np.int64)
    for group in order:
        holds = loads > 0
        is_sole_holder = holds & (holds.sum(axis=0) == 1)
        hoarded = (is_sole_holder & (shares[group] > 0)).sum(axis=1)
        fold = np.lexsort((loads.sum(axis=1), loads @ shares[group], hoarded))[0]
        fold_of[group] = fold
        loads[fold] += shares[group]
    return fold_of[group_of]
