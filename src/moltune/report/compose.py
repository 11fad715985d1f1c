"""Put the report together: the verdict first, then the evidence for it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from moltune.report import figures, tables
from moltune.report.comparison import FEWEST_DATASETS_FOR_FRIEDMAN, SearchComparison, SettingTest, rank
from moltune.report.document import Block, Bullets, Document, Heading, Paragraph, Plot, counted, p_value
from moltune.report.importance import importances
from moltune.report.paper import paper_section
from moltune.report.provenance import provenance_section
from moltune.report.results import Results
from moltune.report.verdict import caveats, verdict, warnings


def compose(results: Results, tests: Sequence[SettingTest], comparisons: Sequence[SearchComparison]) -> Document:
    blocks: list[Block] = [Paragraph(text, prominent=True) for text in verdict(results, comparisons)]
    if alerts := list(warnings(results)):
        blocks.append(Bullets(alerts))
    if results.spec.repeats > 1:
        blocks += _optimizers(results, comparisons)
    for dataset in results.datasets:
        blocks += _settings(results, dataset, [test for test in tests if test.dataset == dataset])
    blocks += paper_section(results, tests)
    return Document(results.spec.name, blocks, list(provenance_section(results)))


def _plot_name(results: Results, dataset: str, what: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", dataset.lower())
    return re.sub("-+", "-", f"{results.spec.dataset_names.index(dataset) + 1}-{slug}-{what}")


def _optimizers(results: Results, comparisons: Sequence[SearchComparison]) -> Iterator[Block]:
    yield Heading("Which optimiser is better?")
    method = (
        "Each search counts once, and searches of one repeat are paired. Wins count the repeats in which the first "
        f"and the second did better. Holm's p allows for all {counted(len(comparisons), 'comparison')} made here; "
        "the intervals do not."
    )
    if comparisons:
        yield Paragraph(" ".join([method, *caveats(results)]))
    for dataset in results.datasets:
        name = partial(_plot_name, results, dataset)
        own = [c for c in comparisons if c.dataset == dataset]
        yield tables.searches_table(results, dataset)
        if own:
            yield tables.comparisons_table(results, dataset, own)
        if any(search.is_done for search in results.on(dataset)):
            caption = f"{dataset}: each search is a point, and the line is their mean."
            yield Plot(name("searches"), caption, partial(figures.replicates, results, dataset))
        if tested := [c for c in own if c.test.p is not None]:
            caption = f"{dataset}: paired differences with 95% intervals. Filled points have a Holm p below 0.05."
            yield Plot(name("differences"), caption, partial(figures.differences, results, tested))
    yield from _ranks(results)


def _ranks(results: Results) -> Iterator[Block]:
    ranking = rank(results.scores, results.datasets, results.spec.labels, results.metric)
    if ranking is None:
        return
    yield tables.ranks_table(ranking)
    if ranking.critical_difference is None:
        yield Paragraph(
            f"Ranks are not tested: Friedman's test needs {FEWEST_DATASETS_FOR_FRIEDMAN} datasets and 3 optimisers."
        )
        return
    finding = "the optimisers differ" if ranking.is_significant else "inconclusive"
    yield Paragraph(f"Friedman's test across datasets: {finding} (p {p_value(ranking.p or 1.0)}).")
    caption = "Mean ranks. A bar joins optimisers that Nemenyi's test cannot tell apart."
    yield Plot("ranks", caption, partial(figures.critical_difference, ranking))


def _settings(results: Results, dataset: str, tests: Sequence[SettingTest]) -> Iterator[Block]:
    spec, searches = results.spec, results.on(dataset)
    name = partial(_plot_name, results, dataset)
    yield Heading(f"The settings found on {dataset}")
    yield tables.settings_table(results, dataset)
    if any(tables.on_edge(spec.space, search.best_setting or {}) for search in searches):
        yield Paragraph("A star marks a value on the edge of its range: a better one may lie outside.")
    yield tables.counts_table(results, dataset)
    if failed := [
        f"{search.study.title(spec)}, {count} failed: {reason}"
        for search in searches
        for reason, count in search.failures.items()
    ]:
        yield Bullets(failed)
    if spec.model.final_fits:
        yield tables.fits_table(results, dataset)
    if tests:
        yield tables.ttests_table(results, dataset, tests)
        yield Paragraph(
            "These t-tests compare the settings found, not the optimisers: they measure only how training varies "
            "on one split. A negative t means that the first has the lower mean; h is 1 where p < 0.05, "
            "and Holm's p allows for the other pairs of the same part."
        )
    if spec.repeats == 1 and any(len(search.fits) for search in searches):
        caption = f"{dataset}: each final fit is a point, and the line is their mean."
        yield Plot(name("fits"), caption, partial(figures.replicates, results, dataset))
    if not (ended := [search for search in searches if search.best_setting is not None]):
        return
    bands = " Lines are medians over repeats; bands span the middle half." if spec.repeats > 1 else ""
    yield Plot(
        name("progress"),
        f"{dataset}: the best completed trial so far.{bands}",
        partial(figures.progress, results, ended),
    )
    caption = f"{dataset}: every trial's score. Grey points were pruned, at the score they had reached."
    yield Plot(name("trials"), caption, partial(figures.history, results, dataset))
    if any(search.is_done for search in searches):
        means = " Diamonds are means over repeats." if spec.repeats > 1 else ""
        caption = f"{dataset}: score against the time that the search took.{means}"
        yield Plot(name("time"), caption, partial(figures.score_against_time, results, dataset))
    if shares := importances(results, dataset):
        caption = f"{dataset}: what set the best completed trials apart from the other completed ones (PED-ANOVA)."
        yield Plot(name("importance"), caption, partial(figures.importance, shares))
