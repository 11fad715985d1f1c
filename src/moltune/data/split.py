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


def split_by_group(groups: Sequence[int], seed: int) -> Split:
    """Fill the test set, then the validation set, with whole groups in random order."""
    members = np.asarray(groups, dtype=int)
    sizes = np.bincount(members)
    quota = max(1, round(len(members) / 10))
    # Large groups come last, so that one scaffold does not make up a whole held-out set.
    order = sorted(np.random.default_rng(seed).permutation(len(sizes)), key=lambda g: sizes[g] > max(1, quota / 2))
    part_of = np.full(len(sizes), "train")
    for part in ("test", "valid"):
        free = [group for group in order if part_of[group] == "train"]
        room = quota
        for group in free:
            if sizes[group] <= room:
                part_of[group] = part
                room -= sizes[group]
        if room == quota and free:
            part_of[min(free, key=lambda group: sizes[group])] = part
    return split_by_name(part_of[members].tolist())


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
