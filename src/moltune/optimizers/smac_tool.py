"""SMAC's random-forest optimiser, rebuilt from the stored history whenever it would retrain."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import PositiveInt

from moltune.experiment.space import Params, Space
from moltune.optimizers.base import SamplerContext
from moltune.optimizers.whole_setting import Past, ToolOptimizer

_PLANNED = "smac:planned"
_ASSUMED_TRIALS = 100  # SMAC sizes its initial design by the budget; this is its own default.


class Smac(ToolOptimizer):
    imports = ("smac",)

    retrain_after: PositiveInt = 8  # settings drawn from one fit of the forest, as in SMAC itself
    local_search_iterations: PositiveInt = 10  # most of its time goes here

    def caveat(self, space: Space) -> str | None:
        return "its sampling time includes rebuilding SMAC from the stored trials, so it is not SMAC's own run time"

    def propose(self, context: SamplerContext, history: Sequence[Past], notes: dict[str, Any]) -> Params:
        codes = history[-1].notes.get(_PLANNED) if history else None
        if not codes:
            with TemporaryDirectory() as folder:
                configurations = self._plan(context, history, Path(folder))
            codes = [{name: np.asarray(code).item() for name, code in c.items()} for c in configurations]
        notes[_PLANNED] = codes[1:]
        space = context.space
        return {name: space[name].level(code) if space[name].levels else code for name, code in codes[0].items()}

    def _plan(self, context: SamplerContext, history: Sequence[Past], folder: Path) -> list[Any]:
        from ConfigSpace import Configuration
        from smac import HyperparameterOptimizationFacade as Facade
        from smac import Scenario
        from smac.main.exceptions import ConfigurationSpaceExhaustedException
        from smac.runhistory import StatusType, TrialInfo, TrialValue

        # The first plan is the initial design. With one seed for every later plan, each would
        # interleave its random settings at the same places, and often at none.
        seed = context.trial_seed if history else context.study_seed
        configurations = _configuration_space(context.space, seed)
        scenario = Scenario(
            configurations,
            output_directory=folder,
            deterministic=True,
            n_trials=context.budget.trials or _ASSUMED_TRIALS,
            seed=seed,
        )
        if not history:
            return Facade.get_initial_design(scenario).select_configurations()
        logging.getLogger("smac").setLevel(logging.ERROR)  # It warns that this facade has no initial design.
        smac = Facade(
            scenario,
            initial_design=Facade.get_initial_design(scenario, n_configs=0),
            intensifier=Facade.get_intensifier(scenario, max_config_calls=1),
            config_selector=Facade.get_config_selector(scenario, retrain_after=self.retrain_after),
            acquisition_maximizer=Facade.get_acquisition_maximizer(
                scenario, local_search_iterations=self.local_search_iterations
            ),
            logging_level=False,
            overwrite=True,
        )
        worst = max((past.loss for past in history if past.loss is not None), default=1.0)
        for past in (past for past in history if past.params):
            space = context.space
            codes = {name: space[name].index(v) if space[name].levels else v for name, v in past.params.items()}
            status = StatusType.CRASHED if past.loss is None else StatusType.SUCCESS
            result = TrialValue(worst if past.loss is None else past.loss, status=status)
            smac.tell(TrialInfo(Configuration(configurations, codes), seed=0), result, save=False)
        planned = []
        with suppress(ConfigurationSpaceExhaustedException, StopIteration):
            for _ in range(self.retrain_after):
                planned.append(smac.ask().config)
        # SMAC stops when a small grid is used up. The budget is spent all the same, like every optimiser's.
        return planned or [configurations.sample_configuration()]


def _configuration_space(space: Space, seed: int) -> Any:
    from ConfigSpace import Categorical, ConfigurationSpace, Float, InCondition, Integer

    configurations = ConfigurationSpace(seed=seed)
    for name, d in space.items():
        if d.choices:
            configurations.add(Categorical(name, range(len(d.choices))))
        elif d.levels:
            configurations.add(Integer(name, (0, d.levels - 1)))
        else:
            configurations.add((Integer if d.is_integer else Float)(name, (d.low, d.high), log=d.log))
        for parent, values in (d.when or {}).items():
            indices = [space[parent].index(value) for value in values]
            configurations.add(InCondition(configurations[name], configurations[parent], indices))
    return configurations
