"""Optunity's particle swarm. It has no ask and tell, so its solver is replayed over the stored scores."""

import random
import sys
from collections.abc import Sequence
from itertools import count
from typing import Any

from moltune.errors import MoltuneError
from moltune.experiment.space import Params, Space
from moltune.experiment.spec import Budget
from moltune.optimizers.base import NotYet, SamplerContext
from moltune.optimizers.whole_setting import Past, ToolOptimizer

_MOST_DIMENSIONS = 39  # Beyond its Sobol table, Optunity takes a path that raises NameError.


class _Reached(Exception):
    """Carries the wanted point out of the solver."""


class OptunityPso(ToolOptimizer):
    imports = ("optunity",)

    def check(self, space: Space, budget: Budget) -> None:
        if budget.trials is None:
            raise MoltuneError("optunity-pso sizes its swarm by the number of trials: set budget.trials.")
        if sum(not dimension.is_fixed for dimension in space.values()) > _MOST_DIMENSIONS:
            raise MoltuneError(f"optunity-pso takes at most {_MOST_DIMENSIONS} hyperparameters.")

    def propose(self, context: SamplerContext, history: Sequence[Past], notes: dict[str, Any]) -> Params:
        from optunity.solvers import ParticleSwarm

        numbers = count()

        def replay(_: Any, swarm: list[dict[str, float]]) -> list[float]:
            generation = [(next(numbers), point) for point in swarm]
            for number, point in generation:
                if number == len(history):
                    raise _Reached(point)
            if any(history[number].is_running for number, _ in generation):
                raise NotYet
            return [_loss(history[number], point) for number, point in generation]

        state = random.getstate()  # Optunity draws from the global generator.
        random.seed(context.study_seed)
        try:
            box = {f"x{axis}": [0.0, 1.0] for axis in range(len(context.space))}
            solver = ParticleSwarm(**ParticleSwarm.suggest_from_box(context.budget.trials, **box))
            solver.optimize(lambda **point: None, maximize=False, pmap=replay)
        except _Reached as reached:
            point = reached.args[0].values()
            return {name: dimension.at(at) for (name, dimension), at in zip(context.space.items(), point, strict=True)}
        finally:
            random.setstate(state)
        raise MoltuneError("optunity-pso was asked for more trials than its budget")


def _loss(past: Past, point: dict[str, float]) -> float:
    """A particle outside the box is tried at its edge, but the swarm hears what Optunity would tell it."""
    inside = all(0 < position < 1 for position in point.values())
    return past.loss if inside and past.loss is not None else sys.float_info.max
