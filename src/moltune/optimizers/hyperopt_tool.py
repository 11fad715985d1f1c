"""HyperOpt's TPE and random search, told the stored history before each suggestion."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import PositiveInt

from moltune.experiment.space import Dimension, Params, Space
from moltune.optimizers.base import SamplerContext
from moltune.optimizers.whole_setting import Past, ToolOptimizer


class _Hyperopt(ToolOptimizer):
    imports = ("hyperopt",)

    @abstractmethod
    def suggest(self, *arguments: Any) -> list[dict[str, Any]]: ...

    def propose(self, context: SamplerContext, history: Sequence[Past], notes: dict[str, Any]) -> Params:
        import hyperopt

        space, trials = context.space, hyperopt.Trials()
        domain = hyperopt.Domain(lambda setting: 0.0, _tree(space))
        for number, past in enumerate(history):
            values = {name: [_encode(space[name], past.params[name])] if name in past.params else [] for name in space}
            where = {
                "tid": number,
                "cmd": None,
                "idxs": {name: [number] * len(values[name]) for name in space},
            }
            # HyperOpt reads a missing loss as infinite.
            result = {
                "status": hyperopt.STATUS_FAIL if past.loss is None else hyperopt.STATUS_OK,
                "loss": past.loss,
            }
            trials.insert_trial_docs(trials.new_trial_docs([number], [None], [result], [where | {"vals": values}]))
        trials.refresh()
        (proposal,) = self.suggest([len(history)], domain, trials, context.trial_seed)
        return {name: _decode(space[name], *values) for name, values in proposal["misc"]["vals"].items() if values}


class HyperoptRandom(_Hyperopt):
    def suggest(self, *arguments: Any) -> list[dict[str, Any]]:
        from hyperopt import rand

        return rand.suggest(*arguments)


class HyperoptTpe(_Hyperopt):
    n_startup_jobs: PositiveInt = 20

    def suggest(self, *arguments: Any) -> list[dict[str, Any]]:
        from hyperopt import tpe

        return tpe.suggest(*arguments, n_startup_jobs=self.n_startup_jobs, verbose=False)


def _tree(space: Space) -> dict[str, Any]:
    """HyperOpt writes a condition by nesting a hyperparameter inside the choice that it belongs to."""
    from hyperopt import hp

    @cache  # A label may occur twice only as the very same node.
    def node(name: str) -> Any:
        d = space[name]
        if d.choices:
            below = [[c for c in space if space[c].when and space[c].is_active({name: choice})] for choice in d.choices]
            return hp.choice(name, [{child: node(child) for child in children} for children in below])
        if d.levels:
            # On the values themselves, quniform rounds to multiples of the step, which are off most grids.
            return hp.quniform(name, -0.5, d.levels - 0.5, 1)
        if d.is_integer:
            return hp.qloguniform(name, math.log(d.low - 0.5), math.log(d.high + 0.5), 1)
        return hp.loguniform(name, math.log(d.low), math.log(d.high)) if d.log else hp.uniform(name, d.low, d.high)

    return {name: node(name) for name, dimension in space.items() if not dimension.when}


def _encode(dimension: Dimension, value: Any) -> float:
    return dimension.index(value) if dimension.levels else value


def _decode(dimension: Dimension, code: float) -> Any:
    return dimension.level(min(max(int(code), 0), dimension.levels - 1)) if dimension.levels else code
