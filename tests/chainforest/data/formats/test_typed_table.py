"""Parquet, Feather, JSON, frames and dicts pass one step, which loses nothing."""

import io
import json
import uuid
import zipfile
from datetime import date, datetime
from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from chainforest.data import ReadingWarning, load_dataset, read_features, read_rows
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")

NESTED = [
    {"v": [0.5, 1.5, 2.0], "at": {"x": 1.5, "in": {"n": 3}}, "k": "a"},
    {"v": None, "at": {"x": 2.5, "in": None}, "k": "b"},
    {"v": [3.0, 4.0, 5.0], "at": None, "k": "a"},
    {"v": [6.5, 7.0, 8.0], "at": {"x": 0.5, "in": {"n": 4}}, "k": "b"},
    {"v": [1.5, 2.0, 9.0], "at": {"x": 4.5, "in": {"n": 6}}, "k": "b"},
]


@pytest.fixture
def holders(tmp_path):
    """An Arrow table in everything that keeps its types."""

    def held(table, **writing):
        parquet.write_table(table, path := tmp_path / "set.parquet", **writing)
        with pa.ipc.new_file(tmp_path / "set.feather", table.schema) as writer:
            writer.write_table(table)
        frame = table.to_pandas(integer_object_nulls=True)
        typed = table.to_pandas(types_mapper=pd.ArrowDtype)
        forms = [path, tmp_path / "set.feather", table, frame, typed]
        return [*forms, table.to_pylist(), table.to_pydict()]

    return held


def rows_of(data, source):
    return read_features(source, data.features, data.conventions)


def test_vectors_and_records_are_spread_whatever_holds_them(holders, write, assert_cells):
    lines = write("\n".join(map(json.dumps, NESTED)), "set.jsonl")
    sources = [*holders(pa.Table.from_pylist(NESTED)), lines]
    for source in sources:
        data = load_dataset(source, target="k")
        assert [f.name for f in data.features] == ["v.0", "v.1", "v.2", "at.x", "at.in.n"]
        assert_cells(data.X[:2], [[0.5, 1.5, 2, 1.5, 3], [nan, nan, nan, 2.5, nan]])
        assert len(load_dataset(source, target="k", drop="v").features) == 2
    for source in sources:
        assert_cells(rows_of(data, source), data.X)


@pytest.mark.parametrize("printed", [list, np.array])
def test_a_csv_holds_vectors_as_they_are_printed(write, assert_cells, printed):
    vectors = np.random.default_rng(0).normal(size=(4, 30)).round(3)
    cells = [*(printed(row.tolist()) for row in vectors), None]
    frame = pd.DataFrame({"v": cells, "k": [*"ababa"]})
    path, expected = write(frame.to_csv(index=False)), load_dataset(frame, target="k")
    assert_cells(expected.X[:4], vectors)
    for source in (path, pd.read_csv(path)):
        assert load_dataset(source, target="k").fingerprint == expected.fingerprint
    assert_cells(rows_of(expected, write(frame[4:].to_csv(index=False))), expected.X[4:])


def test_one_row_is_spread_as_in_training(write, assert_cells):
    data = load_dataset(NESTED, target="k")
    for row, expected in zip(NESTED, data.X, strict=True):
        nested = {"v": row["v"], "at": row["at"]}
        for source in (row, nested, pd.Series(nested), write(json.dumps(nested), "row.json")):
            assert_cells(rows_of(data, source), [expected])
    assert_cells(rows_of(data, {"v": [3, 1, 2], "at": None}), [[3, 1, 2, nan, nan]])
    with pytest.raises(InputError, match="column 'v': a list has 2 entries, but each needs 3"):
        rows_of(data, {"v": [0.5, 1.5], "at": None})
    with pytest.warns(ReadingWarning, match="have 4 entries, of which only the first 3"):
        rows_of(data, {"v": [0.5] * 4, "at": None})


def test_a_list_that_training_kept_whole_stays_whole(assert_cells):
    rows = [{"v": [0.5, 1.5], "k": "a"}, {"v": [2.5, 1.5], "k": "b"}]
    data = load_dataset(rows, target="k", categorical="v")
    assert [feature.name for feature in data.features] == ["v"]
    assert_cells(rows_of(data, rows[1:]), [[1]])


def test_a_last_column_of_indicator_vectors_is_the_labels():
    data = load_dataset(pd.DataFrame({"x": [1.5, 2.5], "y": [[1, 0, 0], [0, 1, 1]]}))
    assert (data.labels, data.y.tolist()) == (("y.0", "y.1", "y.2"), [[1, 0, 0], [0, 1, 1]])


