"""Check an experiment and its data in full, before anything is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from moltune.errors import MoltuneError, unknown
from moltune.experiment.published import published_rows
from moltune.experiment.space import Dimension, Space
from moltune.experiment.spec import Experiment, ModelSpec
from moltune.optimizers.registry import OPTIMIZERS, PRUNERS
from moltune.problems.base import Dataset, Metric, Problem
from moltune.problems.registry import build_problem


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    metric: Metric
    datasets: dict[str, Dataset]


def make_plan(experiment: Experiment, only: Sequence[str] = ()) -> Plan:
    """`only` names the datasets to run now. The others can be added later under the same name."""
    problem = build_problem(experiment.model)
    experiment = _with_defaults(experiment, problem)
    for entry in experiment.optimizers:
        OPTIMIZERS.build(entry.name, entry.options).check(experiment.space, experiment.budget)
    if experiment.published:
        published_rows(experiment.published)
    for name in only:
        if name not in experiment.dataset_names:
            raise MoltuneError(unknown("dataset", name, experiment.dataset_names))
    datasets = {}
    for dataset in experiment.datasets:
        if not only or dataset.name in only:
            seeds = {experiment.split_seed(dataset.name, repeat) for repeat in range(experiment.repeats)}
            datasets[dataset.name] = problem.read(dataset, experiment.split.kind, sorted(seeds))
    return Plan(experiment, problem.metric, datasets)


def _with_defaults(experiment: Experiment, problem: Problem) -> Experiment:
    """Spell out every default, so that a later change to one cannot alter a stored experiment."""
    pruner, budget = experiment.pruner, experiment.budget
    return experiment.model_copy(
        update={
            "model": ModelSpec(final_fits=experiment.model.final_fits, **problem.model_dump()),
            "budget": budget.model_copy(update={"trial_seconds": budget.trial_seconds or problem.trial_seconds}),
            "space": _full_space(experiment.space, problem),
            "pruner": pruner.model_copy(update={"options": PRUNERS.build(pruner.name, pruner.options).model_dump()}),
            "optimizers": [
                entry.model_copy(update={"options": OPTIMIZERS.build(entry.name, entry.options).model_dump()})
                for entry in experiment.optimizers
            ],
        }
    )


def _full_space(given: Space, problem: Problem) -> Space:
    space: Space = TypeAdapter(Space).validate_python(problem.default_space())
    for name, dimension in given.items():
        if name not in space:
            raise MoltuneError(f"space: {unknown('hyperparameter', name, space)}")
        try:
            space[name] = _override(space[name], dimension)
        except ValueError as error:
            raise MoltuneError(f"space.{name}: {error}") from error
    reachable = _reachable(space)
    if unused := [name for name in given if name not in reachable]:
        raise MoltuneError(f"space.{unused[0]} would never be used: it needs {space[unused[0]].when}")
    problem.check_space(reachable)
    return reachable


def _override(default: Dimension, given: Dimension) -> Dimension:
    kind = type(default.landmarks[0])
    given = given.as_type(kind)
    if given.when not in (None, default.when):
        raise ValueError("the model decides when a hyperparameter applies; leave out `when`")
    for choice in given.landmarks:
        if kind is str and choice not in default.landmarks:
            raise ValueError(unknown("choice", choice, default.landmarks))
    return given.model_copy(update={"when": default.when})


def _reachable(space: Space) -> Space:
    """Drop what no choice leads to, and the conditions that always hold. A parent comes before its children."""
    kept: Space = {}
    for name, dimension in space.items():
        if dimension.when:
            ((parent, values),) = dimension.when.items()
            if parent not in kept or not (values := [v for v in values if v in kept[parent].landmarks]):
                continue
            always = len(values) == len(kept[parent].landmarks)
            dimension = dimension.model_copy(update={"when": kept[parent].when if always else {parent: values}})
        kept[name] = dimension
    return kept
