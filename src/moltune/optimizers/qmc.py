"""A scrambled Sobol sequence, which covers the space more evenly than random draws."""

from collections.abc import Sequence
from typing import Any

from moltune.experiment.space import Params
from moltune.optimizers.base import SamplerContext
from moltune.optimizers.whole_setting import Past, WholeSettingOptimizer


class QuasiMonteCarlo(WholeSettingOptimizer):
    """Trial n is point n. Optuna's QMCSampler counts calls instead, so a retry would skip a point."""

    imports = ("scipy.stats",)

    def propose(self, context: SamplerContext, history: Sequence[Past], notes: dict[str, Any]) -> Params:
        from scipy.stats.qmc import Sobol

        sequence = Sobol(len(context.space), seed=context.study_seed)
        (point,) = (sequence.fast_forward(len(history)) if history else sequence).random()
        return {name: dimension.at(at) for (name, dimension), at in zip(context.space.items(), point, strict=True)}
