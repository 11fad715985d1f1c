"""Which hyperparameters mattered."""

import warnings

import optuna
from optuna.importance import PedAnovaImportanceEvaluator

from moltune.db.records import Outcome
from moltune.report.results import Results

FEWEST_TRIALS = 10


def importances(results: Results, dataset: str) -> dict[str, float]:
    """PED-ANOVA over the completed trials of all searches. Empty where there is too little to go on."""
    space = {name: dimension for name, dimension in results.spec.space.items() if not dimension.is_fixed}
    trials = results.trials
    trials = trials[(trials["dataset"] == dataset) & (trials["outcome"] == Outcome.COMPLETE)]
    names = [name for name in space if trials[name].notna().all()]
    if len(trials) < FEWEST_TRIALS or len(names) < 2 or trials["value"].nunique() < 2:
        return {}
    # Repeats differ in their split, so a trial is judged against the others of its own repeat.
    standing = results.metric.loss(trials["value"]).groupby(trials["repeat"]).rank(pct=True)
    distributions = {name: space[name].distribution() for name in names}
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(params=params, distributions=distributions, value=value)
        for params, value in zip(trials[names].to_dict("records"), standing, strict=True)
    )
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(study, evaluator=PedAnovaImportanceEvaluator())
