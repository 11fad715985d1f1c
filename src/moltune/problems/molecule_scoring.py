"""Score predictions of one or several targets, some of whose labels may be missing."""

import numpy as np

from moltune.problems.base import Metric

RMSE = Metric("RMSE")


def metric_for(classify: bool, targets: int) -> Metric:
    if classify:
        return Metric("ROC AUC" if targets == 1 else "mean ROC AUC", maximize=True)
    return RMSE if targets == 1 else Metric("scaled RMSE")


class Scorer:
    """Labels are (rows, targets), with NaN for none. Predictions are (models, rows, targets)."""

    def __init__(self, classify: bool, training_labels: np.ndarray) -> None:
        self._classify = classify
        # Targets in different units count alike only once each is divided by its spread.
        several = training_labels.shape[1] > 1 and not classify
        self.scale = np.nanstd(training_labels, axis=0) if several else np.ones(training_labels.shape[1])

    def overall(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each model, the mean over the targets that these rows can score; NaN if there is none."""
        scores = [score / self.scale[target] for target, score in self.by_target(predicted, labels).items()]
        return np.mean(scores, axis=0) if scores else np.full(len(predicted), np.nan)

    def by_target(self, predicted: np.ndarray, labels: np.ndarray) -> dict[int, np.ndarray]:
        """RMSE in the target's units, or ROC AUC. A target without labels, or with one class, is left out."""
        scores = {}
        for target, column in enumerate(labels.T):
            known = ~np.isnan(column)
            guesses, truth = predicted[:, known, target], column[known]
            if known.any() and (not self._classify or np.ptp(truth)):
                scores[target] = (_roc_auc if self._classify else _rmse)(guesses, truth)
        return scores


def _rmse(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(np.mean((predicted - labels) ** 2, axis=1))


def _roc_auc(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of (0, 1) pairs in the right order, a tie counting half. NaN for a model that diverged."""
    areas = []
    for scores in predicted:
        zeros, ones = np.sort(scores[labels == 0]), scores[labels == 1]
        right = np.searchsorted(zeros, ones, "left") + np.searchsorted(zeros, ones, "right")
        areas.append(right.mean() / 2 / len(zeros) if np.isfinite(scores).all() else np.nan)
    return np.array(areas)
