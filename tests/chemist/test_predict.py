"""Predict with a model saved in format 1. That folder must keep opening, so never write it again."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import moltune
from moltune.prediction import files, folder
from moltune.prediction.model import Model

FORMAT_1 = Path(__file__).with_name("format-1")
EXPECTED = pd.read_csv(FORMAT_1 / "expected.csv")


@pytest.fixture(scope="module")
def model():
    return moltune.load_model(FORMAT_1)


def predicted(model, tmp_path, content, name="in.csv", progress=lambda done, total: None):
    if content is not None:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    files.predict_file(model, tmp_path / name, tmp_path / "out.csv", None, progress)
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("backend", ["auto", "fused"])
def test_format_1_predicts_what_it_did_when_it_was_saved(backend):
    found = moltune.load_model(FORMAT_1, backend=backend).predict(EXPECTED["smiles"])
    np.testing.assert_allclose(found[["expt_pred", "expt_std"]], EXPECTED[["expt_pred", "expt_std"]], atol=1e-3)


def test_every_row_comes_out_in_order_as_typed_with_a_prediction_or_a_reason(model, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 2)
    content = (
        'A title\nid;SMILES;note\n007;CCO ;"1,50; µ"\n1e3;C1CC;NA\n3;;\n4;CC O;=A1\n5;O\n6;CCN;a;b\n7;OCC;"x\ny"\n'
    )
    steps = []
    header, *rows = predicted(model, tmp_path, content.encode("cp1252"), progress=lambda *step: steps.append(step))
    assert header == ["id", "SMILES", "note", "expt_pred", "expt_std", "error"]
    assert [row[:3] for row in rows] == [
        ["007", "CCO ", "1,50; µ"],
        ["1e3", "C1CC", "NA"],
        ["3", "", ""],
        ["4", "CC O", "=A1"],
        ["5", "O", ""],
        ["6", "CCN", "a"],
        ["7", "OCC", "x\ny"],
    ]
    for row, reason in zip(
        rows, ["", "line 4: the structure does not parse", "empty", "space", "", "['b']", ""], strict=True
    ):
        assert reason in row[5] and bool(row[5]) == bool(reason) != bool(row[3]) == bool(row[4])
    assert float(rows[0][3]) == pytest.approx(float(rows[-1][3]), abs=1e-4)
    assert steps == [(2, 7), (4, 7), (6, 7), (7, 7)]


def test_a_workbooks_text_stays_text_and_no_column_is_overwritten(model, tmp_path):
    book = openpyxl.Workbook()
    for row in [("smiles", "error", "expt_pred"), ("CCO", "@SUM(A1)", -1.5)]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    header, row = predicted(model, tmp_path, None, "in.xlsx")
    assert header[1:] == ["error", "expt_pred", "expt_pred_2", "expt_std", "error_2"]
    assert row[:3] == ["CCO", "'@SUM(A1)", "-1.5"]


def test_a_series_keeps_its_index_and_nothing_gives_nothing(model, tmp_path):
    found = model.predict(pd.Series(["CCO", None], index=[5, 3]))
    assert found.index.tolist() == [5, 3] and found["error"].tolist() == ["", "the structure is empty"]
    assert len(model.predict([])) == 0 and len(model.predict("CCO")) == 1
    assert predicted(model, tmp_path, "smiles\n") == [["smiles", *model.columns]]


def test_a_failure_leaves_the_input_and_the_old_output_alone(model, tmp_path):
    before = predicted(model, tmp_path, "smiles\nCCO\n")
    with pytest.raises(ZeroDivisionError):
        predicted(model, tmp_path, "smiles\nCCN\n", progress=lambda *_: 1 / 0)
    with pytest.raises(moltune.MoltuneError, match="is the input file"):
        predicted(model, tmp_path, None, "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_a_crash_while_saving_leaves_the_old_model_whole(tmp_path, monkeypatch):
    saved = folder.read_model(FORMAT_1)
    folder.write_model(saved, tmp_path)
    monkeypatch.setattr(folder.Description, "model_dump_json", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        folder.write_model(folder.SavedModel(saved.description, saved.fits[:1]), tmp_path)
    assert len(folder.read_model(tmp_path).fits) == len(saved.fits) > 1


def test_output_that_is_not_finite_is_a_reason_and_another_rdkit_a_warning(caplog):
    saved = folder.read_model(FORMAT_1)
    saved.fits[0]["head.bias"] = np.float32([np.inf])
    saved.description.versions["rdkit"] = "2001.3.1"
    (row,) = Model(saved).predict(["CCO"]).itertuples()
    assert np.isnan(row.expt_pred) and "not finite" in row.error
    assert "RDKit 2001.3.1" in caplog.text


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", None, "No such file"),
        ("weights-*", None, "whole folder"),
        ("weights-*", lambda old: old[:-1], "is damaged"),
        ("model.json", lambda old: old[:50], "does not describe"),
        ("model.json", lambda old: json.dumps(json.loads(old) | {"format": 2}).encode(), "Upgrade moltune"),
        ("model.json", lambda old: json.dumps(json.loads(old) | {"weights_sha256": "../x"}).encode(), "is damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(file, change, message, tmp_path):
    (path,) = shutil.copytree(FORMAT_1, tmp_path / "model").glob(file)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(moltune.MoltuneError, match=message):
        moltune.load_model(tmp_path / "model")
