"""Whole-molecule descriptors from RDKit, and their scaling by rank."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors

# RDKit's 2D descriptors without the slow ones, which take half the time. Saved models depend on this order.
NAMES = tuple(Path(__file__).with_name("descriptors.txt").read_text(encoding="ascii").split())
QUANTILES = 65


def describe(smiles: Sequence[str]) -> np.ndarray:
    """(molecules, descriptors); NaN where RDKit has no value, as for the partial charges of a metal."""
    functions = [getattr(Descriptors, name) for name in NAMES]
    values = np.empty((len(smiles), len(NAMES)), np.float32)
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        for row, text in enumerate(smiles):
            # In canonical atom order, or rounding could move a molecule across a tie in the ranks.
            molecule = Chem.MolFromSmiles(Chem.CanonSmiles(text)) or Chem.MolFromSmiles(text)
            values[row] = [function(molecule) for function in functions]
    return np.where(np.isfinite(values), values, np.nan)


def quantiles_of(values: np.ndarray) -> np.ndarray:
    """(descriptors, QUANTILES), from the training molecules."""
    levels = np.linspace(0, 1, QUANTILES)
    known = (column[~np.isnan(column)] for column in values.T)
    return np.array([np.quantile(column if len(column) else [0], levels) for column in known], np.float32)


def rank_scaled(values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Each value's rank among the training molecules, from -1 to 1. Ties share their middle rank; NaN gives 0."""
    levels = np.linspace(-1, 1, QUANTILES)
    scaled = np.empty_like(values)
    for column, knots in enumerate(quantiles):
        distinct, group = np.unique(knots, return_inverse=True)
        scaled[:, column] = np.interp(values[:, column], distinct, np.bincount(group, levels) / np.bincount(group))
    return np.nan_to_num(scaled)
