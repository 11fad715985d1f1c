"""The plots. Each is a page's text width, with colours that survive colour blindness."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from moltune.db.records import Outcome
from moltune.report.comparison import Ranking, SearchComparison, by_repeat
from moltune.report.results import Results, Search

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A label with $ in it is text.
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
}
_WIDTH = 7.0
COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#888888",
]
GREY = "#777777"


def blank_figure(height: float) -> Figure:
    return Figure((_WIDTH, height), layout="constrained")


def _colours(results: Results) -> dict[str, str]:
    return dict(zip(results.spec.labels, cycle(COLOURS)))


def _legend(figure: Figure, results: Results) -> None:
    handles = [Line2D([], [], color=colour, lw=3) for colour in _colours(results).values()]
    figure.legend(handles, results.spec.labels, loc="outside upper center", ncols=min(4, len(handles)))


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def best_so_far(search: Search, results: Results, grid: np.ndarray, by_seconds: bool) -> np.ndarray:
    """The best completed value at each point of `grid`; NaN before the first."""
    complete = search.trials[search.trials["outcome"] == Outcome.COMPLETE]
    at = (complete["elapsed"] if by_seconds else complete["number"] + 1).to_numpy()
    order = np.argsort(at)
    best = results.metric.loss(np.minimum.accumulate(results.metric.loss(complete["value"].to_numpy()[order])))
    return np.append(np.nan, best)[np.searchsorted(at[order], grid, side="right")]


def progress(results: Results, searches: Sequence[Search]) -> Figure:
    figure = blank_figure(3.1)
    panels = figure.subplots(1, 2, sharey=True)
    settled = []
    for axes, by_seconds in zip(panels, (False, True), strict=True):
        for label, colour in _colours(results).items():
            if not (own := [search for search in searches if search.study.optimizer == label]):
                continue
            if by_seconds:
                grid = np.linspace(0, max(search.seconds for search in own), 400)
            else:
                grid = np.arange(1, max(len(search.trials) for search in own) + 1, dtype=float)
            curves = np.array([best_so_far(search, results, grid, by_seconds) for search in own])
            low, middle, high = np.percentile(curves, [25, 50, 75], axis=0)
            axes.step(grid, middle, where="post", color=colour)
            axes.fill_between(grid, low, high, step="post", color=colour, alpha=0.15, lw=0)
            if not by_seconds:
                settled += [*low[len(grid) // 20 :], *high[len(grid) // 20 :]]
        axes.set_xlabel("seconds of search" if by_seconds else "trials")
    panels[0].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    # One terrible first trial would flatten everything after it.
    if (finite := np.array(settled)[np.isfinite(settled)]).size and (span := np.ptp(finite)):
        panels[0].set_ylim(finite.min() - span / 10, finite.max() + span / 10)
    panels[0].set_ylabel(f"best validation {results.metric.name} so far")
    _legend(figure, results)
    return figure


def history(results: Results, dataset: str) -> Figure:
    labels, trials = results.spec.labels, results.trials
    columns = len(labels) if len(labels) <= 4 else 3 if len(labels) in (5, 6, 9) else 4
    rows = -(-len(labels) // columns)
    figure = blank_figure(0.6 + 1.6 * rows)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (label, colour) in zip(panels, _colours(results).items(), strict=False):
        own = trials[(trials["dataset"] == dataset) & (trials["optimizer"] == label)]
        for outcome, style in [
            (Outcome.PRUNED, {"c": "#cccccc", "s": 4}),
            (Outcome.COMPLETE, {"c": colour, "s": 7}),
        ]:
            chosen = own[own["outcome"] == outcome]
            axes.scatter(chosen["number"] + 1, chosen["value"], lw=0, **style)
        axes.set_title(label, fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    for axes in panels[len(labels) :]:
        axes.set_visible(False)
    figure.supxlabel("trial", fontsize=9)
    figure.supylabel(f"validation {results.metric.name}", fontsize=9)
    return figure


def replicates(results: Results, dataset: str) -> Figure:
    labels = results.spec.labels
    if results.spec.repeats > 1:
        table = by_repeat(results.scores, dataset, labels)
    else:
        fits = results.final_fits
        table = by_repeat(
            fits.drop(columns="repeat").rename(columns={"fit": "repeat", "test": "score"}), dataset, labels
        )
    figure = blank_figure(0.8 + 0.38 * len(labels))
    axes = figure.subplots()
    for row, (label, colour) in enumerate(_colours(results).items()):
        axes.scatter(table[label], row + np.linspace(-0.2, 0.2, len(table)), s=16, color=colour, alpha=0.7, lw=0)
        axes.plot([table[label].mean()] * 2, [row - 0.32, row + 0.32], color="black", lw=1.5)
    label_rows(axes, labels)
    axes.set_xlabel(f"{results.score_name} ({'higher' if results.metric.maximize else 'lower'} is better)")
    return figure


def differences(results: Results, comparisons: Sequence[SearchComparison]) -> Figure:
    figure = blank_figure(0.9 + 0.22 * len(comparisons))
    axes = figure.subplots()
    axes.axvline(0, color="black", lw=0.8)
    for row, c in enumerate(comparisons):
        colour = COLOURS[1] if c.is_significant else GREY
        axes.plot(np.array([c.test.low, c.test.high]), [row, row], color=colour)
        axes.plot(c.differences.mean, row, "o", color=colour, mfc=colour if c.is_significant else "white", ms=5)
    label_rows(axes, [f"{c.first} \N{MINUS SIGN} {c.second}" for c in comparisons])
    side = "right" if results.metric.maximize else "left"
    axes.set_xlabel(f"difference in {results.score_name} ({side} of zero: the first is better)")
    return figure


def score_against_time(results: Results, dataset: str) -> Figure:
    figure = blank_figure(3.2)
    axes, scores = figure.subplots(), results.scores
    for label, colour in _colours(results).items():
        own = scores[(scores["dataset"] == dataset) & (scores["optimizer"] == label)]
        axes.scatter(own["seconds"], own["score"], s=14, color=colour, alpha=0.45, lw=0)
        axes.scatter(own["seconds"].mean(), own["score"].mean(), s=60, color=colour, marker="D", edgecolor="white")
    axes.set(xlabel="seconds of search", ylabel=results.score_name)
    axes.set_xlim(left=0)
    _legend(figure, results)
    return figure


def importance(shares: dict[str, float]) -> Figure:
    figure = blank_figure(0.7 + 0.25 * len(shares))
    axes = figure.subplots()
    axes.bar_label(axes.barh(range(len(shares)), list(shares.values()), color=GREY), fmt="%.2f", padding=3)
    label_rows(axes, list(shares))
    axes.set(xlim=(0, 1.05), xlabel="share of importance")
    return figure


def critical_difference(ranking: Ranking) -> Figure:
    """After Demšar (2006): a bar joins each run of optimisers whose ranks cannot be told apart."""
    ranks, count = ranking.mean_ranks.to_numpy(), len(ranking.mean_ranks)
    assert ranking.critical_difference is not None
    # Nemenyi's test follows only a significant Friedman test.
    reach = ranking.critical_difference if ranking.is_significant else np.inf
    ends = [int(np.flatnonzero(ranks - rank < reach)[-1]) for rank in ranks]
    runs = [(start, end) for start, end in enumerate(ends) if end > start and (start == 0 or end > ends[start - 1])]
    half = -(-count // 2)
    depth = 1 + 0.5 * len(runs) + half
    figure = blank_figure(1.0 + 0.22 * depth)
    axes = figure.subplots()
    for level, (start, end) in enumerate(runs):
        axes.plot(
            [ranks[start] - 0.03, ranks[end] + 0.03],
            [0.6 + 0.5 * level] * 2,
            color=COLOURS[1],
            lw=3,
            zorder=3,
        )
    for index, (label, rank) in enumerate(ranking.mean_ranks.items()):
        left = index < half
        y, x = 1 + 0.5 * len(runs) + (index if left else count - 1 - index), 1 if left else count
        axes.plot([rank, rank, x], [0, y, y], color="black", lw=0.8, clip_on=False)
        axes.text(x, y, f"  {label} ({rank:.2f})  ", ha="right" if left else "left", va="center")
    axes.set(xlim=(1, count), ylim=(depth, 0), xticks=range(1, count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.set_title(f"mean rank (critical difference {ranking.critical_difference:.2f})", fontsize=9)
    return figure
