from decimal import Decimal
from math import nan

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet as arrow_parquet

from chainforest.data import Feature, load_dataset


@pytest.fixture
def write_columns(tmp_path):
    def write_file(**columns):
        arrow_parquet.write_table(pa.table(columns), tmp_path / "set.parquet", row_group_size=2000)
        return tmp_path / "set.parquet"

    return write_file


def test_a_file_equals_its_frame(tmp_path):
    frame = pd.DataFrame(
        {
            "real": [1.5, nan, 2.5],
            "whole": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "word": ["NA", None, "EU"],
            "size": pd.Categorical(["S", "L", None], ["S", "L"]),
            "code": pd.Categorical([10, 2, 10]),
            "day": pd.to_datetime(["2024-01-02", None, "2024-01-03"]),
            "tags": [["a", "b"], [], ["b"]],
        },
        index=[7, 3, 5],
    )
    frame.to_parquet(tmp_path / "set.parquet")
    data = load_dataset(tmp_path / "set.parquet", labels="tags")
    assert data.features == load_dataset(frame, labels="tags").features
    assert data.fingerprint == load_dataset(frame, labels="tags").fingerprint


def test_a_named_index_is_not_taken_for_the_class(tmp_path):
    frame = pd.DataFrame({"id": ["p", "q"], "x": [1, 2], "kind": ["a", "b"]}).set_index("id")
    frame.to_parquet(tmp_path / "set.parquet")
    data = load_dataset(tmp_path / "set.parquet")
    assert (data.target, [feature.name for feature in data.features]) == ("kind", ["id", "x"])


def test_vectors_structs_and_rare_types(write_columns, assert_cells):
    path = write_columns(
        v=[[0.5, 1.5], None, [2.5, None]],
        s=[{"a": 1}, {"a": 2}, None],
        price=[Decimal("1.25"), None, Decimal(3)],
        half=np.array([1, 2, 3], np.float16),
        y=[[0, 1], [1, 0], [0, 1]],
    )
    data = load_dataset(path, labels="y.*")
    assert data.features == tuple(map(Feature, ["v.0", "v.1", "s.a", "price", "half"]))
    assert_cells(data.X, [[0.5, 1.5, 1, 1.25, 1], [nan, nan, 2, nan, 2], [2.5, nan, nan, 3, 3]])
    assert data.y.tolist() == [[0, 1], [1, 0], [0, 1]]


def test_lists_of_numbers_are_tags_or_flags(write_columns):
    data = load_dataset(write_columns(x=[1, 2], y=[[3, 1], [2, 3]]), labels="y")
    assert (data.labels, data.y.tolist()) == (("1", "2", "3"), [[1, 0, 1], [0, 1, 1]])
    data = load_dataset(write_columns(x=[1, 2], y=[[1, 0, 0], [0, 1, 1]]), labels="y")
    assert (data.labels, data.y.tolist()) == (("y.0", "y.1", "y.2"), [[1, 0, 0], [0, 1, 1]])


def test_several_row_groups_keep_groups_and_categories_apart(write_columns, assert_cells):
    x = np.random.default_rng(0).normal(size=3000)
    ids = np.r_[np.arange(2998) % 5, 2**40, 2**40 + 1]
    kinds = ["b"] * 2000 + ["a", "b"] * 500
    path = write_columns(x=x, g=ids, h=ids * 1.0, k=pa.array(kinds).dictionary_encode())
    for groups in "gh":
        data = load_dataset(path, target="k", groups=groups)
        assert data.groups[-3:].tolist() == [2, 5, 6]
    assert_cells(data.X[:, 0], x)
    assert [data.labels[code] for code in data.y] == kinds


def test_messages_name_the_row(write_columns, refusal):
    assert "row 2, column 'k': the class is missing" in refusal(
        write_columns(x=[1, 2], k=["a", None])
    )
    assert "has no rows" in refusal(write_columns(x=pa.array([], pa.int8())))
    assert "two columns named 'x'" in refusal(write_columns(**{"x": [1], "x ": [2]}))
