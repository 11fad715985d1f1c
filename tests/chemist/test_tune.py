"""From a file to predictions, as a user would."""

import json
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import moltune
from moltune.coordinator.status import status
from moltune.data.split import Split
from moltune.data.stored import StoredMolecules
from moltune.db import catalog
from moltune.db.database import Database
from moltune.experiment.spec import Experiment
from moltune.models.registry import MODELS
from moltune.prediction.folder import read_model
from moltune.problems.molecule_scoring import metric_for
from moltune.tuning.assessment import Assessment
from moltune.tuning.report import verdict
from moltune.worker import pool
from tests.chemist.test_predict import FORMAT_1
from tests.support import FREESOLV, outside_file, submitted, wait_for

TABLE = pd.read_csv(FREESOLV)[["smiles", "expt"]].head(260)
ODD = pd.DataFrame({"smiles": ["O", "[Na+].[Cl-]", "F[Re](F)(F)(F)(F)(F)F", "CCO", "OCC"], "expt": [-6, -9, 0, -5, -4]})
NAME = "=<b>a|b_c"


def test_a_stopped_tune_resumes_and_its_model_predicts_without_a_database(tmp_path, start, sqlite_url):
    pd.concat([TABLE, ODD]).rename(columns={"expt": NAME}).to_csv(tmp_path / "data.csv", index=False)
    with (tmp_path / "data.csv").open("a") as file:
        file.write("C1CC,1\n")
    assert "Line 267" in start("check", "data.csv").finish(1)
    assert "265 usable" in start("check", "data.csv", "--skip-invalid").finish()
    command = ("tune", "data.csv", "--trials", 4, "--epochs", 6, "--out", "model")
    assert "--skip-invalid" in start(*command).finish(1)
    assert not (tmp_path / "moltune.db").exists()

    first = start(*command, "--skip-invalid", "--workers", 1)
    wait_for(lambda: "running" in first.output and status(Database(sqlite_url)).experiments[0].studies[0].trials)
    first.send_signal(signal.SIGINT)
    assert "resume" in first.finish(130)
    output = start(*command, "--skip-invalid", "--workers", 2).finish()
    assert "Tuning " in output and "better than predicting the mean" in " ".join(output.split())

    model = tmp_path / "model"
    name = json.loads((model / "model.json").read_text())["experiment"]
    assert [each.name for each in status(Database(sqlite_url)).experiments] == [name, f"{name}-untuned"]
    trials, default = moltune.results(name, storage=sqlite_url).trials, MODELS["mpnn"].default_setting
    assert len(trials) == 4 and trials.loc[0, list(default)].to_dict() == default
    html = (model / "report.html").read_text()
    assert "<b>" not in html and "Line 267" in html and html.count("<img") == 4
    assert "other data or settings" in start(*command, "--skip-invalid", "--seed", 1).finish(1)

    for path in tmp_path.glob("moltune.db*"):
        path.unlink()
    start("predict", "model", "data.csv", "--out", "out.csv").finish()
    assert not (tmp_path / "moltune.db").exists()
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out) == ["smiles", NAME, f"'{NAME}_pred", f"'{NAME}_std", "error"]
    assert out["error"].notna().tolist() == [False] * 265 + [True]
    assert (out.iloc[:265, 3] > 0).all()
    test = pd.read_csv(model / "test_predictions.csv").merge(out, on="smiles")
    np.testing.assert_allclose(test["tuned"], test[f"'{NAME}_pred"], atol=1e-4)
    scores = pd.read_csv(model / "scores.csv", index_col="model")
    for contender, score in scores["score"].items():
        assert score == pytest.approx(np.sqrt(np.mean((test[contender.replace(" ", "_")] - test["measured"]) ** 2)))
    assert (scores["low"] < scores["score"]).all() and (scores["score"] < scores["high"]).all()


def test_classes_with_gaps_are_tuned_by_a_clusters_worker(tmp_path, start, postgres_url):
    classes = TABLE.assign(wet=(TABLE["expt"] < -4) * 1, dry=(TABLE["expt"] > -1) * 1).drop(columns="expt")
    classes.assign(dry=classes["dry"].where(classes.index % 3 > 0)).to_csv(data := tmp_path / "data.csv", index=False)
    start("worker", "--storage", postgres_url)
    options = {"trials": 3, "epochs": 8, "model": "graphconv", "workers": 0, "storage": postgres_url}
    tuned = moltune.tune(data, tmp_path / "model", all_targets=True, **options)
    scores = tuned.scores.set_index("model")["score"]
    assert scores["mean"] == 0.5 and scores["tuned"] > 0.6 and scores["descriptor forest"] > 0.85
    trials = moltune.results(tuned.experiment, storage=postgres_url).trials
    assert trials.loc[trials["value"].idxmax(), list(tuned.setting)].to_dict() == tuned.setting
    assert (tmp_path / "model" / "figures" / "roc.png").exists()
    predicted = moltune.load_model(tmp_path / "model").predict(TABLE["smiles"])
    assert predicted[["wet_pred", "dry_pred"]].stack().between(0, 1).all()


