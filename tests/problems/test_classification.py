import numpy as np
import pandas as pd
import pytest
import sklearn.datasets

from moltune.coordinator.plan import make_plan
from moltune.data.tabular import Tabular, bundled, openml_file, read_tabular
from moltune.errors import MoltuneError
from moltune.experiment.spec import Experiment, ModelSpec
from moltune.problems.base import Compute
from moltune.problems.cash import CLASSIFIERS
from moltune.problems.registry import build_problem
from moltune.report.folder import write_report
from moltune.report.results import load_results
from moltune.worker.pool import work
from tests.support import submitted


def experiment(kind="cash", **changes):
    table = {
        "name": "x",
        "datasets": ["wine"],
        "budget": {"trials": 6},
        "model": {"kind": kind, "final_fits": 2},
    }
    return Experiment.model_validate(table | changes)


def middle(kind, **space):
    space = make_plan(experiment(kind, space=space)).experiment.space
    return {name: dimension.at(0.5) for name, dimension in space.items()}


def opened(kind, table):
    return build_problem(ModelSpec(kind=kind)).open(table.encode(), Compute())


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_wine_and_repeats_itself(name):
    evaluator, setting = opened("cash", bundled("wine")), middle("cash", classifier=name)
    assert all(key == "classifier" or key.startswith(name) for key in setting)
    first, again = evaluator.final_fits(setting, 0, [1, 1])
    assert first == again
    assert min(first.train, first.valid, first.test) > 0.7


def test_test_rows_change_no_trial():
    table = bundled("wine")
    setting = middle("mlp", learning_rate=0.01, validation_fraction=0.2, batch_size=20)
    honest = opened("mlp", table)
    _, test = honest._split(0)
    features = table.features.copy()
    features[test] *= 50
    tampered = opened("mlp", Tabular(features, table.classes))
    assert list(tampered.trial(setting, 0, 1)) == list(honest.trial(setting, 0, 1))
    assert tampered.final_fits(setting, 0, [1])[0].test < honest.final_fits(setting, 0, [1])[0].test


def test_the_highest_score_is_the_best_through_to_the_report(sqlite_url, tmp_path):
    database = submitted(sqlite_url, experiment(optimizers=["tpe", "cmaes"], pruner="none"))
    work(database, 1)
    results = load_results(database, "x")
    assert results.spec.budget.trial_seconds == 300
    for search in results.searches:
        assert search.best_value == search.trials["value"].max() > search.trials["value"].min()
    write_report(results, tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "validation macro F1" in report
    assert "About cmaes: it draws choices" in report
    assert pd.read_csv(tmp_path / "trials.csv", dtype=str)["knn_n_neighbors"].dropna().str.isdigit().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": {"classifier": "svn"}}, "Did you mean 'svm'"),
        ({"space": {"classifier": "knn", "svm_C": 1}}, "svm_C would never be used"),
        ({"split": {"kind": "scaffold"}}, "for molecules"),
        ({"datasets": ["irises"]}, "Did you mean 'iris'"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(MoltuneError, match=message):
        make_plan(experiment(**changes))


def test_a_users_table(tmp_path):
    lines = [f"{n};{n},5;{'red' if n % 3 else 'blue'};{n % 2}{',0' * (n > 5)}" for n in range(12)]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["Survey", "id;size;colour;Kind", *lines, "12;;red;1", "13;1;red;", "14;big;red;0"]))
    with pytest.raises(MoltuneError, match="Line 17: size 'big'"):
        read_tabular(path, "kind", skip_invalid=False)
    table, notes = read_tabular(path, "kind", skip_invalid=True)
    assert table.classes.tolist() == [0, 1] * 6 + [1]
    np.testing.assert_array_equal(table.features[[0, 1, 12]], [[0.5, 1, 0], [1.5, 0, 1], [np.nan, 0, 1]])
    assert {"Rows left out for having no label: 1.", "Invalid rows skipped: 1."} <= set(notes)


def test_openml_is_asked_once(tmp_path, monkeypatch):
    def offline(**_):
        raise OSError("no network")

    monkeypatch.setenv("MOLTUNE_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", offline)
    with pytest.raises(MoltuneError, match=f"Save it as {tmp_path}/dna.csv.gz"):
        openml_file(40670)
    monkeypatch.setattr(
        sklearn.datasets,
        "fetch_openml",
        lambda **_: sklearn.datasets.load_iris(return_X_y=True, as_frame=True),
    )
    openml_file(61)
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", offline)
    table, _ = read_tabular(openml_file(61), "class", skip_invalid=False)
    assert table.encode() == bundled("iris").encode()
