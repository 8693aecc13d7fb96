"""A file that is read in blocks gives the rows, warnings and errors that it gives in one piece."""

import gzip
import io
import os
import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset
from chainforest.data import limits
from chainforest.data.formats import delimited
from chainforest.models.output import Output
from tests import commands
from tests.model_fixtures import exported_model

ROWS = 230  # more than the lines that show a file's layout


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its training rows show neither a decimal mark nor an order of dates."""
    random = np.random.default_rng(0)
    size, month = random.integers(0, 9, 60), random.integers(1, 13, 60)
    rows = {
        "size": size,
        "day": [f"{m:02}/{m:02}/2020" for m in month],
        "town": ["Zürich", "Bern"] * 30,
    }
    data = load_dataset(pd.DataFrame(rows), pd.Series(size + month > 10, name="y"))
    path = tmp_path_factory.mktemp("streaming") / "model"
    exported_model("linear", LogisticRegression(), data, "scaled").save(path)
    return path


def new_rows(**cells):
    """Each keyword gives a column's cells by row, and under None the rest."""
    usual = {"id": [f"{row:04}" for row in range(ROWS)], "size": "3", "day": "2020-03-04"}
    rows = pd.DataFrame(usual).assign(town="Bern")
    for name, by_row in cells.items():
        rows[name] = [
            by_row.get(row, by_row.get(None, cell)) for row, cell in enumerate(rows[name])
        ]
    return rows


@pytest.fixture
def in_blocks(monkeypatch):
    def start():
        monkeypatch.setattr(limits, "BLOCK_ROWS", 50)
        monkeypatch.setattr(limits, "STREAMED_FROM_BYTES", 0)
        monkeypatch.setattr(delimited, "_STREAMED_BYTES", 300)

    return start


@pytest.fixture
def alike(model, in_blocks):
    def both(file, *flags, expect=0):
        arguments = ["predict", model, file, "--keep", "id", "--with-probabilities", *flags]
        whole = commands.in_process(*arguments, expect=expect)
        in_blocks()
        streamed = commands.in_process(*arguments, expect=expect)
        lines = streamed.stderr.splitlines()
        said = [line for line in lines if not line.startswith("Predicted ")]
        assert sorted(said) == sorted(whole.stderr.splitlines())
        if not expect:
            assert lines[0].startswith("Predicted 50 ")
            found, wanted = (
                pd.read_csv(io.StringIO(d.stdout), dtype={"id": str}) for d in (streamed, whole)
            )
            # The blocks are smaller here than the model's own, and rounding may depend on that.
            pd.testing.assert_frame_equal(found, wanted, atol=1e-6)
        return whole

    return both


def written(rows, path):
    if path.suffix == ".parquet":
        rows.to_parquet(path, row_group_size=70)
    else:
        rows.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"size": {None: "1.234", 220: "1,5"}}, ""),
        ({"size": {None: "1,234", 220: "1.5"}}, "229 higher"),
        ({"size": {None: "1,234", 2: "1,5"}}, ""),
        ({"day": {None: "03/04/2020", 220: "25/04/2020"}}, ""),
        ({"day": {None: "03/04/2020", 220: "04/25/2020"}}, ""),
        ({"town": {3: "Chur", 120: "Genf", 220: "Chur"}}, "3 of 230 rows hold a category"),
        ({"day": {3: "9999-12-31", 220: "9999-12-31"}}, "2 of 230 rows hold a placeholder"),
        ({"size": {3: "<2", 220: ">7"}}, "the bounds '<2', '>7'"),
        ({"size": dict.fromkeys(range(0, ROWS, 2), "50")}, "(115 higher)"),
    ],
)
def test_what_a_whole_column_settles_or_counts(alike, tmp_path, name, cells, said):
    assert said in alike(written(new_rows(**cells), tmp_path / name)).stderr


@pytest.mark.parametrize(("name", "place"), [("new.csv", "line 222"), ("new.parquet", "row 221")])
@pytest.mark.parametrize(
    "cells",
    [
        {"size": {220: "many"}},
        {"size": {220: "1e40"}},
        {"size": {None: "1.5", 220: "1,5"}},
        {"size": {None: "5%", 220: "5"}},
        {"day": {220: "soon"}},
        {"day": {220: "03/04/2020"}},
    ],
)
def test_an_error_names_its_place_in_the_file(alike, tmp_path, name, place, cells):
    assert place in alike(written(new_rows(**cells), tmp_path / name), expect=2).stderr


def test_line_breaks_in_quotes(alike, tmp_path):
    rows = new_rows(id={row: "a" + "\nb" * row for row in range(205, ROWS)})
    assert alike(written(rows, tmp_path / "new.csv")).stdout.count('"a\nb') == 25


def test_a_compressed_file_with_a_late_accent_and_blank_rows(alike, tmp_path):
    lines = new_rows(town={220: "Zürich"}).to_csv(index=False).splitlines()
    lines[40:70], lines[150] = [",,,"] * 30, ",,,"
    text = "\r\n".join([*lines, *[",,,"] * 90, ""])
    (file := tmp_path / "new.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    done = alike(file)
    assert "Windows-1252" in done.stderr
    assert "line 41 has no values, like 30 more" in done.stderr
    assert done.stdout.count("\n") == 1 + ROWS


def test_parquet_keeps_its_types_and_index_from_block_to_block(tmp_path, in_blocks):
    rows = pd.DataFrame({"x": [0.5, 1.5] * 2, "tags": [[], ["a", "b"]] * 2})
    data = load_dataset(rows, labels="tags")
    exported_model("tree", DecisionTreeClassifier(), data).save(tmp_path / "model")
    new = pd.DataFrame({"x": [0.5] * 60 + [1.5] * 60, "note": [None] * 60 + ["n"] * 60})
    new.astype({"note": "category"}).rename_axis("id").to_parquet(tmp_path / "new.parquet")
    in_blocks()
    flags = ["--keep", "id,note", "--as-list", "--trust-code", "--out", tmp_path / "out.parquet"]
    commands.in_process("predict", tmp_path / "model", tmp_path / "new.parquet", *flags)
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert found["id"].tolist() == list(range(120))
    assert found["note"].fillna("").tolist() == [""] * 60 + ["n"] * 60
    assert found["tags"].map(list).tolist() == [[]] * 60 + [["a", "b"]] * 60


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(("sent", "code"), [(None, 2), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_failure_half_way_leaves_the_earlier_file_alone(
    model, tmp_path, in_blocks, monkeypatch, name, sent, code
):
    file, table = (
        written(new_rows(day={220: "2020-03-04" if sent else "soon"}), tmp_path / "new.csv"),
        Output._table,
    )

    def interrupted(self, rows):
        if rows.table.places[0] == 100:
            assert len(list(tmp_path.iterdir())) == 3
            if sent:
                os.kill(os.getpid(), sent)
        return table(self, rows)

    monkeypatch.setattr(Output, "_table", interrupted)
    (out := tmp_path / name).write_text("earlier")
    in_blocks()
    commands.in_process("predict", model, file, "--out", out, expect=code)
    assert sorted(tmp_path.iterdir()) == [file, out]
    assert out.read_text() == "earlier"
