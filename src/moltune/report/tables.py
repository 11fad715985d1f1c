"""The report's tables of results."""

from collections.abc import Sequence

from moltune.data.split import PARTS
from moltune.db.records import Outcome
from moltune.experiment.space import Params, Space
from moltune.report.comparison import Ranking, SearchComparison, SettingTest, by_repeat
from moltune.report.document import Table, number, p_value, setting_value, t_value
from moltune.report.results import Results, Search
from moltune.report.statistics import Sample

_MOST_SETTING_COLUMNS = 6


def spread(sample: Sample) -> str:
    if sample.n == 0:
        return "-"
    return number(sample.mean) + (f" ± {number(sample.std)}" if sample.n > 1 else "")


def searches_table(results: Results, dataset: str) -> Table:
    scores = results.scores
    table = by_repeat(scores, dataset, results.spec.labels)
    seconds = scores[scores["dataset"] == dataset].groupby("optimizer")["seconds"].mean()
    rows = [
        [label, str(table[label].count()), spread(Sample.of(table[label].dropna())), f"{seconds[label]:.1f}"]
        if label in seconds
        else [label, "0", "-", "-"]
        for label in table
    ]
    caption = f"{dataset}: whole searches, mean ± standard deviation over repeats"
    return Table(caption, ["optimiser", "repeats", results.score_name, "seconds per search"], rows)


def comparisons_table(results: Results, dataset: str, comparisons: Sequence[SearchComparison]) -> Table:
    rows = [
        [
            c.first,
            c.second,
            str(c.differences.n),
            number(c.differences.mean if c.differences.n else None),
            c.test.note or f"{number(c.test.low)} to {number(c.test.high)}",
            p_value(c.test.p),
            p_value(c.p_holm),
            f"{c.first_wins}:{c.second_wins}",
        ]
        for c in comparisons
    ]
    header = ["first", "second", "repeats", "difference", "95% interval", "p", "Holm p", "wins"]
    return Table(f"{dataset}: paired t-tests on {results.score_name}, first minus second", header, rows, 2)


def ranks_table(ranking: Ranking) -> Table:
    rows = [[str(label), f"{rank:.2f}"] for label, rank in ranking.mean_ranks.items()]
    return Table(f"Mean rank over {ranking.datasets} datasets (1 is best)", ["optimiser", "mean rank"], rows)


def _per_search(
    results: Results, caption: str, header: list[str], cells: list[tuple[Search, list[str]]], text: int = 0
) -> Table:
    repeat = ["repeat"] * (results.spec.repeats > 1)
    rows = [[s.study.optimizer, *[str(s.study.repeat)] * len(repeat), *row] for s, row in cells]
    return Table(caption, ["optimiser", *repeat, *header], rows, 1 + len(repeat) + text)


def settings_table(results: Results, dataset: str) -> Table:
    space = results.spec.space
    one_column = len(space) > _MOST_SETTING_COLUMNS
    header = ["setting"] if one_column else list(space)
    rows = []
    for search in results.on(dataset):
        if search.best_setting is None:
            words = "no completed trial" if search.study.is_over else "still searching"
            rows.append((search, [*["-"] * len(header), words]))
            continue
        edges = on_edge(space, search.best_setting)
        values = {name: setting_value(value) + "*" * (name in edges) for name, value in search.best_setting.items()}
        if one_column:
            cells = [", ".join(f"{name}={value}" for name, value in values.items())]
        else:
            cells = [values.get(name, "-") for name in space]
        rows.append((search, [*cells, number(search.best_value)]))
    header.append(f"validation {results.metric.name}")
    return _per_search(results, f"{dataset}: the best setting found", header, rows, int(one_column))


def on_edge(space: Space, setting: Params) -> list[str]:
    """Hyperparameters at an end of their range; without a grid, within 2% of one."""
    return [
        name
        for name, value in setting.items()
        if space[name].choices is None
        and not space[name].is_fixed
        and abs(space[name].position(value) - 0.5) >= (0.5 if space[name].step else 0.48) - 1e-9
    ]


def counts_table(results: Results, dataset: str) -> Table:
    searches = results.on(dataset)
    outcomes = [o for o in Outcome if o != Outcome.OUT_OF_TIME or results.spec.budget.seconds]
    generations = any(search.generations is not None for search in searches)
    rows = [
        (
            search,
            [
                str(search.finished),
                *(str(search.count(outcome)) for outcome in outcomes),
                *(f"{search.trials[column].sum():.1f}" for column in ("sampling_seconds", "training_seconds")),
                *["-" if search.generations is None else str(search.generations)] * generations,
            ],
        )
        for search in searches
    ]
    header = ["trials", *map(str, outcomes), "sampling s", "training s", *["generations"] * generations]
    return _per_search(results, f"{dataset}: trials", header, rows)


def fits_table(results: Results, dataset: str) -> Table:
    rows = [
        (search, [str(len(search.fits)), *(spread(Sample.of(search.fits[part])) for part in PARTS)])
        for search in results.on(dataset)
    ]
    caption = f"{dataset}: {results.metric.name} of the final fits, mean ± standard deviation"
    return _per_search(results, caption, ["fits", *PARTS], rows)


def ttests_table(results: Results, dataset: str, tests: Sequence[SettingTest]) -> Table:
    repeat = ["repeat"] * (results.spec.repeats > 1)
    rows = [
        [
            *[str(t.repeat)] * len(repeat),
            t.part,
            t.first,
            t.second,
            t.test.note or t_value(t.test.t),
            p_value(t.test.p),
            p_value(t.p_holm),
            "-" if t.h is None else str(t.h),
        ]
        for t in tests
    ]
    header = [*repeat, "part", "first", "second", "t", "p", "Holm p", "h"]
    return Table(f"{dataset}: Welch t-tests between the settings' final fits", header, rows, len(repeat) + 3)
