"""Score the tuned model and three yardsticks on the test set, with bootstrap intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from moltune.coordinator.plan import Plan
from moltune.data.descriptors import describe
from moltune.data.split import Split
from moltune.data.stored import StoredMolecules
from moltune.prediction.folder import SavedModel
from moltune.prediction.model import Model
from moltune.problems.base import Compute, Metric
from moltune.problems.molecule_scoring import Scorer
from moltune.tuning.plan import DATASET

CONTENDERS = ("tuned", "untuned", "descriptor forest", "mean")
RESAMPLES = 1000
TREES = 200
MOST_ROWS_PER_TREE = 20_000
# A bootstrap of fewer test molecules, or of fewer of the rarer class, gives intervals that are far too narrow.
FEWEST_MOLECULES = 20
FEWEST_OF_A_CLASS = 5


class Estimate(NamedTuple):
    value: float
    low: float | None  # the 95% interval
    high: float | None


@dataclass(frozen=True)
class Assessment:
    data: StoredMolecules
    split: Split
    metric: Metric
    tuned: SavedModel
    untuned: SavedModel
    predicted: np.ndarray  # (CONTENDERS, test rows, targets)
    seed: int

    @property
    def labels(self) -> np.ndarray:
        return self.data.matrix[self.split.test]

    @property
    def smiles(self) -> list[str]:
        return [self.data.smiles[row] for row in self.split.test]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.data.classify, self.data.matrix[self.split.train])

    def score(self, contender: str) -> Estimate:
        return self._estimate(np.array(CONTENDERS) == contender)

    def difference(self, contender: str) -> Estimate:
        """The tuned model's score minus the contender's, on the same resamples."""
        return self._estimate((np.array(CONTENDERS) == "tuned") * 1.0 - (np.array(CONTENDERS) == contender))

    def frame(self) -> pd.DataFrame:
        rows = [(name, self.metric.name, *self.score(name), *self.difference(name)) for name in CONTENDERS]
        numbers = ["score", "low", "high", "difference", "difference_low", "difference_high"]
        return pd.DataFrame(rows, columns=["model", "metric", *numbers]).astype(dict.fromkeys(numbers, float))

    def _estimate(self, weights: np.ndarray) -> Estimate:
        value = float(self.scorer.overall(self.predicted, self.labels) @ weights)
        if self._resampled is None:
            return Estimate(value, None, None)
        return Estimate(value, *np.nanquantile(self._resampled @ weights, [0.025, 0.975]).tolist())

    @cached_property
    def _resampled(self) -> np.ndarray | None:
        """(RESAMPLES, CONTENDERS). Rows of one structure or scaffold are not independent, and are drawn together."""
        labels = self.labels
        groups, members = np.unique(np.array(self.data.groups)[self.split.test], return_inverse=True)
        rarer = np.minimum((labels == 0).sum(axis=0), (labels == 1).sum(axis=0)).sum()
        if len(groups) < FEWEST_MOLECULES or (self.data.classify and rarer < FEWEST_OF_A_CLASS):
            return None
        counts = np.random.default_rng(self.seed).multinomial(len(groups), [1 / len(groups)] * len(groups), RESAMPLES)
        resamples = (np.repeat(np.arange(len(labels)), times[members]) for times in counts)
        return np.array([self.scorer.overall(self.predicted[:, rows], labels[rows]) for rows in resamples])


def assess(plan: Plan, tuned: SavedModel, untuned: SavedModel, compute: Compute) -> Assessment:
    data, seed = StoredMolecules.decode(plan.datasets[DATASET].content), plan.experiment.split_seed(DATASET, 0)
    split = data.split(seed)
    smiles = [data.smiles[row] for row in split.test]
    networks = [
        Model(saved, compute.device, compute.backend).each_fit(smiles).mean(axis=0) for saved in (tuned, untuned)
    ]
    mean = np.broadcast_to(np.nanmean(data.matrix[split.train], axis=0), networks[0].shape)
    predicted = np.stack([*networks, _forest(data, split, seed), mean])
    return Assessment(data, split, plan.metric, tuned, untuned, predicted, seed)


def _forest(data: StoredMolecules, split: Split, seed: int) -> np.ndarray:
    train, test = (np.nan_to_num(describe([data.smiles[row] for row in rows])) for rows in (split.train, split.test))
    columns = []
    for labels in data.matrix[split.train].T:
        known = ~np.isnan(labels)
        sample = MOST_ROWS_PER_TREE if known.sum() > MOST_ROWS_PER_TREE else None
        options = {"n_estimators": TREES, "max_samples": sample, "random_state": seed % 2**32, "n_jobs": -1}
        if data.classify:
            columns.append(RandomForestClassifier(**options).fit(train[known], labels[known]).predict_proba(test)[:, 1])
        else:
            forest = RandomForestRegressor(max_features=1 / 3, **options)
            columns.append(forest.fit(train[known], labels[known]).predict(test))
    return np.column_stack(columns)
