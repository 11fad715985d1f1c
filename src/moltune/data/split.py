"""Seeded 80/10/10 splits that keep each group of rows on one side."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from moltune.errors import MoltuneError

PARTS = ("train", "valid", "test")
MIN_TRAINING_ROWS = 5


class Split(NamedTuple):
    """Row numbers, ascending."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


def number_groups(keys: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def split_by_group(groups: Sequence[int], seed: int, kinds: np.ndarray | None = None) -> Split:
    """`kinds`, (rows, kinds of label), marks the labels that each row has. The rare ones are shared out first."""
    members = np.asarray(groups, dtype=int)
    sizes = np.bincount(members)
    order = np.random.default_rng(seed).permutation(len(sizes))
    strata = _rarest_kind(members, kinds) if kinds is not None and len(members) else np.zeros(len(sizes))
    part_of = np.full(len(sizes), "train")
    for stratum in np.unique(strata):
        if len(own := order[strata[order] == stratum]) >= len(PARTS):
            _hold_out(own, sizes, part_of)
    return split_by_name(part_of[members].tolist())


def _rarest_kind(members: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each group, the rank by rarity of the rarest kind of label among its rows."""
    of_row = kinds[:, np.argsort(kinds.sum(axis=0), kind="stable")].argmax(axis=1)
    of_group = np.full(members.max() + 1, kinds.shape[1])
    np.minimum.at(of_group, members, of_row)
    return of_group


def _hold_out(shuffled: np.ndarray, sizes: np.ndarray, part_of: np.ndarray) -> None:
    """Fill the test set, then the validation set, with a tenth each of these groups' rows."""
    quota = max(1, round(sizes[shuffled].sum() / 10))
    # Large groups come last, so that one scaffold does not make up a whole held-out set.
    order = sorted(shuffled, key=lambda group: sizes[group] > max(1, quota / 2))
    for part in ("test", "valid"):
        free = [group for group in order if part_of[group] == "train"]
        room = quota
        for group in free:
            if sizes[group] <= room:
                part_of[group] = part
                room -= sizes[group]
        if room == quota and free:
            part_of[min(free, key=lambda group: sizes[group])] = part


def split_by_name(parts: Sequence[str]) -> Split:
    split = Split(*(np.flatnonzero(np.asarray(parts, dtype=str) == part) for part in PARTS))
    if len(split.train) < MIN_TRAINING_ROWS or not len(split.valid) or not len(split.test):
        sizes = ", ".join(f"{len(rows)} {part}" for part, rows in zip(PARTS, split, strict=True))
        raise MoltuneError(
            f"too few distinct rows to split ({sizes}): "
            f"at least {MIN_TRAINING_ROWS} train, 1 valid and 1 test are needed."
        )
    return split


def stratified_folds(groups: np.ndarray, classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Groups are shuffled and dealt out class by class, so that every fold gets its share."""
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), classes[first]))
    return (np.argsort(order) % folds)[members]
