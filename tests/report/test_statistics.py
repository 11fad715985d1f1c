from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from moltune.experiment.published import published_rows
from moltune.problems.base import Metric
from moltune.report import statistics
from moltune.report.comparison import compare_searches, rank
from moltune.report.statistics import Sample, holm, paired, welch
from moltune.report.verdict import dataset_verdict, winner

LABELS = ["a", "b", "c"]
RMSE = Metric("RMSE")


@pytest.mark.parametrize(
    ("key", "dataset", "part", "first", "second", "printed"),
    [
        ("trials", "esol", "valid", "random", "tpe", 2.6223),
        ("trials", "freesolv", "test", "random", "tpe", -3.3167),
        ("trials", "lipophilicity", "train", "tpe", "cmaes", -10.233),
        ("hour", "esol", "test", "tpe", "cmaes", -6.0439),
        ("repeats", "esol", "valid", "random", "tpe", 5.2891),
        ("large", "freesolv", "train", "random", "cmaes", -16.7183),
    ],
)
def test_the_papers_t_follows_from_its_rounded_means(key, dataset, part, first, second, printed):
    rows = {row["optimizer"]: row for row in published_rows(f"yuan-2021-{key}") if row["dataset"] == dataset}
    samples = [
        Sample.from_population_std(float(row[f"{part}_mean"]), float(row[f"{part}_std"]), int(row["n"]))
        for row in (rows[first], rows[second])
    ]
    assert welch(*samples).t == pytest.approx(printed, rel=0.005)


def test_the_tests_agree_with_scipy_and_statsmodels():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, 12), rng.normal(1, 3, 12)
    ours, theirs = welch(Sample.of(a), Sample.of(b[:7])), stats.ttest_ind(a, b[:7], equal_var=False)
    assert (ours.t, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    ours, theirs = paired(Sample.of(a - b)), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    p_values = rng.random(9) ** 3
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    needed = TTestPower().solve_power(0.5, alpha=0.05 / 3, power=0.8)
    assert statistics.repeats_needed(Sample(-1, 2, 5), 3) == np.ceil(needed)
    assert statistics.critical_difference(4, 14) == pytest.approx(1.25, abs=0.01)  # Demšar's worked example


def test_undefined_tests_get_words():
    assert welch(Sample.of([1]), Sample.of([1, 2])).note == "too few fits"
    assert welch(Sample.of([0.1] * 3), Sample.of([0.7] * 3)).note == "no variance"
    assert paired(Sample.of([])).note == "too few repeats"
    assert holm([0.01, None]) == [0.02, None]


def simulated(rng, datasets, advantage=0.0, repeats=10):
    """A split's difficulty is shared; each search has its own luck; 30 fits add a little noise."""
    shape = (len(datasets), repeats, len(LABELS))
    scores = rng.normal(0.85, 0.1, (*shape[:2], 1)) + rng.normal(0, 0.03, shape) + rng.normal(0, 0.05 / 30**0.5, shape)
    scores[..., 1] -= advantage
    table = pd.DataFrame(product(datasets, range(repeats), LABELS), columns=["dataset", "repeat", "optimizer"])
    return table.assign(score=scores.ravel())


def test_equal_optimisers_rarely_give_a_winner_and_a_planted_one_is_found():
    rng = np.random.default_rng(0)
    equal = [compare_searches(simulated(rng, ["x", "y"]), ["x", "y"], LABELS, RMSE) for _ in range(1000)]
    any_claim = sum(any(c.is_significant for c in experiment) for experiment in equal)
    planted = [winner(compare_searches(simulated(rng, ["x"], 0.07), ["x"], LABELS, RMSE)) for _ in range(200)]
    print(f"false claims: {any_claim} of 1000; planted winner found: {planted.count('b')} of 200")
    assert 20 <= any_claim <= 60
    assert planted.count("b") >= 180
    assert set(planted) <= {"b", None}


def test_the_verdict_follows_the_metrics_direction_and_never_says_equal():
    rng = np.random.default_rng(1)

    def verdict(advantage, metric):
        return dataset_verdict(compare_searches(simulated(rng, ["x"], advantage), ["x"], LABELS, metric), "score", 3)

    assert verdict(0.3, RMSE).startswith("b is better than every other")
    upside_down = verdict(0.3, Metric("F1", maximize=True))
    assert "a is better than b" in upside_down
    assert "inconclusive" in upside_down
    assert "repeats would be likely" in verdict(0, RMSE)
    assert "equal" not in verdict(0, RMSE)


def test_ranks_are_tested_only_with_enough_datasets():
    names = list("uvwxyz")
    scores = simulated(np.random.default_rng(2), names, 0.3)
    many, few = rank(scores, names, LABELS, RMSE), rank(scores, names[:3], LABELS, RMSE)
    assert (many.mean_ranks.index[0], many.mean_ranks["b"], many.is_significant) == ("b", 1, True)
    assert (few.p, few.critical_difference) == (None, None)
    assert rank(scores, names, LABELS, Metric("F1", maximize=True)).mean_ranks["b"] == 3
