"""Predict for SMILES with a saved ensemble."""

import logging
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import rdkit
from packaging.version import Version
from threadpoolctl import threadpool_limits

from moltune.data.smiles import parse
from moltune.models.registry import MODELS
from moltune.models.runtime import choose_runtime
from moltune.models.training import load_fits, model_inputs
from moltune.prediction.folder import SavedModel

log = logging.getLogger(__name__)
CHUNK = 500  # molecules featurised at once


class Model:
    def __init__(self, saved: SavedModel, device: str = "auto", backend: str = "auto") -> None:
        self.description = saved.description
        self._fits = saved.fits
        self._runtime = choose_runtime(device, backend, threads=None)
        if self._runtime.notice:
            log.warning(self._runtime.notice)
        trained_with = Version(self.description.versions.get("rdkit", rdkit.__version__))
        if MODELS[self.description.kind].descriptors and trained_with != Version(rdkit.__version__):
            log.warning(
                "This model was trained with RDKit %s, and this is %s. A descriptor that RDKit has redefined since "
                "would shift the predictions.",
                trained_with,
                rdkit.__version__,
            )

    @property
    def columns(self) -> list[str]:
        return [*(f"{target}_{what}" for target in self.description.targets for what in ("pred", "std")), "error"]

    def predict(self, smiles: Iterable[str]) -> pd.DataFrame:
        """One row for each SMILES, in order. A Series keeps its index."""
        remaining = iter([smiles] if isinstance(smiles, str) else smiles)
        chunks = [self._predict_chunk(chunk) for chunk in iter(lambda: list(islice(remaining, CHUNK)), [])]
        frame = pd.concat(chunks or [self._predict_chunk([])], ignore_index=True)
        return frame.set_axis(smiles.index) if isinstance(smiles, pd.Series) else frame

    def each_fit(self, smiles: Sequence[str]) -> np.ndarray:
        """(fits, molecules, targets), for valid SMILES."""
        kind = self.description.kind
        with threadpool_limits(1):  # More threads only spin on work this small.
            return load_fits(kind, model_inputs(kind, smiles), self._fits, self._runtime).predict(
                np.arange(len(smiles))
            )

    def _predict_chunk(self, cells: Sequence[str]) -> pd.DataFrame:
        smiles = ["" if pd.isna(cell) else str(cell).strip() for cell in cells]
        errors = np.array([_fault(text) for text in smiles], dtype=object)
        valid = np.flatnonzero(errors == "")
        values = np.full((len(smiles), len(self.description.targets), 2), np.nan)
        if len(valid):
            fits = self.each_fit([smiles[row] for row in valid])
            is_finite = np.isfinite(fits).all(axis=(0, 2))
            errors[valid[~is_finite]] = "the model's output is not finite"
            values[valid[is_finite], :, 0] = fits[:, is_finite].mean(axis=0)
            if len(fits) > 1:
                values[valid[is_finite], :, 1] = fits[:, is_finite].std(axis=0, ddof=1)
        *numbers, error = self.columns
        return pd.DataFrame(values.reshape(len(smiles), len(numbers)), columns=numbers).assign(**{error: errors})


def _fault(smiles: str) -> str:
    try:
        parse(smiles)
    except ValueError as error:
        return f"the structure {error}"
    return ""
