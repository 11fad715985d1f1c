"""Optuna's CMA-ES, with a guard on the state that it keeps in the database."""

import io
import pickle
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, CmaEsSampler
from optuna.trial import FrozenTrial
from pydantic import Field, PositiveInt

from moltune.errors import MoltuneError
from moltune.experiment.space import Space
from moltune.optimizers.base import Optimizer, SamplerContext

GENERATION = "cma:generation"
_STATE = "cma:optimizer"
_STATE_CLASSES = {
    ("cmaes._cma", "CMA"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class CmaEs(Optimizer):
    imports = ("cmaes",)

    popsize: int | None = Field(None, ge=2)
    n_startup_trials: PositiveInt = 1
    # Without it, a pruned trial fills no place in a generation, and 100 trials give three or four.
    consider_pruned_trials: bool = True

    def sampler(self, context: SamplerContext) -> BaseSampler:
        return _GuardedSampler(seed=context.trial_seed, warn_independent_sampling=False, **self.model_dump())

    def caveat(self, space: Space) -> str | None:
        if any(d.when or (d.choices and not d.is_fixed) for d in space.values()):
            return "it draws choices and conditional hyperparameters at random"
        return None


class _GuardedSampler(CmaEsSampler):
    """Optuna unpickles its state from a trial. Unchecked, write access to the database would run code here."""

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        for past in study.get_trials(deepcopy=False):
            if pieces := sum(key.startswith(_STATE) for key in past.system_attrs):
                state = "".join(past.system_attrs[f"{_STATE}:{piece}"] for piece in range(pieces))
                _StateUnpickler(io.BytesIO(bytes.fromhex(state))).load()
        return super().sample_relative(study, trial, search_space)


class _StateUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _STATE_CLASSES:
            raise MoltuneError(f"the stored CMA-ES state refers to {module}.{name}, so it was not loaded")
        return super().find_class(module, name)
