"""Tune a scikit-learn classifier on a table: macro F1, cross-validated on the training rows."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from moltune.data.split import stratified_folds
from moltune.data.tabular import Tabular, bundled, openml_file, read_tabular
from moltune.errors import MoltuneError
from moltune.experiment.space import Params
from moltune.experiment.spec import DatasetSpec
from moltune.hardware import cpu_name
from moltune.problems.base import Compute, Dataset, Environment, Evaluator, Metric, Problem, Scores
from moltune.seeds import derive_seed

_TEST_SHARE = 5  # one row in five


class Classification(Problem):
    trial_seconds = 300.0

    folds: int = Field(3, ge=2, le=20)

    @abstractmethod
    def classifier(self, params: Params, seed: int) -> Any:
        """An unfitted scikit-learn estimator."""

    @property
    def metric(self) -> Metric:
        return Metric("macro F1", maximize=True)

    @property
    def steps(self) -> int:
        return self.folds

    def read(self, dataset: DatasetSpec, split_kind: str, split_seeds: Sequence[int]) -> Dataset:
        if dataset.smiles or dataset.split_column or split_kind != "random":
            raise MoltuneError(f"smiles, split_column and scaffold splits are for molecules, not for {self.kind!r}.")
        if dataset.all_targets or len(dataset.target) > 1:
            raise MoltuneError(f"dataset {dataset.name!r}: {self.kind!r} takes one target.")
        if dataset.path and dataset.openml:
            raise MoltuneError(f"dataset {dataset.name!r}: give a path or an openml id, not both.")
        if path := openml_file(dataset.openml) if dataset.openml else dataset.path:
            (target,) = dataset.target or ["class"]
            table, notes = read_tabular(Path(path), target, skip_invalid=dataset.skip_invalid)
        else:
            table, notes = bundled(dataset.name), ["One of scikit-learn's bundled datasets."]
        if (distinct := table.groups().max() + 1) < 2 * max(_TEST_SHARE, self.folds):
            raise MoltuneError(f"dataset {dataset.name!r}: {distinct} distinct rows are too few to split.")
        return Dataset(table.encode(), len(table.classes), notes)

    def open(self, content: bytes, compute: Compute) -> Evaluator:
        return _CrossValidation(self, Tabular.decode(content))


class _CrossValidation:
    def __init__(self, problem: Classification, table: Tabular) -> None:
        self.environment = Environment("cpu", "scikit-learn", cpu_name())
        self._problem, self._table, self._groups = problem, table, table.groups()

    def trial(self, params: Params, split_seed: int, seed: int) -> Iterator[tuple[int, float]]:
        train, _ = self._split(split_seed)
        folds = self._problem.folds
        fold_of = stratified_folds(
            self._groups[train], self._table.classes[train], folds, derive_seed(split_seed, "folds")
        )
        scores = []
        for fold in range(folds):
            scores.append(self._score(self._fit(params, seed, train[fold_of != fold]), train[fold_of == fold]))
            yield fold + 1, float(np.mean(scores))

    def final_fits(self, params: Params, split_seed: int, seeds: Sequence[int]) -> list[Scores]:
        train, test = self._split(split_seed)
        results = []
        for seed in seeds:
            *_, (_, valid) = self.trial(params, split_seed, seed)
            model = self._fit(params, seed, train)
            results.append(Scores(self._score(model, train), valid, self._score(model, test)))
        return results

    def _split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        is_test = stratified_folds(self._groups, self._table.classes, _TEST_SHARE, seed) == 0
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def _fit(self, params: Params, seed: int, rows: np.ndarray) -> Pipeline:
        steps = (
            SimpleImputer(keep_empty_features=True),
            StandardScaler(),
            self._problem.classifier(params, seed),
        )
        with warnings.catch_warnings(action="ignore"):  # Poor settings are expected, and warn at length.
            return make_pipeline(*steps).fit(self._table.features[rows], self._table.classes[rows])

    def _score(self, model: Pipeline, rows: np.ndarray) -> float:
        predicted = model.predict(self._table.features[rows])
        return float(f1_score(self._table.classes[rows], predicted, average="macro", zero_division=0))
