"""Lay out a status for the terminal."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from moltune.coordinator.status import ExperimentStatus, Status, StudyStatus


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def headline(experiment: ExperimentStatus) -> str:
    left = f", about {duration(experiment.seconds_left)} left" if experiment.seconds_left else ""
    return f"{experiment.name}: {experiment.state}{left}"


def study_cells(experiment: ExperimentStatus, study: StudyStatus) -> dict[str, str]:
    trials = f"{study.trials}/{experiment.trial_budget}" if experiment.trial_budget else str(study.trials)
    budget = f"/{duration(experiment.seconds_budget)}" if experiment.seconds_budget else ""
    return {
        "study": study.title,
        "state": study.state,
        "trials": trials,
        "pruned": str(study.pruned),
        "failed": str(study.failed),
        f"best {experiment.metric}": "-" if study.best is None else f"{study.best:.4f}",
        "final fits": f"{study.final_fits}/{experiment.final_fits}",
        "searched": duration(study.seconds_spent) + budget,
        "left": duration(study.seconds_left) if study.seconds_left else "-",
    }


def experiment_view(experiment: ExperimentStatus, most: int | None = None) -> Group:
    """With `most`, studies that are being worked on come first, and the rest are only counted."""
    studies = experiment.studies
    if most and len(studies) > most:
        studies = sorted(studies, key=lambda study: (not study.running, study.seconds_left == 0))[:most]
    rows = [study_cells(experiment, study) for study in studies]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in rows[0]:
        table.add_column(Text(name), justify="left" if name in ("study", "state") else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row.values()))
    if hidden := len(experiment.studies) - len(studies):
        table.caption = f"and {hidden} more"
    return Group(Text(headline(experiment), style="bold"), table)


def status_view(status: Status) -> Group:
    parts: list[RenderableType] = []
    for experiment in status.experiments:
        parts.append(experiment_view(experiment))
        for study in experiment.studies:
            parts += [Text(f"{study.title}, {count} failed: {reason}") for reason, count in study.failures.items()]
        parts.append(Text())
    parts.append(Text(f"Live workers: {len(status.workers)}", style="bold"))
    parts += [Text(f"  {w.name} on {w.device}: {w.doing or 'idle'}") for w in status.workers]
    return Group(*parts)
