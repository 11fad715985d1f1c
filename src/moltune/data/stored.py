"""A dataset of molecules as the database holds it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from moltune.data.molecules import Molecules
from moltune.data.split import PARTS, Split, number_groups, split_by_group, split_by_name
from moltune.errors import MoltuneError


@dataclass(frozen=True)
class StoredMolecules:
    """Groups are stored so that no RDKit upgrade can move a split."""

    smiles: list[str]
    targets: list[str]
    classify: bool
    labels: list[list[float | None]]  # molecules x targets
    groups: list[int]
    parts: list[str]  # empty unless a column of the file gives the split

    @classmethod
    def of(cls, found: Molecules, skip_invalid: bool, split_seeds: Sequence[int]) -> Self:
        """Refuses data that is unusable, or that one of these splits could not train or score on."""
        found.require_usable(skip_invalid)
        stored = cls(
            found.smiles, found.targets, found.classify, found.labels, number_groups(found.groups), found.parts
        )
        try:
            for seed in split_seeds:
                stored._check(stored.split(seed))
        except MoltuneError as error:
            raise MoltuneError(f"{found.path}: {error}") from error
        return stored

    def encode(self) -> bytes:
        return json.dumps({key.name: getattr(self, key.name) for key in fields(self)}, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, content: bytes) -> Self:
        return cls(**json.loads(content))

    @cached_property
    def matrix(self) -> np.ndarray:
        """The labels, with NaN where there is none."""
        return np.array(self.labels, dtype=float).reshape(-1, len(self.targets))

    def split(self, seed: int) -> Split:
        if self.parts:
            return split_by_name(self.parts)
        kinds = np.hstack([self.matrix == 0, self.matrix == 1]) if self.classify else ~np.isnan(self.matrix)
        return split_by_group(self.groups, seed, kinds)

    def _check(self, split: Split) -> None:
        varies = [_varies(self.matrix[rows]) for rows in split]
        if not varies[0].all():
            name = self.targets[varies[0].argmin()]
            raise MoltuneError(
                f"the training rows do not have two different labels of {name!r}; there is nothing to learn."
            )
        for part, scorable in zip(PARTS, varies, strict=True):
            if self.classify and not scorable.any():
                raise MoltuneError(
                    f"the {part} rows have only one class, so they cannot be scored. "
                    "Each class needs at least three distinct structures or scaffolds, and one in each part."
                )


def _varies(labels: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(labels, axis=0) > np.fmin.reduce(labels, axis=0)
