"""A confident mistake shows its row's ID, as it was typed, and as text."""

import csv
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import chainforest
from tests.reports.pages import HOSTILE, Page, report

pytestmark = pytest.mark.usefixtures("undrawn")


def customers(ids, wrong=()):
    y = np.arange(len(ids)) % 2
    x = y + np.random.default_rng(0).normal(0, 0.05, len(ids))
    y[list(wrong)] ^= 1
    return pd.DataFrame({"customer_id": ids, "x": x, "y": np.array(["n", "y"])[y], "w": 1.0})


@pytest.mark.parametrize("drop", [(), "customer_id"])
def test_the_right_id_meets_the_right_row(plain_executor, tmp_path, drop):
    for name, first, wrong in (("train", 0, 31), ("test", 500, 12)):
        rows = customers([f"{first + n:05}" for n in range(80)], [wrong])
        rows.loc[[0, 7], "y"], rows.loc[[3, 9], "w"] = None, 0
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    asked = {"target": "y", "unlabelled": "drop", "weights": "w", "drop": drop}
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
    data = chainforest.load_dataset(rows, target="y", drop="customer_id")
    assert data.ids.values[1].as_py() == expected
    without = chainforest.load_dataset(rows.drop(columns="customer_id"), target="y")
    assert (without.ids, without.fingerprint) == (None, data.fingerprint)


def test_other_dropped_columns_are_not_kept():
    rows = customers(np.arange(30) // 3).assign(email=[f"{n}@example.org" for n in range(30)])
    assert chainforest.load_dataset(rows, target="y", drop="customer_id,email").ids is None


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
