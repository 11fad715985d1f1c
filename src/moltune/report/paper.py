"""The published figures beside ours."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from moltune.data.split import PARTS
from moltune.experiment.load import load_experiment
from moltune.experiment.published import CITATION, preset_for, published_rows
from moltune.report.comparison import SettingTest, by_repeat
from moltune.report.document import Block, Heading, Paragraph, Table, listed, p_value, setting_value, t_value
from moltune.report.results import Results
from moltune.report.statistics import Sample, welch
from moltune.report.tables import spread

Row = dict[str, str]


def paper_section(results: Results, tests: Sequence[SettingTest]) -> Iterator[Block]:
    key = results.spec.published
    if key is None:
        return
    yield Heading("Beside the published results")
    yield Paragraph(
        f"The paper is {CITATION}. It states neither its split nor its number of epochs, and a split alone moves "
        "the test RMSE by about 0.1 on ESOL and 0.3 on FreeSolv. Optuna's CMA-ES of 2021 cannot be restored. "
        "Its standard deviations are converted to divide by n - 1, and its t is recomputed from its means."
    )
    if changes := _departures(results, key):
        yield Paragraph(f"This run is not the paper's protocol: it has another {listed(changes)}.", prominent=True)
    for dataset in results.datasets:
        rows = {
            row["optimizer"]: row
            for row in published_rows(key)
            if row["dataset"] == dataset and row["optimizer"] in results.spec.labels
        }
        if rows and all(row["test_mean"] for row in rows.values()):
            yield _fits_beside(results, dataset, rows)
            if own := [t for t in tests if (t.dataset, t.repeat) == (dataset, 0) and {t.first, t.second} <= set(rows)]:
                yield _tests_beside(dataset, rows, own)
        elif rows:
            yield from _searches_beside(results, dataset, rows)


def _departures(results: Results, key: str) -> list[str]:
    ours, preset = results.spec, load_experiment(preset_for(key))
    changes = [part for part in ("budget", "space") if getattr(ours, part) != getattr(preset, part)]
    if not preset.model.model_dump().items() <= ours.model.model_dump().items():
        changes.append("model table")
    return (
        changes
        + ["number of repeats"] * (ours.repeats != preset.repeats)
        + ["pruner"] * (ours.pruner.name != preset.pruner.name)
    )


def _sample(row: Row, part: str) -> Sample:
    return Sample.from_population_std(float(row[f"{part}_mean"]), float(row[f"{part}_std"]), int(row["n"]))


def _fits_beside(results: Results, dataset: str, published: dict[str, Row]) -> Table:
    names = [name for name in results.spec.space if name in next(iter(published.values()))]
    rows = []
    for search in results.on(dataset):
        if search.study.repeat == 0 and (row := published.get(search.study.optimizer)):
            setting = " / ".join(setting_value(search.best_setting[n]) for n in names) if search.best_setting else "-"
            ours = [spread(Sample.of(search.fits[part])) for part in PARTS]
            theirs = [spread(_sample(row, part)) for part in PARTS]
            rows.append([search.study.optimizer, "ours", setting, str(search.finished), *ours])
            rows.append(["", f"Table {row['table']}", " / ".join(row[n] for n in names), row["trials"], *theirs])
    caption = f"{dataset}: RMSE here and in the paper (setting: {' / '.join(names)})"
    return Table(caption, ["optimiser", "source", "setting", "trials", *PARTS], rows, 3)


def _tests_beside(dataset: str, published: dict[str, Row], tests: Sequence[SettingTest]) -> Table:
    rows = []
    for ours in tests:
        theirs = welch(_sample(published[ours.first], ours.part), _sample(published[ours.second], ours.part))
        cells = [cell for test in (ours.test, theirs) for cell in (t_value(test.t), p_value(test.p))]
        rows.append([ours.part, ours.first, ours.second, *cells])
    header = ["part", "first", "second", "our t", "our p", "paper's t", "paper's p"]
    return Table(f"{dataset}: Welch t-tests here and in the paper", header, rows, 3)


def _searches_beside(results: Results, dataset: str, published: dict[str, Row]) -> Iterator[Table]:
    scores = by_repeat(results.scores, dataset, list(published))
    ours = {label: Sample.of(scores[label].dropna()) for label in published}
    theirs = {label: _sample(row, "valid") for label, row in published.items()}
    yield Table(
        f"{dataset}: whole searches here and in the paper",
        ["optimiser", f"our {results.score_name}", "Table 9: best validation RMSE"],
        [[label, spread(ours[label]), spread(theirs[label])] for label in published],
    )
    yield Table(
        f"{dataset}: the paper's unpaired test between searches",
        ["first", "second", "our t", "paper's t"],
        [
            [a, b, t_value(welch(ours[a], ours[b]).t), t_value(welch(theirs[a], theirs[b]).t)]
            for a, b in combinations(published, 2)
        ],
        2,
    )