def test_any_experiments_best_model_can_be_exported(tmp_path, start, sqlite_url):
    table = {"name": "x", "datasets": ["freesolv"], "optimizers": ["random", "qmc"], "budget": {"trials": 1}}
    space = {"filters": 16, "dense_units": 16}
    model = {"epochs": 2, "fits_per_trial": 1, "final_fits": 6}
    database = submitted(sqlite_url, Experiment.model_validate(table | {"space": space, "model": model}))
    with pytest.raises(moltune.MoltuneError, match="until these searches finish"):
        moltune.export("x", tmp_path / "best", storage=sqlite_url)
    pool.work(database, 1)
    start("export", "x", "--out", "best").finish()
    trials, fits, *_ = moltune.results("x", storage=sqlite_url)
    best, other = trials.sort_values("value")["optimizer"]
    exported = moltune.load_model(tmp_path / "best")
    assert exported.description.optimizer == best
    with database.read() as tx:
        data = StoredMolecules.decode(catalog.dataset_content(tx, exported.description.data_sha256))
        test = data.split(catalog.experiment(tx, "x").spec.split_seed("freesolv", 0)).test
    errors = exported.each_fit([data.smiles[row] for row in test]) - data.matrix[test]
    expected = fits[fits["optimizer"] == best]["test"][:5]
    np.testing.assert_allclose(np.sqrt((errors**2).mean(axis=(1, 2))), expected, rtol=1e-5)

    with pytest.raises(moltune.MoltuneError, match="holds another model"):
        moltune.export("x", tmp_path / "best", optimizer=other, storage=sqlite_url)
    moltune.export("x", tmp_path / "best", optimizer=other, overwrite=True, storage=sqlite_url)
    assert read_model(tmp_path / "best").description.optimizer == other
    assert len(list((tmp_path / "best").iterdir())) == 2


@pytest.mark.parametrize(
    ("classify", "noise", "rows", "words"),
    [
        (False, (0.1, 1.0), 100, "Tuning helped"),
        (True, (0.1, 2.0), 100, "Tuning helped"),
        (False, (1.0, 0.1), 100, "is worse than the untuned"),
        (True, (2.0, 0.1), 100, "is worse than the untuned"),
        (False, (0.5, 0.5), 100, "did not help measurably"),
        (False, (0.1, 1.0), 8, "did not help measurably.*too small for intervals"),
    ],
)
def test_the_verdict_follows_the_test_set(classify, noise, rows, words):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(rows, 1)) if classify else rng.normal(size=(rows, 1))
    data = StoredMolecules(["C"] * rows, ["y"], classify, labels.tolist(), list(range(rows)), [])
    predicted = np.stack([labels + rng.normal(size=labels.shape) * spread for spread in (*noise, 1, 9)])
    tuned = read_model(FORMAT_1)
    untuned = replace(tuned, description=tuned.description.model_copy(update={"setting": {}}))
    found = Assessment(data, Split(*[np.arange(rows)] * 3), metric_for(classify, 1), tuned, untuned, predicted, 0)
    assert pd.Series([" ".join(verdict(found))]).str.contains(words).all()
    assert "no trial beat the default" in " ".join(verdict(replace(found, untuned=tuned)))


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 2, 3], "too few distinct rows"), ([1, 1] + [0] * 40, "only one class"), ([2] * 30, "nothing to learn")],
)
def test_check_and_tune_refuse_the_same_before_anything_is_stored(labels, message, tmp_path, sqlite_url):
    TABLE.head(len(labels)).assign(expt=labels).to_csv(data := tmp_path / "data.csv", index=False)
    with pytest.raises(moltune.MoltuneError, match=message):
        moltune.check(data)
    with pytest.raises(moltune.MoltuneError, match=message):
        moltune.tune(data, tmp_path / "model", storage=sqlite_url)
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(("name", "rows", "invalid"), [("BBBP.csv", 2050, 11), ("tox21.csv", 7831, 8)])
def test_moleculenets_classes(name, rows, invalid, tmp_path, sqlite_url):
    options = {"all_targets": True, "skip_invalid": True, "trials": 1, "epochs": 2, "workers": 1}
    tuned = moltune.tune(outside_file(name), tmp_path / "model", storage=sqlite_url, **options)
    assert tuned.scores["score"][0] > 0.72
    done = moltune.predict(tmp_path / "model", outside_file(name), tmp_path / "out.csv")
    assert (done.rows, done.failed) == (rows, invalid)
