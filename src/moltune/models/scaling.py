"""Between the data's units and the network's. Fitted on training rows only, and saved with the weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from moltune.data.descriptors import quantiles_of, rank_scaled
from moltune.data.graphs import MoleculeGraphs


class Scaling(NamedTuple):
    label_mean: np.ndarray  # (targets,)
    label_scale: np.ndarray  # (targets,)
    is_class: np.ndarray  # (targets,), where the network gives a logit
    descriptor_quantiles: np.ndarray

    @classmethod
    def fit(cls, labels: np.ndarray, descriptors: np.ndarray, classify: bool) -> "Scaling":
        known = np.asarray(labels, dtype=np.float64)
        mean, spread = np.nanmean(known, axis=0), np.nanstd(known, axis=0)
        is_class = np.full(len(mean), classify)
        scale = np.where(is_class | (spread == 0), 1.0, spread)
        return cls(np.where(is_class, 0.0, mean), scale, is_class, quantiles_of(descriptors))

    def inputs(self, graphs: MoleculeGraphs) -> MoleculeGraphs:
        if not len(self.descriptor_quantiles):
            return graphs  # The same object, so that what an engine has cached for it stays valid.
        return replace(graphs, descriptors=rank_scaled(graphs.descriptors, self.descriptor_quantiles))

    def labels(self, labels: np.ndarray) -> np.ndarray:
        return (labels - self.label_mean) / self.label_scale

    def outputs(self, raw: np.ndarray) -> np.ndarray:
        values = raw * self.label_scale + self.label_mean
        return np.where(self.is_class & np.isfinite(values), expit(values), values)
