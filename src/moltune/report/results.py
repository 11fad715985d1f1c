"""Load all that a report needs, in one consistent read."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
from optuna.trial import FrozenTrial

from moltune.coordinator.status import failures
from moltune.data.split import PARTS
from moltune.db import catalog
from moltune.db.clock import elapsed_at_finish
from moltune.db.database import Database
from moltune.db.records import Kind, Outcome, StoredExperiment, Study, StudyState, Work
from moltune.experiment.space import Params
from moltune.experiment.spec import Experiment
from moltune.optimizers.cma_es import GENERATION
from moltune.problems.base import Metric

IDENTITY = ["dataset", "optimizer", "repeat"]
_DETAILS = ["sampling_seconds", "training_seconds", "device", "backend", "hardware", "reason"]
_TRIAL_COLUMNS = [*IDENTITY, "number", "state", "value", "seconds", "outcome", "elapsed", *_DETAILS]


@dataclass(frozen=True)
class Search:
    study: Study
    trials: pd.DataFrame
    fits: pd.DataFrame  # only those with finite scores
    best_setting: Params | None  # None until the search has ended
    best_value: float | None
    generations: int | None  # those that CMA-ES finished
    failures: dict[str, int]

    @property
    def is_done(self) -> bool:
        return self.study.state == StudyState.DONE

    @property
    def finished(self) -> int:
        return int(self.trials["outcome"].count())

    def count(self, outcome: Outcome) -> int:
        return int((self.trials["outcome"] == outcome).sum())

    @property
    def seconds(self) -> float:
        return float(self.trials["elapsed"].max()) if self.trials["elapsed"].notna().any() else 0.0


@dataclass(frozen=True)
class Results:
    stored: StoredExperiment
    searches: list[Search]
    environments: Counter[tuple[str, str, str]]  # (hardware, kind of device, backend) -> trials
    versions: dict[str, list[str]]

    @property
    def spec(self) -> Experiment:
        return self.stored.spec

    @property
    def metric(self) -> Metric:
        return self.stored.metric

    @property
    def datasets(self) -> list[str]:
        """Those that were submitted."""
        return [name for name in self.spec.dataset_names if name in self.stored.datasets]

    def on(self, dataset: str) -> list[Search]:
        return [search for search in self.searches if search.study.dataset == dataset]

    @property
    def trials(self) -> pd.DataFrame:
        return pd.concat([search.trials for search in self.searches], ignore_index=True)

    @property
    def final_fits(self) -> pd.DataFrame:
        return pd.concat([search.fits for search in self.searches], ignore_index=True)

    @property
    def score_name(self) -> str:
        """What whole searches are compared on."""
        return f"{'test' if self.spec.model.final_fits else 'best validation'} {self.metric.name}"

    @property
    def scores(self) -> pd.DataFrame:
        """One score for each finished search."""
        rows = [
            {
                **_identity(search.study),
                "score": search.fits["test"].mean() if self.spec.model.final_fits else search.best_value,
                "seconds": search.seconds,
            }
            for search in self.searches
            if search.is_done
        ]
        return pd.DataFrame(rows, columns=[*IDENTITY, "score", "seconds"])


def load_results(database: Database, name: str) -> Results:
    with database.read() as tx:
        stored = catalog.experiment(tx, name)
        work = catalog.work_by_study(tx, stored.id)
        searches = [
            _search(stored.spec, study, work[study.id], tx.optuna.get_all_trials(study.id, deepcopy=False), tx.now)
            for study in catalog.studies(tx, stored.id)
        ]
    ran = [row for rows in work.values() for row in rows if row.outcome and "device" in row.details]
    environments = Counter(
        (row.details["hardware"], row.details["device"].split(":")[0], row.details["backend"])
        for row in ran
        if row.kind == Kind.TRIAL
    )
    versions: dict[str, list[str]] = {}
    for package, version in sorted({pair for row in ran for pair in row.details["versions"].items()}):
        versions.setdefault(package, []).append(version)
    return Results(stored, searches, environments, versions)


def _identity(study: Study) -> dict[str, Any]:
    return {key: getattr(study, key) for key in IDENTITY}


def _search(spec: Experiment, study: Study, rows: list[Work], trials: list[FrozenTrial], now: float) -> Search:
    elapsed = elapsed_at_finish(rows, now)
    trial_rows = [
        {
            **_identity(study),
            "number": row.number,
            "state": trials[row.number].state.name,
            "value": row.value,
            "seconds": row.seconds,
            "outcome": row.outcome,
            "elapsed": elapsed.get(row.number),
            **{key: row.details.get(key) for key in _DETAILS},
            **trials[row.number].params,
        }
        for row in rows
        if row.kind == Kind.TRIAL and row.trial_id is not None
    ]
    # As objects, whole numbers stay whole in a column that has blanks.
    table = pd.DataFrame(trial_rows, columns=[*_TRIAL_COLUMNS, *spec.space], dtype=object).astype(
        dict.fromkeys(["value", "seconds", "elapsed", "sampling_seconds", "training_seconds"], float)
        | dict.fromkeys(["repeat", "number"], int)
    )
    fit_rows = [
        {**_identity(study), "fit": fit, **dict(zip(PARTS, scores, strict=True))}
        for row in rows
        for fit, scores in enumerate(row.details.get("scores", ()), start=row.number)
        if scores
    ]
    fits = pd.DataFrame(fit_rows, columns=[*IDENTITY, "fit", *PARTS])
    fits = fits.astype(dict.fromkeys(PARTS, float) | dict.fromkeys(["repeat", "fit"], int))
    best = None if study.best_number is None else trials[study.best_number]
    setting = {name: best.params[name] for name in spec.space if name in best.params} if best else None
    generations = max((t.system_attrs[GENERATION] for t in trials if GENERATION in t.system_attrs), default=None)
    return Search(study, table, fits, setting, best.value if best else None, generations, failures(rows))
