"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import hashlib
import http.server
import threading
from functools import partial

import openpyxl
import pytest
from rdkit import Chem

import moltune
from moltune.data import files, table
from moltune.data.builtin import BUILTIN, download
from moltune.data.molecules import read_molecules
from moltune.data.summary import Summary
from moltune.errors import MoltuneError
from tests.postgres import free_port
from tests.support import outside_file

ROWS = [("CCO", -1.5), ("c1ccccc1", 2.25), ("[Na+].[Cl-]", 0.125), ("O", 1200.0)]
TARGET = "µ (°)"


def text(separator=",", header="smiles", number=str):
    return "".join(f"{a}{separator}{b}\n" for a, b in [(header, TARGET), *((s, number(y)) for s, y in ROWS)])


def read(tmp_path, content, name="data.csv", target=None, skip_invalid=False, **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    found = read_molecules(path, targets=[target] if target else [], **options)
    found.require_usable(skip_invalid)
    return found


def assert_clean(found):
    assert (found.targets, list(zip(found.smiles, found.known(0), strict=True))) == ([TARGET], ROWS)


def comma(number):
    return str(number).replace(".", ",")


SAME = {
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "windows-1252": text().encode("cp1252"),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "tabs": text("\t"),
    "semicolons": text(";"),
    "decimal commas": text(";", number=comma),
    "quoted decimal commas": text(number=lambda y: f'"{comma(y)}"'),
    "space after separator": text(", "),
    "spaces around cells": text(" , "),
    "true minus sign": text(number=lambda y: str(y).replace("-", "\N{MINUS SIGN}")),
    **{header: text(header=header) for header in ("SMILES", " Smiles ", "canonical_smiles")},
    "empty rows": "\n" + text().replace("\n", "\n\n,\n"),
    "title rows": "Solubility; batch 2, final\nSMILES\n" + text(),
    "title with quotes": '"Set A" from the lab\n' + text(),
    "comments": "# smiles, and more\n# 2024\n" + text(),
    "trailing separators": text().replace("\n", ",,\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(text().splitlines())),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_result_as_the_clean_file(form, tmp_path):
    assert_clean(read(tmp_path, SAME[form]))


def test_gzip_excel_and_sd_files(tmp_path):
    assert_clean(read(tmp_path, gzip.compress(text().encode()), "data.csv.gz"))
    book = openpyxl.Workbook()
    book.active.append(["Notes on the method"])
    sheet = book.create_sheet("data")
    for row in [("A title",), (), ("SMILES", TARGET), *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    assert_clean(read_molecules(tmp_path / "data.xlsx"))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(MoltuneError, match="'data', 'data Copy' all have"):
        read_molecules(tmp_path / "data.xlsx")

    records = [f"{Chem.MolToMolBlock(Chem.MolFromSmiles(s))}> <{TARGET}>\n{y}\n\n$$$$\n" for s, y in ROWS]
    found = read(tmp_path, "".join(records), "data.sdf")
    assert (found.structures, found.known(0)) == ([Chem.CanonSmiles(s) for s, _ in ROWS], [y for _, y in ROWS])
    with pytest.raises(MoltuneError, match=f"Line {records[0].count(chr(10)) + 1}: .*unreadable"):
        read(tmp_path, "".join([records[0], "broken\n$$$$\n", *records[1:]]), "data.sdf")


BAD_ROWS = {
    "C1CC,1": "does not parse",
    ",1.2": "is empty",
    "CC O,1": "has a space",
    "CCé,1": "character",
    "C(C)(C)(C)(C)C,1": "valence",
    "CCO,>10": "'>10' is not a plain number",
    "CCO,inactive": "not a plain number",
    "CCO,inf": "not a plain number",
    "CCO,1e999": "beyond the limit",
    "CCO,1_000": "not a plain number",
    "CCO,1,5": "3 cells under 2",
    'CCO,"1,234"': "has a comma",
    "C" * 1001 + ",1": "1,000 heavy atoms",
    "[H]." * 1001 + "C,1": "1,000 atoms",
}


def test_every_bad_row_is_listed_with_its_line_or_skipped(tmp_path):
    content = "a title\n\n" + text() + "\n".join(BAD_ROWS)
    with pytest.raises(MoltuneError, match=r"data\.csv") as caught:
        read(tmp_path, content, target=TARGET)
    listed = str(caught.value).splitlines()[1:-1]
    for line, (message, cause) in enumerate(zip(listed, BAD_ROWS.values(), strict=True), start=8):
        assert message.startswith(f"  Line {line}:")
        assert cause in message
    found = read(tmp_path, content, target=TARGET, skip_invalid=True)
    assert_clean(found)
    assert Summary.of(found).notes()[4:] == [f"Skipped. {line.strip()}" for line in listed]


def test_blanks_conflicts_and_cxsmiles(tmp_path):
    found = read(tmp_path, "smiles,y\nCCO,1\nCCN,\nCCC,NA\nOCC,3\nC[C@H](N)O |&1:1|,2\nC[C@@H](N)O,4\n")
    assert (found.lines, found.unlabelled) == ([2, 5, 6, 7], 2)
    assert found.groups[0] == found.groups[1] != found.groups[2] == found.groups[3]
    assert Summary.of(found).notes() == [
        "Rows: 6, of which 4 usable, 0 invalid and 2 without a label.",
        "Task: regression.",
        "Duplicates: 1 structures on several rows, 1 with differing labels.",
        "Target y: 4 labels from 1 to 4, mean 2.5.",
        "CCO is labelled 1 on line 2, 3 on line 5.",
    ]


def test_several_targets_keep_a_row_that_has_any_label(tmp_path):
    found = read(tmp_path, "id,smiles,a,b\n1,CCO,1,\n2,OCC,,0\n3,CCN,,\n4,C,0,1.0\n5,C,0,0\n", all_targets=True)
    assert (found.targets, found.labels) == (["a", "b"], [[1, None], [None, 0], [0, 1], [0, 0]])
    summary = Summary.of(found)
    assert (summary.task, summary.unlabelled, summary.duplicates) == ("classification", 1, 2)
    assert summary.conflicts == ["C is labelled 1 on line 5, 0 on line 6 for b."]
    assert summary.overview()[-1] == "Target b: 3 labels, 1 of them 1 (33.3%)."


def test_two_values_other_than_0_and_1_get_a_hint(tmp_path):
    summary = Summary.of(read(tmp_path, "smiles,y\nCCO,-1\nCCN,1\n"))
    assert summary.task == "regression" and "write them as 0 and 1" in summary.overview()[-1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("smiles,y\n", {}, "no rows under it"),
        ("CCO,1\nCCN,2\n", {}, "no header row"),
        ("name,y\nCCO,1\n", {}, "no SMILES column.*name, y"),
        ("smiles,logS\nCCO,1\n", {"target": "logP"}, "unknown column 'logP'.*smiles, logS"),
        ("smiles,a,b\nCCO,1,2\n", {}, "several possible targets: 'a', 'b'"),
        ("smiles,y,y\nCCO,1,2\n", {"target": "y"}, "2 columns are named"),
        ("smiles,y\nCCO,1\nCCN,1\n", {}, "nothing to learn"),
        ("smiles,y\nCCO,active\nCCN,inactive\n", {}, "no column of numbers.*0 and 1"),
        ("smiles,y\nCCO,TRUE\nCCN,FALSE\n", {"target": "y"}, "line 2 has 'TRUE'.*0 and 1"),
        ("smiles,a,b\nCCO,1,2\nCCN,0,3\n", {"all_targets": True}, "'a' holds classes .* 'b' does not"),
        ('smiles,y\nCCO,"1,234"\nCCN,"2,500"\n', {}, "decimal comma or a thousands"),
        ('smiles,y,note\nCCO,1,"open\nCCN,2,x\n', {}, "line 2: a quote is not closed"),
        ("smiles,y,s\nCCO,1,train\nOCC,2,test\n", {"split_column": "s"}, "train on line 2, test on line 3"),
        ("smiles,y,s\nCCO,1,holdout\n", {"split_column": "s"}, "not one of train, valid, test"),
        (bytes(range(256)), {}, "is not UTF-8"),
    ],
)
def test_refused_outright(content, options, message, tmp_path):
    with pytest.raises(MoltuneError, match=message):
        read(tmp_path, content, **options)


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(MoltuneError, match="No such file"):
        read_molecules(tmp_path / "absent.csv")
    monkeypatch.setattr(table, "MAX_ROWS", 3)
    with pytest.raises(MoltuneError, match="limit of 3 rows"):
        read(tmp_path, text())
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(MoltuneError, match="limit of 1 MiB"):
        read(tmp_path, gzip.compress(b"C" * 2**21), "data.csv.gz")


def test_a_download_is_checked_and_a_failure_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "set.csv").write_text(text())
    sha256 = hashlib.sha256((tmp_path / "set.csv").read_bytes()).hexdigest()
    target = tmp_path / "cache" / "set.csv"
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.csv"
        with pytest.raises(MoltuneError, match="SHA-256 is wrong"):
            download(url, target, "0" * 64)
        assert not target.exists()
        download(url, target, sha256)
        server.shutdown()
    assert_clean(read_molecules(target))
    with pytest.raises(MoltuneError, match=f"other.csv .* put it in {target.parent}"):
        download(f"http://127.0.0.1:{free_port()}/other.csv", target.with_name("other.csv"), sha256)


def test_another_file_under_a_built_in_name_is_refused_and_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("MOLTUNE_DATA_DIR", str(tmp_path))
    (mine := tmp_path / "delaney-processed.csv").write_text(text())
    with pytest.raises(MoltuneError, match="not MoleculeNet's file"):
        BUILTIN["esol"].path()
    assert mine.read_text() == text()


@pytest.mark.parametrize(
    ("name", "options", "task", "targets", "usable", "invalid"),
    [
        ("delaney-processed.csv", {"target": BUILTIN["esol"].target}, "regression", 1, 1128, 0),
        ("BBBP.csv", {}, "classification", 1, 2039, 11),
        ("tox21.csv", {"all_targets": True}, "classification", 12, 7823, 8),
        ("HIV.csv", {}, "classification", 1, 41120, 7),
    ],
)
def test_moleculenet_files(name, options, task, targets, usable, invalid):
    found = moltune.check(outside_file(name), skip_invalid=True, **options)
    assert (found.task, len(found.targets), found.usable, len(found.invalid)) == (task, targets, usable, invalid)