IDS = {
    "decimal": pa.array([Decimal(1234567890123456700 + n) for n in range(3)], pa.decimal128(38)),
    "past 64 bits": pa.array([Decimal(10**30 + n) for n in range(3)], pa.decimal128(38)),
    "fractions": pa.array([Decimal(f"1234567890.12345678{n}") for n in range(3)]),
    "binary": pa.array([b"\xff\xfe", b"\xfe\xff", b"\xfd\xfd"]),
    "blank binary": pa.array([b"\x00\x09", b"\x00\x0a", b"\x00\x20"], pa.binary(2)),
    "uuid": pa.array([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
    "long": pa.array([2**60, 2**60 + 1, 2**60 + 2]),
    "unsigned": pa.array([2**63, 2**63 + 1, 2**63 + 2], pa.uint64()),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_stay_apart(holders, assert_cells, kind):
    ids, others = IDS[kind].take([0, 1, 2] * 2), {"x": np.arange(6) / 4, "k": list("aabbab")}
    for source in holders(pa.table({"id": ids, **others})):
        assert load_dataset(source, target="k", groups="id").groups.tolist() == [0, 1, 2] * 2
    gapped = holders(pa.table({"id": ids.take([0, 1, 2, None, 1, 2]), **others}))
    data = load_dataset(gapped[0], target="k", categorical="id")
    assert len(set(data.X[:3, 0])) == 3
    for source in gapped:
        assert_cells(rows_of(data, source), data.X)


def test_long_integers_beside_a_gap_in_y():
    data = load_dataset(np.eye(3), [2**60, None, 2**60 + 1], unlabelled="drop")
    assert data.labels == (str(2**60), str(2**60 + 1))


def test_decimal_classes_are_exact(holders):
    classes = pa.array([Decimal("0.3"), Decimal("0.7")] * 2, pa.decimal128(4, 1))
    for source in holders(pa.table({"x": [1.5, 2.5, 0.5, 4], "k": classes})):
        assert load_dataset(source, target="k").labels == ("0.3", "0.7")


DAYS = [datetime(2021, 5, 28), datetime(2020, 12, 30), datetime(2021, 2, 1)]


def with_ends(kind, storage, most):
    ticks = pa.array([day.date() if kind == pa.date32() else day for day in DAYS], kind)
    return pa.array([*ticks.cast(storage).to_pylist(), most, -most], storage).cast(kind)


@pytest.mark.parametrize(
    ("cells", "writing"),
    [
        (
            pa.array([*DAYS, datetime(9999, 12, 31), datetime(1, 1, 1)]),
            {"use_deprecated_int96_timestamps": True, "store_schema": False},
        ),
        (pa.array([*(day.date() for day in DAYS), date.max, date.min]), {}),
        (with_ends(pa.timestamp("us"), pa.int64(), 2**63 - 1), {}),
        (with_ends(pa.timestamp("us", "UTC"), pa.int64(), 2**63 - 1), {}),
        (with_ends(pa.timestamp("ns"), pa.int64(), 2**63 - 1), {}),
        (with_ends(pa.date32(), pa.int32(), 2**31 - 1), {}),
    ],
    ids=["spark", "last day", "infinity", "infinity in UTC", "in nanoseconds", "infinite day"],
)
def test_endless_dates_are_missing(tmp_path, write, assert_cells, cells, writing):
    table = pa.table({"until": cells, "k": list("ababa")})
    parquet.write_table(table, path := tmp_path / "set.parquet", **writing)
    text = "until,k\n2021-05-28,a\n2020-12-30,b\n2021-02-01,a\n9999-12-31,b\n0001-01-01,a\n"
    X = load_dataset(path, target="k").X
    assert np.isnan(X[3:]).all()
    assert_cells(X, load_dataset(write(text), target="k").X)


def test_a_name_does_not_stand_in_for_its_twin(write, refusal):
    data = load_dataset(write("t,T,k\n1.5,2.5,a\n3.5,4.5,b\n"), target="k")
    for source in (write("t\n1\n", "new.csv"), {"t": 1}, pd.DataFrame({"t": [1]})):
        with pytest.raises(InputError, match="no column 'T'"):
            rows_of(data, source)
    for roles in ({"target": "k", "drop": "t"}, {"target": "t", "drop": "k"}):
        data = load_dataset(write("t,T,k\n1,2.5,a\n3,4.5,b\n"), **roles)
        with pytest.raises(InputError, match="no column 'T'"):
            rows_of(data, {"t": 1})
    train = write("x,T,t\n1.5,2.5,a\n3.5,4.5,b\n")
    for header, absent in [("x,t", "T"), ("x,T", "t")]:
        test = write(f"{header}\n1,2\n", "test.csv")
        assert f"no column '{absent}'" in refusal(train, test=test, target="t")


def test_a_csv_saved_with_its_index_is_predicted_through_pandas(write, assert_cells):
    path = write(",size,k\n7,1.5,a\n3,2.5,b\n40,0.5,a\n")
    forms = [path, pd.read_csv(path), pd.read_csv(path, index_col=0)]
    forms[-1].to_parquet(stored := path.with_suffix(".parquet"))
    for training in forms[:2]:
        data = load_dataset(training, target="k")
        for source in [*forms, stored]:
            assert_cells(rows_of(data, source), [[7, 1.5], [3, 2.5], [40, 0.5]])
    assert [f.name for f in load_dataset(forms[2], target="k").features] == ["size"]


@pytest.mark.parametrize("levels", [["shop"], ["shop", "week"], ["week"]])
def test_a_named_index_is_a_column(tmp_path, assert_cells, levels):
    plain = pd.DataFrame({"shop": list("pqp"), "week": range(3), "x": [1.5, 2, 0], "k": [*"aba"]})
    frame = plain.set_index(levels)
    frame.to_csv(tmp_path / "set.csv")
    frame.to_parquet(tmp_path / "set.parquet")
    sources = [tmp_path / "set.csv", tmp_path / "set.parquet", frame]
    assert len({load_dataset(source, target="k").fingerprint for source in sources}) == 1
    data = load_dataset(frame.drop(columns="k"), frame["k"])
    assert {feature.name for feature in data.features} == {"shop", "week", "x"}
    for source in [*sources, plain, plain.set_index(levels, drop=False)]:
        assert_cells(rows_of(data, source), data.X)


def test_an_index_is_not_matched_by_position(assert_cells):
    frame = pd.DataFrame(np.eye(2), pd.Index(["p", "q"], name="id"))
    assert_cells(rows_of(load_dataset(np.eye(2), [0, 1]), frame), np.eye(2))


@pytest.mark.parametrize("form", ["csv", "xlsx", "feather", "frame"])
def test_names_that_are_not_used_may_repeat(tmp_path, refusal, assert_cells, form):
    names = ["Region", "size", "Region", "k"]
    source = frame = pd.DataFrame(
        [["Ely", 1.5, "south", "a"], ["Ely", 2.5, "west", "b"]], None, names
    )
    if form != "frame":
        source = tmp_path / f"set.{form}"
    if form == "feather":
        table = pa.table([cells for _, cells in frame.items()], names)
        with pa.ipc.new_file(source, table.schema) as writer:
            writer.write_table(table)
    elif form != "frame":
        (frame.to_csv if form == "csv" else frame.to_excel)(source, index=False)
    data = load_dataset(source, target="k", drop="Region")
    assert_cells(data.X, [[1.5], [2.5]])
    assert_cells(rows_of(data, source), data.X)
    for roles in ({"target": "k"}, {"target": "Region"}, {"target": "k", "groups": "Region"}):
        assert "two columns named 'Region': columns 1 and 3" in refusal(source, **roles)
    with pytest.raises(InputError, match="two columns named 'Region'"):
        rows_of(load_dataset(frame.iloc[:, 1:], target="k"), source)


def test_a_zip_of_one_file_and_feather(tmp_path, write, refusal):
    frame = pd.DataFrame({"x": [1.5, 2.5], "c": pd.Categorical(["p", "q"]), "k": ["a", "b"]})
    expected = load_dataset(frame).fingerprint
    frame.to_csv(tmp_path / "pets.csv.zip", index=False)
    frame.to_json(tmp_path / "pets.jsonl.zip", orient="records", lines=True)
    frame.to_feather(tmp_path / "pets.feather")
    with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
        archive.mkdir("pets")
        archive.writestr("pets/pets.parquet", frame.to_parquet())
        archive.writestr("__MACOSX/pets/._pets.parquet", b"\0\5")
    for path in sorted(tmp_path.iterdir()):
        data = load_dataset(path)
        assert (data.name, data.fingerprint) == ("pets", expected)
        assert "cut short" in refusal(write(path.read_bytes()[:-30], f"cut-{path.name}"))


def test_a_zip_with_a_password_is_named(write, refusal):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("pets.csv", "x,k\n1,a\n")
        archive.filelist[0].flag_bits |= 1
    assert "password" in refusal(write(stream.getvalue(), "pets.zip"))


def test_a_string_is_the_text_of_a_model_of_one_text(write):
    data = load_dataset(pd.DataFrame({"text": ["a b", "c d"]}), ["x", "y"], text="text")
    for text in ("I lost my card", "refund", "and/or 24/7?", "why? " * 2000, "a\0b"):
        X, [feature] = read_rows(text, data.features, data.conventions)
        assert [feature.categories[int(code)] for code in X[:, 0]] == [text]
    assert len(read_rows(str(write("text\none\ntwo\n", "new")), data.features)[0]) == 2
    for path in ("new rows.csv", "/no/such/file", "./absent"):
        with pytest.raises(InputError, match="does not exist"):
            read_rows(path, data.features)
    with pytest.raises(InputError, match="does not exist"):
        read_rows("I lost my card", load_dataset(np.eye(2), [0, 1]).features)


@pytest.mark.parametrize(
    ("module", "function", "name"),
    [(arrow_csv, "read_csv", "set.csv"), (parquet.ParquetFile, "read", "set.parquet")],
)
def test_a_file_too_large_for_the_memory(tmp_path, monkeypatch, refusal, module, function, name):
    frame = pd.DataFrame({"x": [1.5, 2.5], "k": ["a", "b"]})
    (frame.to_csv if "csv" in name else frame.to_parquet)(tmp_path / name, index=False)

    def fail(*_):
        raise pa.ArrowMemoryError("malloc of size 1048576 failed")

    monkeypatch.setattr(module, function, fail)
    assert f"{name} holds, or claims to hold, more than fits in memory" in refusal(tmp_path / name)


@pytest.mark.parametrize(
    "vectors",
    [
        [[0.5, None], [1.5, 2.0], [2.5, 4.0], [3.5, 1.0]],
        [[640 + 7 * n, 480 - 5 * n] for n in range(24)],
    ],
    ids=["a gap", "whole numbers"],
)
def test_a_vector_is_read_alike_from_a_frame_a_csv_and_a_workbook(tmp_path, vectors):
    frame = pd.DataFrame({"size": vectors, "k": np.resize(["a", "b"], len(vectors))})
    frame.to_csv(tmp_path / "set.csv", index=False)
    frame.to_excel(tmp_path / "set.xlsx", index=False)
    for source in (frame, tmp_path / "set.csv", tmp_path / "set.xlsx"):
        np.testing.assert_array_equal(load_dataset(source, target="k").X, np.float32(vectors))


@pytest.mark.parametrize(
    "kind", [pa.fixed_shape_tensor(pa.float32(), [2]), pa.list_view(pa.float32())]
)
def test_tensors_and_list_views_are_vectors(kind):
    vectors = [[0.5, 1.0], [1.5, 2.0], [2.5, 4.0], [3.5, 1.0]]
    table = pa.table({"v": pa.array(vectors, kind), "k": ["a", "b"] * 2})
    assert load_dataset(table, target="k").X.tolist() == vectors


def test_periods_in_parquet_are_dates(tmp_path):
    months = pd.PeriodIndex(["2020-01", None, "2021-07", "2020-03"], freq="M")
    frame = pd.DataFrame({"month": months, "k": ["a", "b"] * 2})
    frame.to_parquet(path := tmp_path / "set.parquet")
    data = load_dataset(path, target="k")
    assert list(data.conventions.dates) == ["month"]
    np.testing.assert_array_equal(data.X, load_dataset(frame, target="k").X)


def test_the_first_columns_are_counted_after_a_named_index(tmp_path):
    frame = pd.DataFrame({"cat": [0, 1, 1], "dog": [1, 1, 0], "size": [1.5, 2.5, 4.0]})
    frame.index = pd.Index(["north", "south", "north"], name="region")
    frame.to_parquet(path := tmp_path / "set.parquet")
    for source in (frame, path):
        assert load_dataset(source, labels="first:2").labels == ("cat", "dog")


def test_a_vector_shifts_no_column_of_a_file_without_a_header(write):
    data = load_dataset(write('"[0.5, 1.5]",1,a\n"[2.5, 1.5]",2,b\n' * 2), header_row=0)
    assert [feature.name for feature in data.features] == ["column 1", "column 2"]
