"""Sample, train and prune. This runs in a worker's child process and never touches the database."""

import math
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from platform import python_version

from moltune.db.records import MAX_MODEL_BYTES, Outcome, Result
from moltune.errors import MoltuneError
from moltune.optimizers.base import NotYet
from moltune.optimizers.registry import OPTIMIZERS, PRUNERS
from moltune.optimizers.search import TrialSearch
from moltune.problems.base import Evaluator, Problem
from moltune.problems.registry import build_problem
from moltune.seeds import derive_seed
from moltune.worker.messages import (
    Crashed,
    Open,
    Opened,
    Postponed,
    Reported,
    RunFinalFits,
    RunTrial,
    Sampled,
    Unable,
)

_LIBRARIES = {
    "sklearn": "scikit-learn",
    **{name: name for name in ("moltune", "optuna", "numpy", "torch", "dgl", "numba", "rdkit")},
    **{name: name for name in ("hyperopt", "smac", "optunity")},
}


class Evaluation:
    def __init__(self) -> None:
        self._open: dict[str, tuple[Problem, Evaluator]] = {}

    def handle(self, request: Open | RunTrial | RunFinalFits) -> Iterator[object]:
        started = time.monotonic()
        try:
            if isinstance(request, Open):
                yield self._get_ready(request)
            elif isinstance(request, RunTrial):
                yield from self._trial(request, started)
            else:
                yield self._final_fits(request, started)
        except NotYet:
            yield Postponed()
        except Exception as error:
            reason = str(error) if isinstance(error, MoltuneError) else f"{type(error).__name__}: {error}"
            if _is_transient(error):
                yield Crashed(reason)
                return
            if not isinstance(error, MoltuneError):
                traceback.print_exc()
            yield (Unable(reason) if isinstance(request, Open) else Result.failure(reason, time.monotonic() - started))

    def _get_ready(self, request: Open) -> Opened:
        experiment = request.experiment
        optimizer = experiment.optimizer(request.label)
        OPTIMIZERS.build(optimizer.name, optimizer.options).warm_up()
        PRUNERS.build(experiment.pruner.name, experiment.pruner.options)
        if request.key not in self._open:
            problem = build_problem(experiment.model)
            self._open[request.key] = problem, problem.open(request.content, request.compute)
        return Opened(self._open[request.key][1].environment, _versions())

    def _trial(self, task: RunTrial, started: float) -> Iterator[Sampled | Reported | Result]:
        problem, evaluator = self._open[task.key]
        search = TrialSearch(
            task.experiment,
            task.label,
            task.study_seed,
            task.metric,
            problem.steps,
            task.history,
            task.number,
        )
        params = search.setting()
        sampled = dict(search.state())
        yield Sampled(params, sampled, time.monotonic() - started)

        training_started = time.monotonic()

        def result(outcome: Outcome, value: float | None, **details: str) -> Result:
            now = time.monotonic()
            noted = {key: note for key, note in search.state().items() if key not in sampled}
            return Result(outcome, now - started, value, {**details, "training_seconds": now - training_started}, noted)

        for step, value in evaluator.trial(params, task.split_seed, derive_seed(task.study_seed, "trial", task.number)):
            if not math.isfinite(value):
                yield result(Outcome.FAILED, None, reason="training diverged: the validation score is not finite")
                return
            yield Reported(step, value)
            if task.seconds_left is not None and time.monotonic() - started > task.seconds_left:
                yield result(Outcome.OUT_OF_TIME, value, reason="stopped at the end of the time budget")
                return
            if step == problem.steps:
                yield result(Outcome.COMPLETE, value)
                return
            if search.should_prune(step, value):
                yield result(Outcome.PRUNED, value)
                return
        raise MoltuneError(f"the problem ended its trial before step {problem.steps}")

    def _final_fits(self, task: RunFinalFits, started: float) -> Result:
        seeds = [derive_seed(task.study_seed, "final", fit) for fit in task.fits]
        fits = self._open[task.key][1].final_fits(task.params, task.split_seed, seeds)
        scores = [[float(score) for score in fit[:3]] if all(map(math.isfinite, fit[:3])) else None for fit in fits]
        if not any(scores):
            return Result.failure("training diverged: the scores are not finite", time.monotonic() - started)
        models = {
            number: fit.model
            for number, fit, is_finite in zip(task.fits, fits, scores, strict=True)
            if task.keep_models and is_finite and fit.model and len(fit.model) <= MAX_MODEL_BYTES
        }
        return Result(Outcome.COMPLETE, time.monotonic() - started, details={"scores": scores}, models=models)


def _is_transient(error: Exception) -> bool:
    """Memory may be short because of a neighbour, and a CUDA error spoils the process rather than the trial."""
    signs = ("out of memory", "can't allocate memory", "CUDA error")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def _versions() -> dict[str, str]:
    found = {"python": python_version()}
    for module, package in _LIBRARIES.items():
        if module in sys.modules:
            with suppress(PackageNotFoundError):
                found[package] = version(package)
    return found
