"""Predict a number from a molecule with a graph network."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from moltune.data.split import Split, number_groups, split_by_group, split_by_name
from moltune.errors import MoltuneError
from moltune.experiment.space import Space
from moltune.experiment.spec import DatasetSpec
from moltune.models.registry import MODELS
from moltune.problems.base import Compute, Dataset, Evaluator, Metric, Problem


@dataclass(frozen=True)
class StoredMolecules:
    """A dataset as the database holds it. Groups are stored so that no RDKit upgrade can move a split."""

    smiles: list[str]
    labels: list[list[float]]  # molecules x targets
    groups: list[int]
    parts: list[str]  # empty unless a column of the file gives the split

    def encode(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":")).encode()

    @classmethod
    def decode(cls, content: bytes) -> "StoredMolecules":
        return cls(**json.loads(content))

    def split(self, seed: int) -> Split:
        return split_by_name(self.parts) if self.parts else split_by_group(self.groups, seed)


class MoleculeProblem(Problem):
    epochs: int = Field(100, ge=1, le=100_000)
    fits_per_trial: int = Field(3, ge=1, le=100)
    report_every: int = Field(5, ge=1)

    @property
    def metric(self) -> Metric:
        return Metric("RMSE")

    @property
    def steps(self) -> int:
        return self.epochs

    def default_space(self) -> dict[str, Any]:
        return MODELS[self.kind].default_space

    def check_space(self, space: Space) -> None:
        for name, dimension in space.items():
            if min(dimension.landmarks) <= 0:
                raise MoltuneError(f"space.{name}: must be above 0")

    def read(self, dataset: DatasetSpec, split_kind: str, split_seeds: Sequence[int]) -> Dataset:
        from moltune.data.builtin import builtin
        from moltune.data.molecules import read_molecules

        if dataset.openml:
            raise MoltuneError(f"dataset {dataset.name!r}: openml is for tables of features, not molecules")
        if dataset.path:
            path, target, credit = Path(dataset.path), dataset.target, []
        else:
            source = builtin(dataset.name)
            path, target, credit = source.path(), dataset.target or source.target, [source.credit]
        found = read_molecules(
            path,
            dataset.smiles,
            target,
            split_column=dataset.split_column,
            skip_invalid=dataset.skip_invalid,
            by_scaffold=split_kind == "scaffold",
        )
        stored = StoredMolecules(
            found.smiles, [[label] for label in found.labels], number_groups(found.groups), found.parts
        )
        labels = np.array(found.labels)
        try:
            for seed in split_seeds:
                if np.ptp(labels[stored.split(seed).train]) == 0:
                    raise MoltuneError("all training rows have the same label; there is nothing to learn.")
        except MoltuneError as error:
            raise MoltuneError(f"{path}: {error}") from error
        return Dataset(stored.encode(), len(labels), [*credit, f"Target: {found.target}.", *found.notes()])

    def open(self, content: bytes, compute: Compute) -> Evaluator:
        from moltune.problems.molecule_training import MoleculeTraining

        return MoleculeTraining(self, StoredMolecules.decode(content), compute)
