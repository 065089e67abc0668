import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from passby.training.splits import assign_folds

items = st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 12)), min_size=1, max_size=60)


@given(items, st.integers(2, 10), st.integers(0, 99))
def test_groups_stay_whole_and_no_fold_is_empty(pairs, n_folds, seed):
    labels, groups = np.array(pairs).T
    folds = assign_folds(labels, groups, n_folds, seed=seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert set(folds) == set(range(min(n_folds, len(set(groups)))))


@given(st.integers(0, 99))
def test_tiny_classes_reach_every_training_side(seed):
    labels = np.repeat(["big", "pair", "four"], [50, 2, 4])
    folds = assign_folds(labels, np.arange(len(labels)), 10, seed=seed)
    assert len(set(folds[labels == "pair"])) == 2
    assert len(set(folds[labels == "four"])) == 4
    assert np.bincount(folds[labels == "big"]).tolist() == [5] * 10


def test_seeds_repeat_and_differ_even_when_group_sizes_all_differ():
    groups = np.repeat(np.arange(20), np.arange(10, 30))

    def together(seed):
        folds = assign_folds(groups % 2, groups, 5, seed=seed)
        return folds[:, None] == folds

    assert np.array_equal(together(0), together(0))
    assert not np.array_equal(together(0), together(1))
