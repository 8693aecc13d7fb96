"""Ticks, offsets, bounds, and the flags that give a column's kind."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from chainforest.data import Encoder, ReadingWarning, TextFeature, load_dataset, read_features

CLASSES = ["a", "b"] * 3


def forest_score(data):
    X = Encoder(data.features).fit(data.X).transform(data.X)
    forest = RandomForestClassifier(10, max_features=None, random_state=0)
    return cross_val_score(forest, X, data.y, cv=3).mean()


def again(source, data):
    return read_features(source, data.features, data.conventions)


def test_a_tick_decides_the_class(inputs):
    data = load_dataset(path := inputs / "tick-or-blank.csv", target="risk")
    assert forest_score(data) == 1
    assert_array_equal(again(path, data), data.X)
    assert_array_equal(again({"age": 57, "weight": 90.6, "smoker": None}, data), data.X[:1])


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"c": ["x", None] * 3}),
        pd.DataFrame({"c": [True, None] * 3}),
        pd.DataFrame({"c": [0.123456789, nan] * 3}),
        pd.DataFrame({"c": pd.Categorical(["yes", None] * 3, ["no", "maybe", "yes"])}),
        pd.DataFrame({"c": ["2024-01-31", None] * 3}),
        np.array([[1], [nan]] * 3),
        np.array([[0], [nan]] * 3),
        np.array([["x"], [None]] * 3),
        sparse.csr_array([[5], [nan]] * 3),
        sparse.csr_array([[0], [nan]] * 3),
    ],
)
def test_any_column_of_one_value_and_gaps_has_two_values(source):
    data = load_dataset(source, CLASSES, test=(source[:2], CLASSES[:2]))
    X = Encoder(data.features).fit(data.X).transform(data.X)
    X, own = (sparse.csr_array(matrix).toarray() for matrix in (X, data.X))
    assert X[0, 0] != X[1, 0]
    assert_array_equal(X, np.tile(X[:2], (4, 1)))
    for rows in (source[:2], data.X[:2]):
        assert_array_equal(sparse.csr_array(again(rows, data)).toarray(), own[:2])


def test_false_is_the_blank_of_a_column_of_yes(assert_cells):
    data = load_dataset(pd.DataFrame({"c": ["yes", None] * 3}), CLASSES)
    assert_cells(again(pd.DataFrame({"c": [True, False]}), data), data.X[:2])


def test_gaps_among_several_values_stay_missing(assert_cells):
    cells = [[1], [nan], [2], [nan], [1], [1]]
    assert_cells(load_dataset(np.array(cells), CLASSES).X, cells)


def test_large_readings_stay_apart_beside_a_zero(inputs):
    data = load_dataset(path := inputs / "large-offset-with-zero.csv", target="plan")
    table = pd.read_csv(path)
    assert len(np.unique(data.X[:, 0])) == table.reading.nunique()
    assert forest_score(data) > 0.9
    assert_array_equal(again(table[:1], data), data.X[:1])
    assert_array_equal(again(data.X, data), data.X)
    assert_array_equal(read_features(path, pickle.loads(pickle.dumps(data.features))), data.X)


@pytest.mark.parametrize(
    "values",
    [
        1_700_000_000 + np.cumsum([7, 3_000_000, 10] * 4),
        1_700_000_000_000 + 5 * np.arange(12),
        np.r_[0, 0, 0, 0, 0, 0, 0, -1e9 - np.arange(5)],
        np.r_[0, nan, 48.1 + 1e-7 * np.arange(10)],
    ],
    ids=["unix seconds", "unix milliseconds", "mostly zeros", "small steps"],
)
@pytest.mark.parametrize("given_as", [np.array, pd.DataFrame], ids=["array", "frame"])
def test_values_that_float32_would_merge_keep_their_order(values, given_as):
    source = given_as(values[:, None])
    data = load_dataset(source, CLASSES * 2, test=(source[-1:], ["a"]))
    ranks = [np.unique(cells, return_inverse=True)[1] for cells in (values, data.X[:-1, 0])]
    assert_array_equal(*ranks)
    assert data.X[-1] == data.X[-2] == again(source[-1:], data)


@pytest.mark.parametrize(
    "values",
    [
        1_700_000_000 + np.random.default_rng(0).integers(0, 20_000, 600),
        1_500_000_000 + np.random.default_rng(0).integers(0, 200_000_000, 50_000),
        np.array([0, nan] * 3),
    ],
    ids=["hours", "years", "zero or blank"],
)
def test_a_column_without_negative_values_gets_none(values):
    data = load_dataset(values[:, None], np.arange(len(values)) % 2)
    assert data.X.min() >= 0
    assert len(np.unique(data.X)) >= 0.99 * len(np.unique(values))
    assert_array_equal(again(data.X, data), data.X)


def test_an_offset_in_a_sparse_matrix_and_beside_a_marker(assert_cells):
    values = np.array([[999_999_999, 1e9, 1e9 + 1, 1e9 + 2]]).T
    for source in (values, sparse.csr_array(values)):
        data = load_dataset(source, CLASSES[:4], missing="999999999")
        assert_cells(data.X, [[nan], [0], [1], [2]])


@pytest.mark.parametrize("start", [48.1, 1e9])
def test_a_large_file_is_not_rounded_before_the_offset(write, start):
    values = np.r_[np.zeros(1 if start < 1e9 else 20_000), start + 1e-6 * np.arange(99).repeat(900)]
    rows = "".join(f"{value:.6f},{'ab'[row % 2]}\n" for row, value in enumerate(values))
    assert len(np.unique(load_dataset(write("reading,plan\n" + rows)).X)) == 100


def test_ordinary_numbers_get_no_offset(assert_cells):
    rng = np.random.default_rng(0)
    X = np.c_[
        rng.normal(100, 1, 20_000),
        rng.lognormal(17, 2, 20_000).round(),
        2e9 + 1024 * np.arange(20_000),
    ]
    assert_cells(load_dataset(X, np.arange(len(X)) % 2).X, X)


def test_the_ends_of_a_scale_are_read_in_order(inputs):
    data = load_dataset(path := inputs / "bounded-scale.csv", target="plan")
    years = pd.read_csv(path).years.replace({"<1": "0.5", ">20": "20.5"}).astype(float)
    assert_array_equal(data.X[:, 0], years)
    assert "the bounds '<1', '>20' were read as numbers" in data.warnings[0]
    with pytest.warns(ReadingWarning, match="the bounds '>20'"):
        assert again({"years": ">20", "hours": 3}, data)[0, 0] == 20.5


@pytest.mark.parametrize(
    "cells",
    [
        "<0,5;0,5;0,6;> 0,6",
        "≤1%;1%;99%;>=99%",
        "<-5;-5;3;3+",
        "<$1,000.00;$1,000.00;$30,000,000;>$30,000,000",
    ],
)
def test_bounds_in_other_spellings(cells):
    data = load_dataset(pd.DataFrame({"c": cells.split(";")}), CLASSES[:4])
    assert (np.diff(data.X[:, 0]) > 0).all()


@pytest.mark.parametrize("cells", [["<5", ">5", "<5"], ["<18", "18-65", "65+"]])
def test_bounds_without_numbers_are_categories(cells):
    assert load_dataset(pd.DataFrame({"c": cells}), CLASSES[:3]).features[0].categories


TABLE = pd.DataFrame(
    {
        "code": pd.Categorical(["10", "2", "1", "2"]),
        "day": ["5.1.24", "25.1.24", "6.2.24", "7.2.24"],
        "note": [f"{word} for all of us" for word in ("one", "two", "red", "new")],
        "word": ["Red", "red", "NA", "007"],
        "plan": CLASSES[:4],
    }
)


def test_flags_override_what_a_column_looks_like():
    data = load_dataset(
        TABLE, target="plan", numeric="code", dates="d*", categorical="note", text=["word"]
    )
    code, _, note, word = data.features[:4]
    assert code.categories is None
    assert data.X[:, 0].tolist() == [10, 2, 1, 2]
    assert data.X[:, 5].tolist() == [1, 1, 2, 2]
    assert not isinstance(note, TextFeature)
    assert isinstance(word, TextFeature)
    assert word.categories == ("Red", "red", "NA", "007")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "word", "numeric": "w*"}, "--text and --numeric both name column 'word'"),
        ({"dates": "day", "categorical": "day"}, "--categorical and --dates both name"),
        ({"text": "plan"}, "--text names column 'plan', which is no feature"),
        ({"text": "notes"}, "no column 'notes', which --text names"),
        ({"numeric": "word"}, "row 1, column 'word': 'Red' is not a number"),
        ({"dates": "word"}, "row 1, column 'word': 'Red' is not a date"),
        ({"dates": "code"}, "row 1, column 'code': '10' is not a date"),
        ({"date_order": "american"}, "--date-order takes 'day-first'"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(refusal, options, message):
    assert message in refusal(TABLE, target="plan", **options)
