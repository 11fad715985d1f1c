"""The tests themselves, on plain numbers. Where one is undefined, the result says why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
POWER = 0.8
MOST_REPEATS = 1000


@dataclass(frozen=True)
class Sample:
    mean: float
    std: float  # divides by n - 1
    n: int

    @classmethod
    def of(cls, values: ArrayLike) -> "Sample":
        array = np.asarray(values, dtype=float)
        mean = float(array.mean()) if array.size else 0.0
        std = float(array.std(ddof=1)) if array.size > 1 else 0.0
        # Equal values can leave rounding noise, which would give an enormous t.
        return cls(mean, std if std > 1e-12 * abs(mean) else 0.0, array.size)

    @classmethod
    def from_population_std(cls, mean: float, std: float, n: int) -> "Sample":
        return cls(mean, std * math.sqrt(n / (n - 1)), n)


@dataclass(frozen=True)
class Test:
    t: float | None = None
    p: float | None = None
    low: float | None = None  # the 95% interval of a paired difference
    high: float | None = None
    note: str = ""


def welch(first: Sample, second: Sample) -> Test:
    """Two-sided. A negative t means that `first` has the lower mean."""
    if min(first.n, second.n) < 2:
        return Test(note="too few fits")
    if first.std == second.std == 0:
        return Test(note="no variance")
    result = stats.ttest_ind_from_stats(
        first.mean, first.std, first.n, second.mean, second.std, second.n, equal_var=False
    )
    return Test(float(result.statistic), float(result.pvalue))


def paired(differences: Sample) -> Test:
    if differences.n < 2:
        return Test(note="too few repeats")
    if differences.std == 0:
        return Test(note="no variance")
    error, freedom = differences.std / math.sqrt(differences.n), differences.n - 1
    t, margin = differences.mean / error, float(stats.t.isf(ALPHA / 2, freedom)) * error
    return Test(t, float(2 * stats.t.sf(abs(t), freedom)), differences.mean - margin, differences.mean + margin)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """A test that could not be made still counts in the family, so a partial report is never bolder."""
    # statsmodels has this, but runs a full garbage collection in every call.
    raw = np.array([1.0 if p is None else p for p in p_values])
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return [None if p is None else float(value) for p, value in zip(p_values, adjusted, strict=True)]


def repeats_needed(differences: Sample, comparisons: int) -> int | None:
    """Repeats that would detect a difference of this size four times in five; None if over MOST_REPEATS."""
    if differences.std == 0:
        return None
    repeats = np.arange(differences.n + 1, MOST_REPEATS + 1)
    threshold = stats.t.isf(ALPHA / comparisons / 2, repeats - 1)
    power = stats.nct.sf(threshold, repeats - 1, abs(differences.mean) / differences.std * np.sqrt(repeats))
    enough = repeats[power >= POWER]
    return int(enough[0]) if enough.size else None


def friedman(ranks: np.ndarray) -> float | None:
    """The p-value for ranks shaped (datasets, optimisers), or None if every dataset is one big tie."""
    return float(stats.friedmanchisquare(*ranks.T).pvalue) if np.ptp(ranks) else None


def critical_difference(optimizers: int, datasets: int) -> float:
    """Nemenyi's, at ALPHA: mean ranks closer than this cannot be told apart."""
    q = stats.studentized_range.isf(ALPHA, optimizers, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(optimizers * (optimizers + 1) / (6 * datasets)))
