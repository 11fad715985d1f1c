import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moltune.data.molecules import read_molecules
from moltune.data.split import number_groups, split_by_group, stratified_folds
from moltune.errors import MoltuneError
from tests.support import FREESOLV


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 6), min_size=8, max_size=80), st.integers(0, 2**31))
def test_every_row_is_used_once_and_no_group_is_divided(sizes, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    split = split_by_group(groups, seed)
    assert sorted(np.concatenate(split)) == list(range(len(groups)))
    assert sum(len(set(groups[rows])) for rows in split) == len(sizes)
    assert all(len(rows) for rows in split)


@pytest.mark.parametrize("by_scaffold", [False, True])
def test_freesolv_is_split_80_10_10_by_its_seed(by_scaffold):
    groups = number_groups(read_molecules(FREESOLV, by_scaffold=by_scaffold).groups)
    first, again, other = (split_by_group(groups, seed) for seed in (0, 0, 1))
    assert [len(rows) for rows in first] == pytest.approx([514, 64, 64], abs=8 if by_scaffold else 0)
    assert first.test.tolist() == again.test.tolist() != other.test.tolist()
    assert (len(set(groups)) < 100) == by_scaffold


@pytest.mark.parametrize("groups", [[], [0, 1, 2, 3, 4, 5], [0] * 50])
def test_too_few_to_split(groups):
    with pytest.raises(MoltuneError, match="too few"):
        split_by_group(groups, 0)


def test_folds_share_out_each_class_and_keep_groups_whole():
    groups = np.repeat(np.arange(100), 2)
    classes = (groups < 10).astype(int)
    folds = stratified_folds(groups, classes, 5, seed=0)
    assert np.bincount(folds[classes == 1]).tolist() == [4] * 5
    assert (folds[::2] == folds[1::2]).all()


@pytest.mark.parametrize("seed", range(5))
def test_each_part_gets_its_share_of_every_rare_class(seed):
    rows = np.arange(1000)
    labels = np.column_stack([rows < 20, rows >= 997]).astype(float)
    labels[100:600, 1] = np.nan
    split = split_by_group(rows, seed, np.hstack([labels == 0, labels == 1]))
    assert [np.nansum(labels[part], axis=0).tolist() for part in split] == [[16, 1], [2, 1], [2, 1]]
    assert [len(part) for part in split] == pytest.approx([800, 100, 100], abs=3)
