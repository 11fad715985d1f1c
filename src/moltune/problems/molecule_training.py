"""Train and score graph networks for trials and final fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import safetensors.numpy

from moltune.data.descriptors import describe
from moltune.data.graphs import MoleculeGraphs, featurise
from moltune.data.split import Split
from moltune.data.stored import StoredMolecules
from moltune.experiment.space import Params
from moltune.models.registry import MODELS
from moltune.models.runtime import choose_runtime, gpu_count
from moltune.models.training import Fits, start_fits, warm_up
from moltune.problems.base import Compute, Environment, Scores
from moltune.problems.molecule_scoring import Scorer
from moltune.problems.molecules import MoleculeProblem
from moltune.seeds import derive_seed


@lru_cache(maxsize=32)
def _graphs(smiles: tuple[str, ...], descriptors: bool) -> MoleculeGraphs:
    """Experiments on the same molecules share one featurisation."""
    return replace(_graphs(smiles, False), descriptors=describe(smiles)) if descriptors else featurise(smiles)


class MoleculeTraining:
    def __init__(self, problem: MoleculeProblem, stored: StoredMolecules, compute: Compute) -> None:
        device = compute.device
        if device in ("auto", "cuda") and (gpus := gpu_count()):
            device = f"cuda:{compute.slot % gpus}"
        # One thread: more would change the order of sums, and with it the results.
        self._runtime = runtime = choose_runtime(device, compute.backend, threads=1)
        self.environment = Environment(runtime.device, runtime.backend, runtime.hardware, runtime.notice)
        self._problem = problem
        self._graphs = _graphs(tuple(stored.smiles), MODELS[problem.kind].descriptors)
        self._labels, self._classify = stored.matrix, stored.classify
        self._split = lru_cache(maxsize=64)(stored.split)
        warm_up(problem.kind, runtime)

    def trial(self, params: Params, split_seed: int, seed: int) -> Iterator[tuple[int, float]]:
        problem, split = self._problem, self._split(split_seed)
        fits = self._start(params, split, [derive_seed(seed, fit) for fit in range(problem.fits_per_trial)])
        for epoch in range(1, problem.epochs + 1):
            fits.train_epoch()
            if epoch % problem.report_every == 0 or epoch == problem.epochs:
                yield epoch, float(self._scores(fits, split, split.valid).mean())

    def final_fits(self, params: Params, split_seed: int, seeds: Sequence[int]) -> list[Scores]:
        split = self._split(split_seed)
        fits = self._start(params, split, seeds)
        for _ in range(self._problem.epochs):
            fits.train_epoch()
        by_part = [self._scores(fits, split, rows).tolist() for rows in split]
        models = map(safetensors.numpy.save, fits.weights())
        return [Scores(*fit) for fit in zip(*by_part, models, strict=True)]

    def _scores(self, fits: Fits, split: Split, rows: np.ndarray) -> np.ndarray:
        return Scorer(self._classify, self._labels[split.train]).overall(fits.predict(rows), self._labels[rows])

    def _start(self, params: Params, split: Split, seeds: Sequence[int]) -> Fits:
        # The model is never handed a held-out label.
        visible = np.full_like(self._labels, np.nan)
        visible[split.train] = self._labels[split.train]
        kind, epochs = self._problem.kind, self._problem.epochs
        return start_fits(
            kind, self._graphs, visible, split.train, params, seeds, epochs, self._runtime, classify=self._classify
        )
