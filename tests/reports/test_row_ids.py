"""A confident mistake shows its row's ID, as it was typed, and as text."""

import csv
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest.data.formats.text_file import TextFile
from tests.reports.pages import HOSTILE, Page, report

pytestmark = pytest.mark.usefixtures("undrawn")


def customers(ids, wrong=()):
    y = np.arange(len(ids)) % 2
    x = y + np.random.default_rng(0).normal(0, 0.05, len(ids))
    y[list(wrong)] ^= 1
    return pd.DataFrame({"customer_id": ids, "x": x, "y": np.array(["n", "y"])[y], "w": 1.0})


def test_the_right_id_meets_the_right_row(plain_executor, tmp_path):
    for name, first, wrong in (("train", 0, 31), ("test", 500, 12)):
        rows = customers([f"{first + n:05}" for n in range(80)], [wrong])
        rows.loc[[0, 7], "y"], rows.loc[[3, 9], "w"] = None, 0
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    asked = {"target": "y", "unlabelled": "drop", "weights": "w"}
    data = chainforest.load_dataset(tmp_path / "train.csv", test=tmp_path / "test.csv", **asked)
    run = chainforest.run(data, methods=["discriminant"], out=tmp_path / "run", folds=2, quiet=True)
    found = pd.read_csv(tmp_path / "run/tables/mistakes.csv", dtype={"id": str})
    pairs = {("00031", "training", 31), ("00512", "test", 12)}
    assert set(zip(found["id"], found["file"], found["file_row"], strict=True)) == pairs
    assert "00512" in Page((tmp_path / "run/report.html").read_text(encoding="utf-8")).text
    assert b"00512" not in pickle.dumps(chainforest.export(run, tmp_path / "m"))
    with zipfile.ZipFile(tmp_path / "m") as model:
        assert not any(b"00512" in model.read(name) for name in model.namelist())


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (np.arange(30) + 10**12, "1000000000001"),
        (np.append(np.nan, np.arange(1, 30) + 1e12), "1000000000001"),
        (pd.Categorical([f"c{n}" for n in range(30)]), "c1"),
    ],
)
def test_ids_of_any_type_are_text_and_outside_the_fingerprint(ids, expected):
    rows = customers(ids)
    data = chainforest.load_dataset(rows, target="y")
    assert data.ids.values[1].as_py() == expected
    without = chainforest.load_dataset(rows.drop(columns="customer_id"), target="y")
    assert (without.ids, without.fingerprint) == (None, data.fingerprint)


@pytest.mark.parametrize(
    ("name", "spelling", "drop"),
    [
        ("patient_id", "P{}", "patient_id"),
        ("contact", "ann{}@example.org", ()),
        ("user_id", "ann{}@example.org", ()),
        ("phone_number", "555-01{:02}", ()),
        ("cardNumber", "40000000{:02}", ()),
        ("api_key", "k{}", ()),
        ("who", "{1}", ()),
    ],
)
def test_dropped_and_private_columns_are_not_kept(name, spelling, drop):
    people = [first + last for first in "ABCDEF" for last in ("nn", "bel", "ric", "va", "ton")]
    rows = customers([spelling.format(*pair) for pair in enumerate(people)])
    rows = rows.rename(columns={"customer_id": name})
    data = chainforest.load_dataset(rows, target="y", drop=drop)
    assert (data.ids, data.id_columns) == (None, () if drop else (name,))
    beside = rows.assign(ticket=[f"T-{n}" for n in range(30)])
    assert chainforest.load_dataset(beside, target="y", drop=drop).ids.name == "ticket"


@pytest.mark.parametrize("name", ["customer_id", "ref"])
def test_a_large_file_keeps_zeros_that_come_late(tmp_path, monkeypatch, name):
    monkeypatch.setattr(TextFile, "is_all_in_head", False)
    ids = [*map(str, np.random.default_rng(0).permutation(600)), "000600"]
    rows = customers(ids).rename(columns={"customer_id": name})
    if name == "customer_id":
        rows.insert(0, "price", np.arange(601) * 7)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    assert chainforest.load_dataset(file, target="y", test=file).ids.values.to_pylist() == ids * 2


def test_an_id_that_stays_a_feature_is_shown_too():
    rows = customers([f"<img src=x>{n}" for n in range(30)])
    data = chainforest.load_dataset(rows, target="y", text="customer_id")
    assert data.ids.values.to_pylist() == rows["customer_id"].tolist()


def test_a_test_file_may_lack_the_ids():
    rows = customers([f"c{n}" for n in range(30)])
    data = chainforest.load_dataset(rows, target="y", test=rows.drop(columns="customer_id"))
    assert data.ids.values.to_pylist() == [*rows["customer_id"], *[None] * 30]


def test_ids_stay_text(run):
    ids = [*HOSTILE, "-2+3", "@SUM(A1)", None]
    run.dataset("d", "ny", rows=20, positive="y", ids_column="<i>id", ids=ids * 2)
    run.fit("d", "a", 0, gives="probabilities")
    page = report(run)
    assert not page.tags & {"script", "img"}
    assert all(text in page.text for text in ("<i>id", *ids[:-1]))
    with (run.place / "tables/mistakes.csv").open(encoding="utf-8", newline="") as file:
        written = {row["id"] for row in csv.DictReader(file)}
    assert written == {"", *("'" * (text[0] in "=-@") + text for text in ids[:-1])}
    assert r"\<script\>" in (run.place / "tables/mistakes.md").read_text(encoding="utf-8")
    assert r"\$x\$" in (run.place / "tables/mistakes.tex").read_text(encoding="utf-8")
