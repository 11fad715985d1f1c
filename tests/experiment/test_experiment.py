import re
import tomllib

import pandas as pd
import pytest

from moltune.coordinator.plan import make_plan
from moltune.coordinator.submit import submit
from moltune.db.database import Database
from moltune.errors import MoltuneError
from moltune.experiment.load import load_experiment, presets
from moltune.experiment.spec import Experiment
from moltune.seeds import derive_seed
from tests.support import FREESOLV, ROOT, studies, submitted, toy

BASE = {"name": '"x"', "datasets": '["freesolv"]', "budget": "{ trials = 5 }"}


def plan(tmp_path, encoding="utf-8", **keys):
    (tmp_path / "x.toml").write_text("".join(f"{key} = {value}\r\n" for key, value in (BASE | keys).items()), encoding)
    return make_plan(load_experiment(tmp_path / "x.toml"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"optimisers": '["tpe"]'}, "Did you mean 'optimizers'"),
        ({"optimizers": '["cma-es"]'}, "Did you mean 'cmaes'"),
        ({"optimizers": '["tpe", "tpe"]'}, "2 optimizers have the label 'tpe'"),
        ({"optimizers": '[{ name = "cmaes", options = { pop_size = 4 } }]'}, "Did you mean 'popsize'"),
        ({"pruner": '"mediun"'}, "Did you mean 'median'"),
        ({"datasets": '["freesolve"]'}, "Did you mean 'freesolv'"),
        ({"budget": "{ trails = 5 }"}, "budget: unknown key 'trails'. Did you mean 'trials'"),
        ({"budget": "{}"}, "give trials, seconds or both"),
        ({"budget": '{ trials = "5" }'}, "budget.trials: .* not '5'"),
        ({"budget": "{ seconds = inf }"}, "finite"),
        ({"model": "{ epoch = 5 }"}, "Did you mean 'epochs'"),
        ({"model": '{ kind = "graphcon" }'}, "Did you mean 'graphconv'"),
        ({"space": "{ filter = 8 }"}, "Did you mean 'filters'"),
        ({"space": "{ filters = { low = 64, high = 32 } }"}, r"low \(64\) is above high"),
        ({"space": "{ filters = { low = 32, high = 100, step = 32 } }"}, "nearest are 96 and 128"),
        ({"space": "{ filters = [32, 64] }"}, "range or choices"),
        ({"space": "{ filters = 32.5 }"}, "whole numbers"),
        ({"space": "{ learning_rate = 0 }"}, "above 0"),
        ({"space": "{ learning_rate = { low = 0, high = 1, log = true } }"}, "log scale"),
        ({"first_trial": "{ filters = 32 }"}, "give a value for batch_size too"),
        ({"first_trial": "{ batch_size = 33 }"}, "33 is not in the search space"),
        ({"name": '"../up"'}, "name: use"),
        ({"name": "unquoted"}, "not valid TOML.*line 1"),
        ({"repeats": "100000"}, "limit of 10,000"),
        ({"published": '"yuan"'}, "unknown set of results"),
    ],
)
def test_a_mistake_is_named(keys, message, tmp_path):
    with pytest.raises(MoltuneError, match=message):
        plan(tmp_path, **keys)


def test_datasets_must_share_a_metric(tmp_path):
    table = pd.read_csv(FREESOLV)
    table.assign(expt=(table["expt"] > -3) * 1).to_csv(tmp_path / "classes.csv", index=False)
    with pytest.raises(MoltuneError, match="'freesolv' by RMSE, 'c' by ROC AUC"):
        plan(tmp_path, datasets='["freesolv", { name = "c", path = "classes.csv" }]')


def test_defaults_are_filled_in_and_a_bom_is_fine(tmp_path):
    experiment = plan(
        tmp_path, "utf-8-sig", space="{ learning_rate = { low = 0.5, high = 1 }, filters = 16 }"
    ).experiment
    assert (experiment.model.epochs, experiment.labels) == (100, ["random", "tpe", "cmaes"])
    assert experiment.space["filters"].is_fixed
    assert experiment.space["batch_size"].levels == 8
    assert Experiment.model_validate_json(experiment.model_dump_json()) == experiment


@pytest.mark.parametrize("name", presets())
def test_presets_are_valid(name):
    experiment = load_experiment(name)
    offline = "iris" if name.startswith("tools") else "freesolv"
    table = experiment.model_dump() | {"datasets": [offline]}
    assert make_plan(Experiment.model_validate(table)).experiment.name == name


def test_the_manuals_experiment_files_are_valid():
    blocks = [
        block
        for page in (ROOT / "docs").glob("*.md")
        for block in re.findall(r"```toml\n(name = .*?)```", page.read_text(), re.DOTALL)
    ]
    assert len(blocks) >= 2
    for block in blocks:
        Experiment.model_validate(tomllib.loads(block))


def test_a_changed_experiment_needs_a_new_name(storage):
    database = submitted(storage, toy())
    assert (
        submit(database, make_plan(toy(seed=0, pruner={"name": "median", "options": {"n_startup_trials": 5}})))[1] == 0
    )
    with pytest.raises(MoltuneError, match=r"budget\.trials was 12, is now 13"):
        submit(database, make_plan(toy(budget={"trials": 13})))


def test_data_counts_by_content_not_by_form(tmp_path, sqlite_url):
    database, table = Database(sqlite_url, create=True), pd.read_csv(FREESOLV).head(30)

    def submit_file(name):
        return submit(database, plan(tmp_path, datasets=f'[{{ name = "mine", path = "{name}" }}]'))[1]

    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    table.assign(expt=table["expt"] + 1).to_csv(tmp_path / "c.csv", index=False)
    assert (submit_file("a.csv"), submit_file("b.csv")) == (3, 0)
    with pytest.raises(MoltuneError, match="data of 'mine' is different"):
        submit_file("c.csv")


def test_datasets_can_be_run_one_at_a_time(sqlite_url):
    database, experiment = Database(sqlite_url, create=True), toy(datasets=["a", "b"])
    submit(database, make_plan(experiment, ["b"]))
    assert [study.dataset for study in studies(database)] == ["b"] * 3
    assert submit(database, make_plan(experiment))[1] == 3


def test_each_repeat_draws_a_split_unless_it_is_pinned():
    assert len({toy().split_seed("a", repeat) for repeat in range(5)}) == 5
    assert {toy(split={"seed": 3}).split_seed("a", repeat) for repeat in range(5)} == {3}


def test_seeds_never_change():
    assert derive_seed(0, "study", "esol", "tpe", 0) == 996457360
