"""What every optimiser must do."""

import multiprocessing
import pickle
import random
import sys
from statistics import fmean, geometric_mean

import optuna
import optunity
import pytest
from optuna.trial import TrialState, create_trial

from moltune.coordinator.plan import make_plan
from moltune.errors import MoltuneError
from moltune.experiment.spec import Experiment
from moltune.optimizers.registry import OPTIMIZERS
from moltune.optimizers.search import TrialSearch
from moltune.problems.base import Metric
from moltune.worker.pool import work
from tests.support import assert_same_results, optuna_trials, studies, submitted, toy, wait_for, work_rows

ALL = [name for name in OPTIMIZERS.names() if name != "broken"]
LEARNING = [name for name in ALL if name not in ("random", "hyperopt-random", "qmc")]
AWKWARD = {
    "rate": {"low": 0.0001, "high": 0.0004, "step": 0.0001},
    "width": {"low": 5, "high": 35, "step": 10},
    "count": {"low": 1, "high": 30, "log": True},
    "decay": {"low": 1e-5, "high": 0.1, "log": True},
    "beta": {"low": 0.9, "high": 0.999999, "logit": True},
    "fixed": 7,
    "family": {"choices": ["a", "b", "c"]},
    "kernel": {"choices": [True, False], "when": {"family": ["a", "b"]}},
    "degree": {"low": 2, "high": 4, "when": {"kernel": True}},
}


def search(optimizer, space, objective, trials, seed=0, maximize=False):
    """As a worker does it: everything is built afresh for each trial."""
    experiment = Experiment.model_validate(
        {
            "name": "x",
            "datasets": ["x"],
            "optimizers": [optimizer],
            "budget": {"trials": trials},
            "space": space,
        }
    )
    (label,), history = experiment.labels, []
    for number in range(trials):
        step = TrialSearch(experiment, label, seed, Metric("y", maximize), 1, history, number)
        params = step.setting()
        state, value = objective(params, number)
        shapes = {name: experiment.space[name].distribution() for name in params}
        history.append(
            create_trial(state=state, value=value, params=params, distributions=shapes, system_attrs=step.state())
        )
        history[-1].number = number
    return history


