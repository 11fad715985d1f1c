"""The plots of a tuning report."""

import io
import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D
from sklearn.metrics import roc_curve

from moltune.report.figures import COLOURS, GREY, blank_figure, label_rows
from moltune.tuning.assessment import CONTENDERS, Assessment

MOST_PANELS = 12
WORST = 8


def scores(assessment: Assessment) -> Figure:
    figure = blank_figure(1.7)
    axes = figure.subplots()
    for row, (name, colour) in enumerate(zip(CONTENDERS, COLOURS, strict=False)):
        value, low, high = assessment.score(name)
        axes.plot(value, row, "o", color=colour)
        if low is not None and high is not None:
            axes.hlines(row, low, high, color=colour)
    label_rows(axes, CONTENDERS)
    axes.set_xlabel(f"test {assessment.metric.name} ({'higher' if assessment.metric.maximize else 'lower'} is better)")
    return figure


def fit_by_target(assessment: Assessment) -> Figure:
    """Parity plots or ROC curves."""
    targets = list(assessment.scorer.by_target(assessment.predicted, assessment.labels))[:MOST_PANELS]
    columns = min(len(targets), 4)
    rows = math.ceil(len(targets) / columns)
    figure = blank_figure(3.6 if columns < 3 else 2.0 * rows + 0.3)
    for place, target in enumerate(targets, start=1):
        axes = figure.add_subplot(rows, columns, place, box_aspect=1)
        known = ~np.isnan(labels := assessment.labels[:, target])
        (_roc if assessment.data.classify else _parity)(axes, assessment.predicted[:, known, target], labels[known])
        axes.set_title(textwrap.fill(assessment.data.targets[target][:80], 70 // columns), size=9)
    if assessment.data.classify:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _parity(axes: Axes, predicted: np.ndarray, labels: np.ndarray) -> None:
    ends = [min(labels.min(), predicted[0].min()), max(labels.max(), predicted[0].max())]
    axes.plot(ends, ends, color=GREY, lw=0.8)
    axes.scatter(labels, predicted[0], s=12, color=COLOURS[0], alpha=0.6, lw=0)
    axes.set(xlabel="measured", ylabel="predicted")


def _roc(axes: Axes, predicted: np.ndarray, labels: np.ndarray) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    for rank, (name, guesses, colour) in enumerate(zip(CONTENDERS[:3], predicted, COLOURS, strict=False)):
        axes.plot(*roc_curve(labels, guesses)[:2], color=colour, label=name, lw=1 if rank else 1.8, zorder=5 - rank)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")


def worst_predictions(assessment: Assessment) -> list[tuple[int, int]]:
    """(test row, target) of the largest errors, each row once."""
    errors = np.abs(assessment.predicted[0] - assessment.labels) / assessment.scorer.scale
    rows = np.argsort(-np.nanmax(errors, axis=1), kind="stable")[:WORST]
    return [(int(row), int(np.nanargmax(errors[row]))) for row in rows]


def worst_molecules(assessment: Assessment) -> Figure:
    worst = worst_predictions(assessment)
    rows = math.ceil(len(worst) / 4)
    figure = blank_figure(1.65 * rows)
    for place, (row, _) in enumerate(worst, start=1):
        canvas = rdMolDraw2D.MolDraw2DCairo(400, 320)
        rdMolDraw2D.PrepareAndDrawMolecule(canvas, Chem.MolFromSmiles(assessment.smiles[row]))
        canvas.FinishDrawing()
        axes = figure.add_subplot(rows, 4, place)
        axes.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
        axes.set_title(str(place), size=9, loc="left", weight="bold")
        axes.set_axis_off()
    return figure
