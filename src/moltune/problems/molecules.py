"""Predict numbers or classes from a molecule with a graph network."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, model_validator

from moltune.errors import MoltuneError
from moltune.experiment.space import Space
from moltune.experiment.spec import DatasetSpec
from moltune.models.registry import MODELS
from moltune.problems.base import Compute, Dataset, Evaluator, Metric, Problem
from moltune.problems.molecule_scoring import RMSE, metric_for

if TYPE_CHECKING:
    from moltune.data.molecules import Molecules


class MoleculeProblem(Problem):
    epochs: int = Field(ge=1, le=100_000)
    fits_per_trial: int = Field(3, ge=1, le=100)
    report_every: int = Field(5, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _the_models_own_epochs(cls, table: dict[str, Any]) -> dict[str, Any]:
        return {"epochs": MODELS[table["kind"]].epochs} | table

    @property
    def metric(self) -> Metric:
        return RMSE

    @property
    def steps(self) -> int:
        return self.epochs

    def default_space(self) -> dict[str, Any]:
        return MODELS[self.kind].default_space

    def check_space(self, space: Space) -> None:
        for name, dimension in space.items():
            if (low := min(dimension.landmarks)) < 0 or (low == 0 and name != "weight_decay"):
                raise MoltuneError(f"space.{name}: must be above 0")

    def read(self, dataset: DatasetSpec, split_kind: str, split_seeds: Sequence[int]) -> Dataset:
        from moltune.data.builtin import builtin
        from moltune.data.stored import StoredMolecules
        from moltune.data.summary import Summary

        found = read_dataset(dataset, split_kind)
        stored = StoredMolecules.of(found, dataset.skip_invalid, split_seeds)
        credit = [] if dataset.path else [builtin(dataset.name).credit]
        notes = [*credit, *Summary.of(found).notes()]
        return Dataset(stored.encode(), len(found.labels), notes, metric_for(stored.classify, len(stored.targets)))

    def open(self, content: bytes, compute: Compute) -> Evaluator:
        from moltune.data.stored import StoredMolecules
        from moltune.problems.molecule_training import MoleculeTraining

        return MoleculeTraining(self, StoredMolecules.decode(content), compute)


def read_dataset(dataset: DatasetSpec, split_kind: str) -> "Molecules":
    from moltune.data.builtin import builtin
    from moltune.data.molecules import read_molecules

    if dataset.openml:
        raise MoltuneError(f"dataset {dataset.name!r}: openml is for tables of features, not molecules")
    if dataset.path:
        path, targets = Path(dataset.path), dataset.target
    else:
        source = builtin(dataset.name)
        path, targets = source.path(), dataset.target or [source.target]
    return read_molecules(
        path,
        dataset.smiles,
        targets,
        all_targets=dataset.all_targets,
        split_column=dataset.split_column,
        by_scaffold=split_kind == "scaffold",
    )
