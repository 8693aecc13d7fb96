import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from chainforest.cli import inspection
from chainforest.errors import InputError

PETS = "id;size;colour;cat;dog\n1;1,5;red;1;1\n2;;blue;0;1\n3;2,5;red;0;0\n4;4;red;1;1\n"


def inspect(*arguments):
    app = typer.Typer(add_completion=False)
    app.command()(inspection.inspect)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.fixture
def pets(tmp_path):
    (tmp_path / "pets.csv").write_text(PETS)
    return tmp_path / "pets.csv"


def test_json(pets):
    summary = json.loads(inspect(pets, "--labels", "cat,dog", "--json"))
    assert summary.pop("warnings") == []
    assert summary == {
        **{"name": "pets", "kind": "multi-label", "target": None, "groups": None},
        **{"weights": None, "folds": None},
        **{"rows": 4, "train_rows": None, "test_rows": None},
        **{"features": 3, "feature_types": {"numeric": 2, "categorical": 1}},
        **{"sparse": False, "missing_cells": 1, "labels": 2, "positives": 5},
        **{"cardinality": 1.25, "distinct_label_sets": 3, "label_counts": {"cat": 2, "dog": 3}},
    }


def test_text(pets):
    lines = [" ".join(line.split()) for line in inspect(pets, "--labels", "last:2").splitlines()]
    assert {
        *("pets: multi-label", "Rows 4", "numeric 2 (id, size)", "categorical 1 (colour)"),
        *("Cardinality 1.250 labels per row", "Distinct label sets 3", "dog 3 75.0%"),
    } <= set(lines)


def test_an_id_is_named_and_left_out(pets):
    rows = (f"{100 + n};{n % 7},5;red;{n % 2};{n // 2 % 2}\n" for n in range(40))
    pets.write_text(PETS + "".join(rows))
    shown = " ".join(inspect(pets, "--labels", "last:2").split())
    assert "numeric 1 (size)" in shown
    assert "Warning: Column 'id' only numbers or names the rows" in shown


def test_classes_with_the_flags_of_run(pets):
    flags = ["--target", "colour", "--test", pets, "--groups", "id", "--categorical", "cat,dog"]
    summary = json.loads(inspect(pets, *flags, "--json"))
    assert (summary["kind"], summary["label_counts"]) == ("multi-class", {"blue": 2, "red": 6})
    assert (summary["train_rows"], summary["test_rows"], summary["groups"]) == (4, 4, 4)
    assert summary["feature_types"] == {"numeric": 1, "categorical": 2}
    assert "2 (from 'colour')" in inspect(pets, *flags)


def test_text_and_dates_count_as_the_users_columns(tmp_path):
    notes = [f"the {word} was late" for word in ("bus", "train", "post", "card")]
    rows = [
        f"{note},{11 + n}/03/2024,0:0{n}:30,{'x' * (n % 2)},{n // 2}"
        for n, note in enumerate(notes)
    ]
    (path := tmp_path / "calls.csv").write_text("\n".join(["note,day,length,vip,plan", *rows]))
    summary = json.loads(inspect(path, "--target", "plan", "--json"))
    assert summary["feature_types"] == {"numeric": 1, "categorical": 1, "text": 1, "date": 1}
    assert summary["features"] == 4
    shown = inspect(path, "--target", "plan", "--text", "vip", "--date-order", "day-first")
    assert {
        *("text 2 (note, vip)", "date 1 (day)", "Order of dates day: day-first"),
        "Times, in seconds length",
    } <= {" ".join(line.split()) for line in shown.splitlines()}


def test_a_built_in_set():
    summary = json.loads(inspect("digit-segments", "--json"))
    assert (summary["rows"], summary["labels"], summary["distinct_label_sets"]) == (1797, 7, 10)
    with pytest.raises(InputError, match="--header-row says how to read a data file"):
        inspect("digits", "--header-row", "0")
    with pytest.raises(InputError, match="Did you mean 'digits'"):
        inspect("digit")


def test_a_catalogue_set_with_many_labels(shared_data):
    summary = json.loads(inspect("enron", "--data-dir", shared_data, "--json"))
    counts = [summary[key] for key in ("rows", "features", "labels", "positives")]
    assert counts == [1702, 1001, 53, 3803 + 1947]
    assert "13 more; --json lists all" in inspect("enron", "--data-dir", shared_data)


def test_the_import_is_light():
    heavy = "{'pandas', 'pyarrow', 'ray', 'sklearn', 'torch'}"
    code = f"import sys, chainforest.cli.inspection; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
