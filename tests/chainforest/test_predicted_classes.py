"""A model's classes are the user's own values, in any type, spelling and locale."""

import io
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset, load_model
from chainforest.__main__ import main
from chainforest.data import Conventions
from chainforest.models.saving import save_model
from tests.commands import chainforest, environment, in_process
from tests.model_fixtures import FIXTURES, fitted_model

INPUTS = FIXTURES / "inputs"


def memoriser(*arguments, **keywords):
    return fitted_model("tree", DecisionTreeClassifier(), load_dataset(*arguments, **keywords))


def table_of(cells, path):
    path.write_text("a,k\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells.split())))
    return path


@pytest.mark.parametrize("name", ["half-step-classes.csv", "upper-case-booleans.csv"])
def test_a_saved_model_gives_the_frames_values_and_the_files_spelling(tmp_path, name):
    path, saved = INPUTS / name, tmp_path / "model"
    save_model(memoriser(path), saved, {})
    frame = pd.read_csv(path)
    pd.testing.assert_frame_equal(load_model(saved).predict(frame), frame.iloc[:, 1:])
    spelled = [line.split(",")[1] for line in path.read_text().splitlines()]
    assert in_process("predict", saved, path).stdout.splitlines() == spelled
    in_process("predict", saved, path, "--out", tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame.iloc[:, 1:])


@pytest.mark.parametrize(
    "cells", ["1.0 2.0", "true false", "01 02", "+1 -1", "1e-3 .5", "2.0 many", "yes no", "1 2"]
)
def test_classes_are_what_pandas_reads(tmp_path, cells):
    frame = pd.read_csv(path := table_of(cells, tmp_path / "table.csv"))
    pd.testing.assert_frame_equal(memoriser(path).predict(frame), frame[["k"]])


def test_classes_that_numbers_would_merge_stay_text(tmp_path):
    path = table_of("1.1 1.10", tmp_path / "table.csv")
    assert memoriser(path).predict(path)["k"].tolist() == ["1.1", "1.10"]


@pytest.mark.parametrize(
    "values",
    [
        np.float32([0.1, 2]),
        np.int8([-1, 3]),
        [1.0, 2.0],
        [5, 7],
        [True, False],
        ["1", "2"],
        ["TRUE", "FALSE"],
        [" a", "b  c"],
        pd.Categorical([0.5, 2.0]),
        pd.Categorical(["1", "2"]),
    ],
    ids=str,
)
def test_typed_sources_keep_their_types(tmp_path, values):
    frame = pd.DataFrame({"a": [0, 1], "k": values})
    frame.to_parquet(tmp_path / "table.parquet")
    expected = pd.DataFrame({"k": np.asarray(values)})
    for source in ([frame], [frame[["a"]], frame["k"]], [tmp_path / "table.parquet"]):
        pd.testing.assert_frame_equal(memoriser(*source).predict(frame), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("1.0 1.5", ["1", "1.5"]), ("TRUE FALSE", ["TRUE", "FALSE"]), ("1.0 2.0", [1, 2])],
)
def test_a_model_without_a_class_type_answers_as_released(tmp_path, cells, expected):
    path = table_of(cells, tmp_path / "table.csv")
    found = replace(memoriser(path), conventions=Conventions()).predict(path)["k"].tolist()
    assert list(map(repr, found)) == list(map(repr, expected))


def test_accents_in_names_arguments_and_output_under_the_c_locale(tmp_path):
    path = tmp_path / "größe.csv"
    path.write_bytes((INPUTS / "accented-classes.csv").read_bytes().replace(b"plan", "é".encode()))
    env = environment(LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    assert "plüs" in chainforest("inspect", path, "--target", "é", env=env).stdout


def test_a_stream_that_lacks_a_letter(tmp_path, monkeypatch):
    path = INPUTS / "accented-classes.csv"
    save_model(memoriser(path), tmp_path / "model", {})
    for command, expected in [(["inspect"], r"pl\xfcs"), (["predict", tmp_path / "model"], "plüs")]:
        monkeypatch.setattr(sys, "argv", ["chainforest", *map(str, command), str(path)])
        monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii"))
        with pytest.raises(SystemExit, match="0"):
            main()
        stream.flush()
        assert expected in stream.buffer.getvalue().decode()
