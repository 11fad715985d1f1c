"""What `tune` says about its model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from moltune.db.records import Outcome
from moltune.report import figures as search_figures
from moltune.report.document import Block, Document, Heading, Paragraph, Plot, Table, counted, number, setting_value
from moltune.report.folder import write_document, writing_report
from moltune.report.frames import write_csv
from moltune.report.provenance import provenance_section
from moltune.report.results import Results
from moltune.tuning import figures
from moltune.tuning.assessment import CONTENDERS, RESAMPLES, TREES, Assessment, Estimate


def write_tuning_report(assessment: Assessment, search: Results, folder: Path) -> Document:
    targets = assessment.data.targets
    blocks = [
        *(Paragraph(text, prominent=True) for text in verdict(assessment)),
        *_test_section(assessment),
        *_search_section(assessment, search),
    ]
    title = f"A model of {targets[0] if len(targets) == 1 else counted(len(targets), 'target')}"
    document = Document(title, blocks, [*_worst_section(assessment), *provenance_section(search)])
    with writing_report(folder):
        write_csv(assessment.frame(), folder / "scores.csv")
        write_csv(_test_predictions(assessment), folder / "test_predictions.csv")
        write_document(document, folder)
    return document


def verdict(assessment: Assessment) -> Iterator[str]:
    score = assessment.score("tuned")
    molecules = counted(len(assessment.split.test), "test molecule")
    interval = "" if score.low is None else f" (95% interval {_interval(score)})"
    yield f"The saved model scores {assessment.metric.name} {number(score.value)}{interval} on {molecules}."
    standing = {name: _standing(assessment, name) for name in CONTENDERS[1:]}
    if assessment.tuned.description.setting == assessment.untuned.description.setting:
        yield "Tuning did not help: no trial beat the default setting, so that is the one saved."
    elif standing["untuned"] == "better than":
        yield "Tuning helped: the tuned model is better than the untuned one."
    elif standing["untuned"] == "worse than":
        yield "Tuning did not help: the tuned model is worse than the untuned one, though its trial scored better."
    else:
        yield "Tuning did not help measurably: the test set cannot tell the tuned model from the untuned one."
    if score.low is None:
        yield "The test set is too small for intervals, so treat every score as a rough guess."
    else:
        forest, mean = standing["descriptor forest"], standing["mean"]
        yield f"The saved model is {forest} the descriptor forest, and {mean} predicting the mean."


def _standing(assessment: Assessment, contender: str) -> str:
    _, low, high = assessment.difference(contender)
    if low is None or high is None or not (low > 0 or high < 0):
        return "not measurably different from"
    return "better than" if assessment.metric.loss(low) < 0 else "worse than"


def _interval(estimate: Estimate) -> str:
    return "-" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high)}"


def _test_section(assessment: Assessment) -> Iterator[Block]:
    data, metric = assessment.data, assessment.metric.name
    yield Heading("On the test set")
    rows = []
    for name in CONTENDERS:
        score, difference = assessment.score(name), assessment.difference(name)
        versus = ["-", "-"] if name == "tuned" else [number(difference.value), _interval(difference)]
        rows.append([name, number(score.value), _interval(score), *versus])
    yield Table(f"Test {metric}", ["model", metric, "95% interval", "tuned minus this", "95% interval"], rows)
    train, valid, test = map(len, assessment.split)
    yield Paragraph(
        f"All four learnt from the same {train} rows, and the setting was chosen on {valid} others. The {test} test "
        f"rows decided nothing. Each network is the mean of {counted(len(assessment.tuned.fits), 'fit')}, and the "
        f"forest has {TREES} trees on RDKit descriptors. Intervals come from {RESAMPLES:,} resamples of the test "
        "set. They hold for molecules like these; expect larger errors on a new series."
    )
    by_target = assessment.scorer.by_target(assessment.predicted, assessment.labels)
    if len(data.targets) > 1:
        counts = (~pd.isna(assessment.labels)).sum(axis=0)
        rows = [
            [name, str(counts[target]), *map(number, by_target.get(target, [None] * len(CONTENDERS)))]
            for target, name in enumerate(data.targets)
        ]
        caption = f"Test {'ROC AUC' if data.classify else 'RMSE'} by target"
        if len(by_target) < len(rows):
            caption += "; a dash where the test rows cannot score one"
        yield Table(caption, ["target", "labels", *CONTENDERS], rows)
    yield Plot("scores", "Test scores, with 95% intervals.", partial(figures.scores, assessment))
    caption = "ROC curves on the test set." if data.classify else "The tuned model's predictions for the test set."
    if len(by_target) > figures.MOST_PANELS:
        caption += f" Only the first {figures.MOST_PANELS} targets are drawn."
    yield Plot("roc" if data.classify else "parity", caption, partial(figures.fit_by_target, assessment))


def _search_section(assessment: Assessment, results: Results) -> Iterator[Block]:
    (search,) = results.searches
    tuned, untuned = assessment.tuned.description.setting, assessment.untuned.description.setting
    yield Heading("The search")
    rows = [[name, setting_value(tuned[name]), setting_value(untuned[name])] for name in tuned]
    yield Table("Settings", ["hyperparameter", "tuned", "untuned"], rows)
    yield Paragraph(
        f"Of {counted(search.finished, 'trial')}, {search.count(Outcome.COMPLETE)} ran to the end and "
        f"{search.count(Outcome.FAILED)} failed. The first had the default setting. "
        f"The experiment is stored as {results.spec.name}."
    )
    caption = "Every trial's validation score. Grey points were pruned, at the score they had reached."
    yield Plot("trials", caption, partial(search_figures.history, results, search.study.dataset))


def _worst_section(assessment: Assessment) -> Iterator[Block]:
    yield Heading("The worst predictions")
    yield Plot("worst", "The test molecules with the largest errors.", partial(figures.worst_molecules, assessment))
    rows = [
        [
            str(place),
            assessment.smiles[row],
            assessment.data.targets[target],
            f"{assessment.labels[row, target]:.4g}",
            f"{assessment.predicted[0, row, target]:.4g}",
        ]
        for place, (row, target) in enumerate(figures.worst_predictions(assessment), start=1)
    ]
    yield Table("Their labels are worth checking", ["", "SMILES", "target", "measured", "predicted"], rows, 3)


def _test_predictions(assessment: Assessment) -> pd.DataFrame:
    names = ["measured", *(name.replace(" ", "_") for name in CONTENDERS)]
    values = [assessment.labels, *assessment.predicted]
    return pd.concat(
        pd.DataFrame(
            {"smiles": assessment.smiles, "target": name}
            | {column: table[:, target] for column, table in zip(names, values, strict=True)}
        )
        for target, name in enumerate(assessment.data.targets)
    ).reset_index(drop=True)
