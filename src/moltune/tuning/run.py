"""Submit the two experiments, see them through, then save the model and its report."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import cpu_count

from moltune.atomic import require_writable
from moltune.coordinator.plan import Plan
from moltune.coordinator.status import trouble
from moltune.coordinator.submit import submit
from moltune.db import catalog, queue
from moltune.db.database import Database
from moltune.errors import MoltuneError
from moltune.prediction.export import best_model
from moltune.prediction.folder import DESCRIPTION, existing_description, write_model
from moltune.problems.base import Compute
from moltune.tuning.plan import untuned_plan, with_parallel_trials
from moltune.worker import pool

if TYPE_CHECKING:
    import pandas as pd

    from moltune.report.document import Document

_WRITTEN = (DESCRIPTION, "report.html", "report.md", "scores.csv", "test_predictions.csv")


@dataclass(frozen=True)
class Tuned:
    folder: Path
    experiment: str
    setting: dict[str, object]
    verdict: str
    scores: "pd.DataFrame"
    report: "Document"


class TuningRun:
    """`workers` are started here; with 0, the database's own workers do everything."""

    def __init__(
        self, plan: Plan, folder: Path, storage: str, workers: int | None, compute: Compute, overwrite: bool
    ) -> None:
        pool.check_compute(compute.device, compute.backend)
        _check_folder(folder, plan.experiment.name, overwrite)
        self.database = Database(storage, create=True)
        with self.database.read() as tx:
            stored, others = catalog.find_experiment(tx, plan.experiment.name), len(queue.live_workers(tx))
        # Beyond half the budget at once, the optimiser would have nothing to learn from.
        most = max(1, (plan.experiment.budget.trials or 64) // 2)
        self._workers = min(cpu_count(), most + 1) if workers is None else workers
        parallel = stored.spec.budget.parallel_trials if stored else min(most, max(1, self._workers + others))
        self._plan, self._folder, self._compute = with_parallel_trials(plan, parallel), folder, compute
        submitted = [submit(self.database, each)[0] for each in (self._plan, untuned_plan(self._plan))]
        self._ids = tuple(experiment.id for experiment in submitted)
        self.names = [experiment.spec.name for experiment in submitted]

    def work(self, each_second: Callable[[], None] = lambda: None) -> int | None:
        """Returns the signal that stopped it, if one did."""
        if not self._workers:
            while self._is_unfinished():
                each_second()
                time.sleep(1)
            return None
        device, backend = self._compute.device, self._compute.backend
        shift = pool.work(
            self.database, self._workers, device, backend, experiment_ids=self._ids, each_second=each_second
        )
        if shift.unable and not shift.signal:
            raise MoltuneError("\n".join(shift.unable))
        return shift.signal

    def finish(self) -> Tuned:
        from moltune.report.results import load_results
        from moltune.tuning.assessment import assess
        from moltune.tuning.report import verdict, write_tuning_report

        if problems := [problem for name in self.names for problem in trouble(self.database, name)]:
            raise MoltuneError("\n".join(problems))
        tuned, untuned = (best_model(self.database, name) for name in self.names)
        write_model(tuned, self._folder)
        assessment = assess(self._plan, tuned, untuned, self._compute)
        report = write_tuning_report(assessment, load_results(self.database, self.names[0]), self._folder)
        summary = " ".join(verdict(assessment))
        return Tuned(self._folder, self.names[0], tuned.description.setting, summary, assessment.frame(), report)

    def _is_unfinished(self) -> bool:
        with self.database.read() as tx:
            return queue.has_unfinished(tx, queue.Scope(self._ids))


def _check_folder(folder: Path, experiment: str, overwrite: bool) -> None:
    """Before any training, so that no hour ends in a refusal."""
    there = existing_description(folder)
    taken = [name for name in _WRITTEN if (folder / name).exists()]
    if taken and not overwrite and not (there and there.experiment == experiment):
        raise MoltuneError(
            f"{folder} holds {taken[0]} from other data or settings. Choose another --out, or add --overwrite."
        )
    require_writable(folder)
