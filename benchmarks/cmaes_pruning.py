"""Should CMA-ES learn from pruned trials? Simulated noisy learning curves, 100 trials, median pruning."""

import random
import statistics
import warnings

import optuna
from scipy import stats

from moltune.optimizers.cma_es import GENERATION

SEEDS, TRIALS, STEPS, NOISE = 30, 100, 10, 0.03


def quality(params):
    return 0.8 + sum((value - 0.75) ** 2 for value in params.values())


def search(seed, consider_pruned_trials):
    rng = random.Random(seed)

    def objective(trial):
        params = {name: trial.suggest_float(name, 0, 1) for name in "abcd"}
        for step in range(1, STEPS + 1):
            # Early scores also reflect how fast a setting learns, which says little about where it ends.
            value = quality(params) + (1 + 0.3 * params["a"]) * (1 / step - 1 / STEPS) + rng.gauss(0, NOISE)
            trial.report(value, step)
            if step < STEPS and trial.should_prune():
                raise optuna.TrialPruned
        return value

    sampler = optuna.samplers.CmaEsSampler(seed=seed, consider_pruned_trials=consider_pruned_trials)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner())
    study.optimize(objective, TRIALS)
    return quality(study.best_params), max(trial.system_attrs.get(GENERATION, 0) for trial in study.trials)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    found = {}
    for option in (False, True):
        found[option], generations = zip(*(search(seed, option) for seed in range(SEEDS)), strict=True)
        print(
            f"consider_pruned_trials = {option}: {statistics.fmean(generations):.1f} generations, "
            f"true score of the best setting {statistics.fmean(found[option]):.3f} (0.800 is the optimum)"
        )
    print(f"paired t-test over {SEEDS} seeds: p = {stats.ttest_rel(found[False], found[True]).pvalue:.2g}")
