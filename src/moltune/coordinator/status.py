"""How far each study has come, and how long the rest should take."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from moltune.db import catalog, queue
from moltune.db.clock import seconds_spent
from moltune.db.database import Database
from moltune.db.records import Kind, Outcome, StoredExperiment, Study, StudyState, Work
from moltune.db.schedule import best_trial

_RECENT = 20  # Pruning makes later trials shorter, so only the latest predict the rest.


@dataclass(frozen=True)
class StudyStatus:
    id: int
    title: str
    dataset: str
    optimizer: str
    repeat: int
    state: str
    trials: int  # finished, in any way
    complete: int
    pruned: int
    failed: int
    running: int
    best: float | None
    final_fits: int
    seconds_spent: float
    seconds_left: float | None  # with a worker of its own; None until there is something to go by
    failures: dict[str, int]  # reason -> count


@dataclass(frozen=True)
class ExperimentStatus:
    name: str
    state: str
    metric: str
    trial_budget: int | None
    seconds_budget: float | None
    final_fits: int
    seconds_left: float | None  # with the workers that are alive now
    studies: list[StudyStatus]


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    device: str
    doing: str | None  # None if idle, or busy with an experiment that was not asked about


@dataclass(frozen=True)
class Status:
    experiments: list[ExperimentStatus]
    workers: list[WorkerStatus]


def status(database: Database, name: str | None = None) -> Status:
    experiments, doing = [], {}
    with database.read() as tx:
        workers = queue.live_workers(tx)
        for each in [name] if name else catalog.experiment_names(tx):
            stored = catalog.experiment(tx, each)
            work = catalog.work_by_study(tx, stored.id)
            studies = []
            for study in catalog.studies(tx, stored.id):
                studies.append(_study_status(stored, study, work[study.id], tx.now))
                for row in work[study.id]:
                    if row.is_held(tx.now):
                        doing[row.worker] = row.title(stored.spec, study)
            experiments.append(_experiment_status(stored, studies, len(workers)))
    return Status(experiments, [WorkerStatus(worker, device, doing.get(worker)) for worker, device in workers.items()])


def trouble(database: Database, name: str | None, study_ids: Collection[int] = ()) -> list[str]:
    """What went wrong with the named experiment or, without a name, with these studies."""
    found = []
    for experiment in status(database, name).experiments:
        if name and experiment.state == "cancelled":
            found.append(f"{name} was cancelled")
        for study in experiment.studies:
            if study.state == StudyState.FAILED and (name or study.id in study_ids):
                found.append(f"{experiment.name} / {study.title} failed: {'; '.join(study.failures)}")
    return found


def failures(rows: list[Work]) -> dict[str, int]:
    reasons = Counter(
        ("final fit: " if row.kind == Kind.FINAL else "") + row.details["reason"]
        for row in rows
        if row.outcome == Outcome.FAILED
    )
    if all(row.outcome == Outcome.OUT_OF_TIME for row in rows):
        reasons["the time budget ended before the trial did"] = len(rows)
    return dict(reasons.most_common())


def _experiment_status(stored: StoredExperiment, studies: list[StudyStatus], workers: int) -> ExperimentStatus:
    states = {study.state for study in studies}
    if states <= {StudyState.DONE, StudyState.FAILED}:
        state = "failed" if StudyState.FAILED in states else "done"
    else:
        state = "cancelled" if stored.cancelled else "running" if workers else "waiting for a worker"
    known = [study.seconds_left for study in studies if study.seconds_left]
    left = None
    if state == "running" and known:
        unknown = sum(study.seconds_left is None for study in studies)
        left = (sum(known) + unknown * max(known)) / min(workers, len(studies) * stored.spec.budget.parallel_trials)
    spec = stored.spec
    return ExperimentStatus(
        spec.name,
        state,
        stored.metric.name,
        spec.budget.trials,
        spec.budget.seconds,
        spec.model.final_fits,
        left,
        studies,
    )


def _study_status(stored: StoredExperiment, study: Study, rows: list[Work], now: float) -> StudyStatus:
    outcomes = Counter(row.outcome for row in rows if row.kind == Kind.TRIAL and row.outcome)
    best = best_trial(rows, stored.metric)
    return StudyStatus(
        id=study.id,
        title=study.title(stored.spec),
        dataset=study.dataset,
        optimizer=study.optimizer,
        repeat=study.repeat,
        state="cancelled" if stored.cancelled and not study.is_over else study.state,
        trials=outcomes.total(),
        complete=outcomes[Outcome.COMPLETE],
        pruned=outcomes[Outcome.PRUNED] + outcomes[Outcome.OUT_OF_TIME],
        failed=outcomes[Outcome.FAILED],
        running=sum(row.is_held(now) for row in rows),
        best=best.value if best else None,
        final_fits=sum(len(row.details.get("scores", ())) for row in rows),
        seconds_spent=seconds_spent(rows, now),
        seconds_left=0.0 if study.is_over else _seconds_left(stored, study, rows, best, now),
        failures=failures(rows),
    )


def _seconds_left(
    stored: StoredExperiment, study: Study, rows: list[Work], best: Work | None, now: float
) -> float | None:
    spec = stored.spec
    trials = [row.seconds or 0.0 for row in rows if row.kind == Kind.TRIAL and row.outcome]
    bounds = []
    if spec.budget.seconds is not None:
        bounds.append(max(0.0, spec.budget.seconds - seconds_spent(rows, now)))
    if spec.budget.trials is not None and trials:
        bounds.append((spec.budget.trials - len(trials)) * fmean(trials[-_RECENT:]))
    if not bounds:
        return None
    blocks = [row for row in rows if row.kind == Kind.FINAL and row.outcome]
    fitted = sum(len(row.fits(spec)) for row in blocks)
    if blocks:
        per_fit = sum(row.seconds or 0.0 for row in blocks) / fitted
    else:
        per_fit = ((best and best.seconds) or 0.0) / getattr(spec.model, "fits_per_trial", 1)
    searching = min(bounds) if study.state == StudyState.SEARCHING else 0.0
    return searching + (spec.model.final_fits - fitted) * per_fit
