"""What stands beside a prediction: kept columns, probabilities and lists of tags."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from chainforest import InputError, load_dataset
from tests import commands
from tests.model_fixtures import exported_model, messages_table

GIVEN = {
    "zip": ["007", "NA", "1.10"],
    "long": ["90071992547409931", "", "18446744073709551616123"],
    "day": ["1/2/24", "2024-02-01T00:00Z", 'a, "b"\nc'],
    "size": ["-1.50", "2e0", "03"],
}


@pytest.fixture(scope="module")
def model():
    data = load_dataset(pd.DataFrame({"size": [-2.5, -1, 1, 2.5]}), pd.Series([*"aabb"], name="y"))
    return exported_model("linear", LogisticRegression(), data)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("output") / "model")
    return path


def printed(*arguments):
    text = commands.in_process("predict", *arguments).stdout
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "json", "parquet", "feather", "xlsx"])
def test_kept_cells_are_as_the_file_spelled_them(path, tmp_path, suffix):
    frame, file = pd.DataFrame(GIVEN), tmp_path / f"new.{suffix}"
    write = {"xlsx": "excel", "csv.gz": "csv"}.get(suffix, suffix)
    options = {"json": {"orient": "records"}, "feather": {}}.get(suffix, {"index": False})
    getattr(frame, f"to_{write}")(file, **options)
    found = printed(path, file, "--keep", "zip,long", "--keep", "day,size")
    assert found.to_dict("list") == GIVEN | {"y": ["a", "b", "b"]}


def test_the_columns_come_in_their_order(path, model, tmp_path):
    (file := tmp_path / "new.csv").write_text("size,id\n-2,01\n2,02\n")
    found = printed(path, file, "--keep", "id", "--with-probabilities", "--reasons", 2)
    assert list(found) == ["id", "y", "p(a)", "p(b)", "reason_1", "reason_2"]
    np.testing.assert_allclose(found[["p(a)", "p(b)"]].astype(float), model.predict_proba(file))
    assert found["reason_1"][0].startswith("size = -2 (+0.")
    assert list(printed(path, file, "--keep", "id", "--probabilities")) == ["id", "a", "b"]


def test_frames_and_dicts_keep_their_types_and_index(model):
    frame = pd.DataFrame({"size": [-1, 1], "n": pd.array([2**60 + 1, None]), "c": ["NA", None]})
    frame = frame.assign(t=pd.Timestamp("2024-01-01", tz="Asia/Tokyo")).set_axis([7, 7])
    pd.testing.assert_frame_equal(model.predict(frame, keep="*").drop(columns="y"), frame)
    rows = [{"size": 1, "id": 2**70, "k": {"a": 1}}, {"size": 2.5, "id": None, "k": "x"}]
    assert (
        model.predict(rows, keep=["size", "id", "k"]).drop(columns="y").to_dict("records") == rows
    )


def test_parquet_keeps_its_types(path, tmp_path):
    table = pa.table({"size": pa.array([0.1, 2], pa.float32()), "id": [2**60 + 1, None]})
    parquet.write_table(
        table := table.append_column("tags", [[["x"], []]]), tmp_path / "in.parquet"
    )
    arguments = [path, tmp_path / "in.parquet", "--keep", "*"]
    commands.in_process("predict", *arguments, "--out", tmp_path / "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet").drop_columns("y").equals(table)
    assert printed(*arguments).iloc[0].tolist() == ["0.1", str(2**60 + 1), '["x"]', "b"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_line_breaks_and_half_an_emoji_stay_within_their_cell(path, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("chainforest.cli.writing.CELLS_AT_ONCE", 2)
    notes, out = ["a\r=1+1", 'b\r\n"c"\n', "cut \ud83d"], tmp_path / f"out.{suffix}"
    (file := tmp_path / "new.json").write_text(json.dumps([{"size": 1, "n": n} for n in notes]))
    commands.in_process("predict", path, file, "--keep", "n", "--out", out)
    delimiter = {"csv": ",", "tsv": "\t"}.get(suffix)
    found = pd.read_csv(out, sep=delimiter) if delimiter else pd.read_parquet(out)
    assert found.to_dict("list") == {"n": [*notes[:2], "cut ?"], "y": ["b"] * 3}


@pytest.mark.parametrize(("file", "out"), [("~/new.csv", "new.csv"), ("new.csv", "~/new.csv")])
def test_the_input_is_not_overwritten_under_another_name(path, tmp_path, monkeypatch, file, out):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text("size\n1\n")
    done = commands.in_process("predict", path, file, "--out", out, expect=2)
    assert "overwrite the input" in done.stderr
    assert (tmp_path / "new.csv").read_text() == "size\n1\n"


def test_ids_stay_usable_and_formulas_stay_text(path, tmp_path):
    ids, formulas = ["-Xk3_a", "@name", "+4917", "-5"], ["=1+1", "@SUM(A1)", "-2+cmd|' /C x'!A0"]
    pd.DataFrame({"id": ids + formulas, "size": 1}).to_csv(tmp_path / "new.csv", index=False)
    done = commands.in_process("predict", path, tmp_path / "new.csv", "--keep", "id")
    assert pd.read_csv(io.StringIO(done.stdout))["id"].tolist() == ids + [f"'{f}" for f in formulas]
    assert "'id', 3 cells got a leading apostrophe" in done.stderr


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"keep": "ide"}, "no column 'ide', which --keep names. Did you mean 'id'"),
        ({"keep": "y"}, "two columns named 'y'"),
        ({"keep": "reason_1", "reasons": 1}, "two columns named 'reason_1'"),
        ({"keep": "twice"}, "two columns named 'twice'"),
        ({"reasons": -1}, "--reasons takes"),
        ({"reasons": 101}, "from 0 to 100"),
        ({"as_list": True}, "model of labels"),
    ],
)
def test_what_cannot_be_given_is_refused(model, asked, message):
    rows = pd.DataFrame([[1] * 6], columns=["size", "id", "y", "reason_1", "twice", "twice"])
    with pytest.raises(InputError, match=message):
        model.predict(rows, **asked)


def test_tags_come_as_a_list(tmp_path):
    tags = [["a", "b, c"], [], ["a"]]
    rows = pd.DataFrame({"x": [0.5, 1.5, 2.5] * 2, "tags": tags * 2})
    model = exported_model("tree", DecisionTreeClassifier(), load_dataset(rows, labels="tags"))
    assert model.predict(rows[:3], as_list=True).to_dict("list") == {"tags": tags}
    model.save(tmp_path / "model")
    rows[["x"]][:3].to_csv(tmp_path / "new.csv", index=False)
    found = printed(tmp_path / "model", tmp_path / "new.csv", "--as-list", "--trust-code")
    assert list(map(json.loads, found["tags"])) == tags


def test_a_text_is_an_argument_but_a_mistyped_file_is_no_text(tmp_path, monkeypatch):
    data = load_dataset(messages_table()[["message", "topic"]], target="topic")
    exported_model("linear", LogisticRegression(), data).save(path := tmp_path / "model")
    done = commands.in_process("predict", path, "I have lost my card")
    assert done.stdout.split() == ["topic", "card"]
    assert "read as a text" in done.stderr
    for name in ("messages.cvs", "data/new.csv", tmp_path / "messages"):
        assert "does not exist" in commands.in_process("predict", path, name, expect=2).stderr
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").touch()
    assert "not as new.csv" in commands.in_process("predict", path, "new").stderr
    assert len(printed(path, "/help me with my card")) == 1
    commands.in_process("predict", path, "my card " * 50, "--out", "new.csv")
    assert (tmp_path / "new.csv").read_bytes() == b"topic\ncard\n"
