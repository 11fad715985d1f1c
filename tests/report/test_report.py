"""Whole reports, from real runs."""

import os
import re
import shutil
import subprocess
from html import escape

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from moltune.coordinator.submit import cancel
from moltune.report.figures import best_so_far
from moltune.report.folder import write_report
from moltune.report.results import load_results
from moltune.report.terminal import print_document
from moltune.worker.pool import work
from tests.support import studies, submitted, toy, wait_for

DATASET = "=1+1 <b>a|b</b>"
LABELS = ["_x_ $a^$ 50% \\b [red]", "@é\N{GREEK SMALL LETTER ALPHA}溶 *&# {"]


def report(database, folder):
    document = write_report(load_results(database, "toy"), folder)
    for name in ("report.md", "tables.tex", "ttests.csv"):
        assert not re.search(r"\b(nan|inf|None)\b", (folder / name).read_text(), re.IGNORECASE)
    return document, (folder / "report.md").read_text()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    optimizers = [{"name": name, "label": label} for name, label in zip(["random", "cmaes"], LABELS, strict=True)]
    database = submitted(f"sqlite:///{folder}/db", toy(datasets=[DATASET], optimizers=optimizers, repeats=3))
    work(database, 1)
    return database, folder, report(database, folder)[0]


def test_the_csv_files_hold_what_the_tests_were_made_from(awkward):
    _, folder, _ = awkward
    trials, fits, ttests, (comparison,) = (
        *(pd.read_csv(folder / f"{name}.csv") for name in ("trials", "final_fits", "ttests")),
        pd.read_csv(folder / "comparisons.csv").itertuples(),
    )
    assert (len(trials), len(fits), len(ttests)) == (72, 42, 9)
    assert set(trials["state"]) == {"COMPLETE", "PRUNED"}
    assert pd.read_csv(folder / "trials.csv", dtype=str)["rate"].str.len().max() == 6
    for row in ttests.itertuples():
        own = fits[fits["repeat"] == row.repeat].groupby("optimizer")[row.part]
        expected = stats.ttest_ind(own.get_group(row.first), own.get_group(row.second), equal_var=False)
        assert (row.t, row.p, row.h) == pytest.approx((*expected, int(expected.pvalue < 0.05)))
    means = fits.groupby(["optimizer", "repeat"])["test"].mean()
    expected = stats.ttest_rel(means[comparison.first], means[comparison.second])
    assert (comparison.p, comparison.low, comparison.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_users_text_stays_text(awkward, capsys):
    _, folder, document = awkward
    print_document(document)
    printed = capsys.readouterr().out
    html = (folder / "report.html").read_text()
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render((folder / "report.md").read_text())
    for label in LABELS:
        assert label in printed
        assert f"<td>{escape(label)}</td>" in html
        assert f"<td>{escape(label)}</td>" in rendered
    for page in (html, rendered):
        assert escape(DATASET) in page
        assert "<b>" not in page
    assert set(pd.read_csv(folder / "trials.csv")["dataset"]) == {f"'{DATASET}"}
    assert set(pd.read_csv(folder / "ttests.csv")["second"]) == {f"'{LABELS[1]}"}


def test_the_page_stands_alone_and_leads_with_the_optimisers(awkward):
    _, folder, _ = awkward
    html = (folder / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^"]{0,10})', html)
    assert set(sources) == {"data:image"}
    assert len(sources) == len(list((folder / "figures").glob("*.pdf"))) == 6
    assert html.index("Which optimiser is better?") < html.index("splits overlap") < html.index("The settings found")


def test_the_latex_compiles(awkward):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")
    _, folder, _ = awkward
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "tables.tex"],
        cwd=folder,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_best_so_far_ignores_pruned_trials(awkward):
    results = load_results(awkward[0], "toy")
    search = results.searches[0]
    expected = search.trials["value"].where(search.trials["state"] == "COMPLETE").cummin().ffill()
    assert best_so_far(search, results, search.trials["number"] + 1, False).tolist() == expected.tolist()


def test_a_report_before_any_work_says_what_is_missing(sqlite_url, tmp_path):
    database = submitted(sqlite_url, toy(repeats=2))
    _, text = report(database, tmp_path)
    assert "Not finished: bowl / random / repeat 0 (0 trials" in text
    assert "inconclusive. No pair can be tested" in text
    cancel(database, "toy")
    assert "Cancelled: " in report(database, tmp_path)[1]


def test_one_repeat_names_no_winner_and_gaps_get_words(sqlite_url, tmp_path):
    database = submitted(sqlite_url, toy(optimizers=["random", "tpe", "broken"], model={"final_fits": 1}))
    work(database, 1)
    _, text = report(database, tmp_path)
    for words in (
        "cannot tell which optimiser",
        "too few fits",
        "no completed trial",
        "cannot sample",
        "not the optimisers",
    ):
        assert words in text
    assert not (tmp_path / "comparisons.csv").exists()


def test_a_wall_clock_comparison_on_mixed_backends_is_flagged(sqlite_url, tmp_path, start):
    database = submitted(sqlite_url, toy(optimizers=["random"], budget={"seconds": 2}, model={"step_seconds": 0.05}))
    other = start("worker", env={"TOY_BACKEND": "other", "TOY_STALL_AFTER": "1"})
    wait_for(lambda: studies(database)[0].trials)
    other.terminate()
    other.finish()
    assert "mixed workers" not in report(database, tmp_path)[1]
    work(database, 1)
    assert "mixed workers of different speeds: other on abacus (cpu) and toy on abacus" in report(database, tmp_path)[1]


@pytest.mark.parametrize(("trials", "warned"), [(6, True), (12, False)])
def test_a_cmaes_search_that_never_adapted_is_named(trials, warned, sqlite_url, tmp_path):
    database = submitted(sqlite_url, toy(optimizers=["cmaes"], budget={"trials": trials}))
    work(database, 1)
    assert ("never reached a second generation" in report(database, tmp_path)[1]) == warned
