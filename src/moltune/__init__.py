"""Tune graph neural networks on molecules and compare hyperparameter optimisers."""

from moltune.api import check, export, load_model, predict, results, tune
from moltune.errors import MoltuneError

__all__ = ["MoltuneError", "check", "export", "load_model", "predict", "results", "tune"]