@pytest.fixture(scope="module")
def repeatable_search():
    """`search`, in a process with a worker's hash seed: SMAC's draws depend on it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONHASHSEED", "0")
        pool = multiprocessing.get_context("spawn").Pool(1)
    with pool:
        yield lambda *arguments, **options: pool.apply(search, arguments, options)


def unreliable(params, number):
    state = [TrialState.COMPLETE, TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL][number % 4]
    return state, None if state == TrialState.FAIL else -params["rate"] - params["beta"]


@pytest.mark.parametrize("name", ALL)
def test_it_keeps_to_the_grid_the_bounds_and_the_conditions(name, repeatable_search):
    settings = [trial.params for trial in repeatable_search(name, AWKWARD, unreliable, 24)]
    for params in settings:
        assert params["rate"] in (0.0001, 0.0002, 0.0003, 0.0004)
        assert params["width"] in (5, 15, 25, 35)
        assert params["count"] in range(1, 31)
        assert {type(params[key]) for key in ("width", "count", "fixed")} == {int}
        assert 1e-5 <= params["decay"] <= 0.1
        assert 0.9 <= params["beta"] <= 0.999999
        assert ("kernel" in params) == (params["family"] != "c")
        assert params.get("degree") in ((2, 3, 4) if params.get("kernel") else (None,))
    assert 0.0004 in {params["rate"] for params in settings}
    assert len({params["family"] for params in settings}) > 1
    # On a plain scale only one draw in a hundred would be this close to 1.
    assert sum(params["beta"] > 0.999 for params in settings) >= 4


def bowl(params, number):
    return TrialState.COMPLETE, -sum((value - (0.2, 0.8)[axis % 2]) ** 2 for axis, value in enumerate(params.values()))


@pytest.mark.parametrize("name", LEARNING)
def test_it_beats_random_search_on_a_smooth_function(name, repeatable_search):
    # With fewer axes, or the optimum near the centre, chance does too well for three seeds to tell.
    space = {f"x{axis}": {"low": 0.0, "high": 1.0} for axis in range(6)}
    trials = 18 if name == "gp" else 80

    searches = [repeatable_search(name, space, bowl, trials, seed, maximize=True) for seed in range(3)]
    bests = [max(trial.value for trial in history) for history in searches]
    rng = random.Random(0)
    by_chance = [max(bowl({x: rng.random() for x in space}, n)[1] for n in range(trials)) for _ in range(200)]
    assert geometric_mean(-best for best in bests) < geometric_mean(-best for best in by_chance)


def test_each_gives_the_same_trials_in_other_processes_after_a_kill(start, sqlite_url):
    early = {"tpe": "n_startup_trials", "gp": "n_startup_trials", "hyperopt-tpe": "n_startup_jobs"}
    entries = [{"name": name, "options": {early[name]: 8} if name in early else {}} for name in ALL]
    settings = {"optimizers": entries, "budget": {"trials": 11}, "pruner": "hyperband"}
    calm = submitted(f"{sqlite_url}-calm", toy(model={"final_fits": 0}, **settings))
    work(calm, 1)

    disturbed = submitted(sqlite_url, toy(model={"final_fits": 0}, **settings))
    for number in range(len(ALL)):
        # Searches take turns, so each worker dies in trial 9 of the next one.
        allowed = 0 if number else 9 * len(ALL)
        worker = start("worker", env={"TOY_STALL_AFTER": str(allowed), "MOLTUNE_LEASE_SECONDS": "5"})
        wait_for(lambda: len(optuna_trials(disturbed)) > 9 * len(ALL) + number)  # noqa: B023
        worker.kill()
    work(disturbed, 1)
    assert_same_results(disturbed, calm)
    assert {(study.state, study.failed) for study in studies(disturbed)} == {("done", 0)}
    assert len({row.study_id for row in work_rows(disturbed) if row.attempt > 1}) == len(ALL)


def test_the_swarm_is_optunitys_own():
    space, trials = {name: {"low": 0.0, "high": 1.0} for name in "abc"}, 60

    def near_a_corner(a, b, c):
        return (a - 0.98) ** 2 + (b - 0.03) ** 2 + (c - 0.5) ** 2

    ours = search(
        "optunity-pso",
        space,
        lambda params, _: (TrialState.COMPLETE, near_a_corner(**params)),
        trials,
        seed=5,
    )
    native = []

    def recording_map(function, points):
        native.extend(points)
        return [function(point) for point in points]

    random.seed(5)
    optunity.minimize(near_a_corner, trials, "particle swarm", recording_map, a=[0, 1], b=[0, 1], c=[0, 1])
    inside = [number for number, point in enumerate(native) if all(0 < x < 1 for x in point.values())]
    assert 30 < len(inside) < len(native) == trials
    assert [ours[number].params for number in inside] == [native[number] for number in inside]


def test_the_swarm_waits_for_its_generation(sqlite_url):
    def run(url, parallel):
        budget = {"trials": 14, "parallel_trials": parallel}
        database = submitted(
            url, toy(optimizers=["optunity-pso"], budget=budget, pruner="none", model={"step_seconds": 0.05})
        )
        work(database, parallel)
        return [trial.params for trial in optuna_trials(database)]

    assert run(sqlite_url, 3) == run(f"{sqlite_url}-serial", 1)


def test_the_swarm_needs_a_trial_budget():
    with pytest.raises(MoltuneError, match=r"set budget\.trials"):
        make_plan(toy(optimizers=["optunity-pso"], budget={"seconds": 10}))


def test_smac_goes_on_when_a_small_grid_is_used_up():
    history = search("smac", {"n": {"low": 1, "high": 3}}, lambda params, _: (TrialState.COMPLETE, params["n"]), 5)
    assert {trial.params["n"] for trial in history} == {1, 2, 3}


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "smac", None)
    with pytest.raises(MoltuneError, match=r"pip install '\.\[tools\]'"):
        OPTIMIZERS.build("smac", {}).warm_up()


def test_cma_es_loads_no_foreign_class_from_the_database():
    history = search("cmaes", {name: {"low": 0.0, "high": 1.0} for name in "ab"}, bowl, 9)
    holder = next(trial for trial in history if "cma:optimizer:0" in trial.system_attrs)
    holder.system_attrs = {"cma:optimizer:0": pickle.dumps(optuna.pruners.NopPruner()).hex()}
    space = {name: {"low": 0.0, "high": 1.0} for name in "ab"}
    experiment = Experiment.model_validate({"name": "x", "datasets": ["x"], "budget": {"trials": 10}, "space": space})
    with pytest.raises(MoltuneError, match="NopPruner, so it was not loaded"):
        TrialSearch(experiment, "cmaes", 0, Metric("y"), 1, history, 9).setting()


@pytest.mark.parametrize("pruner", ["median", "halving", "hyperband"])
@pytest.mark.parametrize("maximize", [False, True])
def test_a_pruner_stops_the_worse_trials(pruner, maximize, sqlite_url):
    model = {"epochs": 9, "maximize": maximize, "final_fits": 0}
    database = submitted(sqlite_url, toy(optimizers=["random"], pruner=pruner, budget={"trials": 25}, model=model))
    work(database, 1)
    first = {state: [] for state in (TrialState.COMPLETE, TrialState.PRUNED)}
    for trial in optuna_trials(database):
        first[trial.state].append(Metric("y", maximize).loss(trial.intermediate_values[1]))
    assert len(first[TrialState.PRUNED]) >= 5
    assert fmean(first[TrialState.COMPLETE]) < fmean(first[TrialState.PRUNED])
