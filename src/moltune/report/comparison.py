"""Which numbers are tested against which."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import pandas as pd

from moltune.data.split import PARTS
from moltune.problems.base import Metric
from moltune.report.results import Results
from moltune.report.statistics import ALPHA, Sample, Test, critical_difference, friedman, holm, paired, welch

FEWEST_DATASETS_FOR_FRIEDMAN = 5


@dataclass(frozen=True)
class SettingTest:
    """Welch's test between the final fits of two searches' best settings."""

    dataset: str
    repeat: int
    part: str
    first: str
    second: str
    test: Test
    p_holm: float | None

    @property
    def h(self) -> int | None:
        return None if self.test.p is None else int(self.test.p < ALPHA)


@dataclass(frozen=True)
class SearchComparison:
    """The paired test between two optimisers' whole searches. Differences are first minus second."""

    dataset: str
    first: str
    second: str
    differences: Sample
    first_wins: int
    second_wins: int
    test: Test
    p_holm: float | None
    metric: Metric

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA

    @property
    def leader(self) -> str:
        return self.first if self.metric.loss(self.differences.mean) <= 0 else self.second

    @property
    def follower(self) -> str:
        return self.second if self.leader == self.first else self.first


@dataclass(frozen=True)
class Ranking:
    mean_ranks: pd.Series  # best first
    datasets: int
    p: float | None  # Friedman's, where there are enough datasets and optimisers
    critical_difference: float | None

    @property
    def is_significant(self) -> bool:
        return self.p is not None and self.p < ALPHA


def compare_all(results: Results) -> tuple[list[SettingTest], list[SearchComparison]]:
    """Whole searches are compared only where there are repeats."""
    spec, tests = results.spec, compare_settings(results)
    if spec.repeats == 1:
        return tests, []
    return tests, compare_searches(results.scores, results.datasets, spec.labels, results.metric)


def compare_settings(results: Results) -> list[SettingTest]:
    """Holm's family is the pairs of one dataset, repeat and part."""
    if not results.spec.model.final_fits:
        return []
    searches = {(s.study.dataset, s.study.repeat, s.study.optimizer): s for s in results.searches}
    pairs = list(combinations(results.spec.labels, 2))
    found = []
    for dataset, repeat, part in product(results.datasets, range(results.spec.repeats), PARTS):
        tests = []
        for pair in pairs:
            both = [searches[dataset, repeat, label] for label in pair]
            if all(search.is_done for search in both):
                tests.append(welch(*(Sample.of(search.fits[part]) for search in both)))
            else:
                tests.append(Test(note="search failed" if all(s.study.is_over for s in both) else "not finished"))
        for pair, test, p_holm in zip(pairs, tests, holm([test.p for test in tests]), strict=True):
            found.append(SettingTest(dataset, repeat, part, *pair, test, p_holm))
    return found


def compare_searches(
    scores: pd.DataFrame, datasets: Sequence[str], labels: Sequence[str], metric: Metric
) -> list[SearchComparison]:
    """Holm's family is every pair on every dataset: more datasets must not mean more false winners."""
    cases = []
    for dataset in datasets:
        table = by_repeat(scores, dataset, labels)
        cases += [(dataset, a, b, (table[a] - table[b]).dropna().to_numpy()) for a, b in combinations(labels, 2)]
    tests = [paired(Sample.of(gaps)) for *_, gaps in cases]
    return [
        SearchComparison(
            dataset,
            first,
            second,
            Sample.of(gaps),
            int((metric.loss(gaps) < 0).sum()),
            int((metric.loss(gaps) > 0).sum()),
            test,
            p_holm,
            metric,
        )
        for (dataset, first, second, gaps), test, p_holm in zip(cases, tests, holm([t.p for t in tests]), strict=True)
    ]


def by_repeat(scores: pd.DataFrame, dataset: str, labels: Sequence[str]) -> pd.DataFrame:
    """Scores as repeats x optimisers, blank where a search is not done."""
    own = scores[scores["dataset"] == dataset]
    return own.pivot(index="repeat", columns="optimizer", values="score").reindex(columns=labels).astype(float)


def rank(scores: pd.DataFrame, datasets: Sequence[str], labels: Sequence[str], metric: Metric) -> Ranking | None:
    """Each dataset ranks the optimisers by their mean over the repeats that all of them finished."""
    means = pd.DataFrame([by_repeat(scores, dataset, labels).dropna().mean() for dataset in datasets]).dropna()
    if len(means) < 2 or len(labels) < 2:
        return None
    ranks = metric.loss(means).rank(axis="columns")
    enough = len(means) >= FEWEST_DATASETS_FOR_FRIEDMAN and len(labels) >= 3
    return Ranking(
        ranks.mean().sort_values(kind="stable"),
        len(means),
        friedman(ranks.to_numpy()) if enough else None,
        critical_difference(len(labels), len(means)) if enough else None,
    )
