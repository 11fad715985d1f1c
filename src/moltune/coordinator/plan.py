"""Check an experiment and its data in full, before anything is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from moltune.errors import MoltuneError, unknown
from moltune.experiment.published import published_rows
from moltune.experiment.space import Dimension, Params, Space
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
    metrics = {name: dataset.metric or problem.metric for name, dataset in datasets.items()}
    metric, *others = set(metrics.values())
    if others:
        each = ", ".join(f"{name!r} by {own.name}" for name, own in metrics.items())
        raise MoltuneError(f"an experiment has one metric, but these datasets are scored differently: {each}.")
    return Plan(experiment, metric, datasets)


def _with_defaults(experiment: Experiment, problem: Problem) -> Experiment:
    """Spell out every default, so that a later change to one cannot alter a stored experiment."""
    pruner, budget = experiment.pruner, experiment.budget
    space = _full_space(experiment.space, problem)
    return experiment.model_copy(
        update={
            "model": ModelSpec(final_fits=experiment.model.final_fits, **problem.model_dump()),
            "budget": budget.model_copy(update={"trial_seconds": budget.trial_seconds or problem.trial_seconds}),
            "space": space,
            "first_trial": _first_trial(experiment.first_trial, space),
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


def _first_trial(given: Params, space: Space) -> Params:
    """The whole setting, with the fixed hyperparameters filled in."""
    setting: Params = {}
    for name, dimension in space.items() if given else ():
        if dimension.is_active(setting):
            if name not in given and not dimension.is_fixed:
                raise MoltuneError(f"first_trial: give a value for {name} too")
            if not dimension.contains(value := given.get(name, dimension.landmarks[0])):
                raise MoltuneError(f"first_trial.{name}: {value!r} is not in the search space")
            setting[name] = dimension.clean(value)
    for name in given.keys() - setting.keys():
        raise MoltuneError(f"first_trial: {unknown('hyperparameter', name, setting)}")
    return setting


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
