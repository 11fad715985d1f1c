"""A problem that costs nothing, found through an entry point as a user's own would be.

Its dataset's name picks how it misbehaves.
"""

import itertools
import math
import os
import random
import signal
import time

import optuna
import psutil

from moltune.errors import MoltuneError
from moltune.optimizers.base import Optimizer
from moltune.problems.base import Dataset, Environment, Metric, Problem, Scores


class Toy(Problem):
    epochs: int = 4
    step_seconds: float = 0.0
    maximize: bool = False

    @property
    def metric(self):
        return Metric("score", self.maximize)

    @property
    def steps(self):
        return self.epochs

    def default_space(self):
        return {
            "x": {"low": -2.0, "high": 2.0},
            "rate": {"low": 0.0001, "high": 0.0016, "step": 0.0001},
            "width": {"low": 8, "high": 64, "step": 8},
        }

    def read(self, dataset, split_kind, split_seeds):
        return Dataset(dataset.name.encode(), 100)

    def open(self, content, compute):
        if os.environ.get("TOY_UNABLE"):
            raise MoltuneError("this machine lacks the toy")
        if calls := os.environ.get("TOY_KILL_AT_SUGGEST"):
            _kill_worker_at_suggest(int(calls))
        return ToyEvaluator(self, content.decode())


class ToyEvaluator:
    def __init__(self, problem, name):
        self.problem, self.name, self.trials = problem, name, itertools.count()
        self.environment = Environment("cpu", os.environ.get("TOY_BACKEND", "toy"), "abacus")

    def score(self, params, split_seed, rng):
        bowl = (params["x"] - 0.5) ** 2 + (1000 * params["rate"] - 1) ** 2 + (params["width"] / 32 - 1.5) ** 2
        return self.problem.metric.loss(1 + bowl + random.Random(split_seed).random() + rng.gauss(0, 0.02))

    def trial(self, params, split_seed, seed):
        rng = random.Random(seed)
        if next(self.trials) >= float(os.environ.get("TOY_STALL_AFTER", "inf")):
            time.sleep(3600)
        for step in range(1, self.problem.epochs + 1):
            time.sleep(self.problem.step_seconds)
            if self.name == "raises":
                raise ValueError("no such luck")
            if self.name == "segfaults":
                os.kill(os.getpid(), signal.SIGSEGV)
            if self.name == "out-of-memory":
                bytearray(2**60)
            if self.name == "hangs" and params["x"] > 0:
                time.sleep(3600)
            if self.name == "diverges" and params["x"] > 0:
                yield step, -math.inf
            yield step, self.score(params, split_seed, rng) + self.problem.metric.loss(1 / step)

    def final_fits(self, params, split_seed, seeds):
        time.sleep(self.problem.step_seconds)
        generators = map(random.Random, seeds)
        return [Scores(*(self.score(params, split_seed, rng) for _ in range(3))) for rng in generators]


class Broken(Optimizer):
    def sampler(self, context):
        raise RuntimeError("cannot sample")


def _kill_worker_at_suggest(calls):
    counter, suggest = itertools.count(1), optuna.Trial.suggest_float
    worker = psutil.Process().parent()  # Asked now: an orphan's parent would be some other process.

    def suggest_or_die(*args, **kwargs):
        if next(counter) == calls:
            worker.kill()
            time.sleep(60)
        return suggest(*args, **kwargs)

    optuna.Trial.suggest_float = suggest_or_die
