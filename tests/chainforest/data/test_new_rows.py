"""Test files and rows to predict are read the way the training file was."""

from math import nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chainforest.data import ReadingWarning, load_dataset, read_features, read_rows
from chainforest.data.formats import text_file
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")

PLAIN = "a,b,k\n1,2,x\n3,4,y\n"
COMMAS = "price\tn\tk\n1.200,50\t1\tx\n1.300,50\t2\ty\n"


@pytest.fixture(params=["small", "large"], autouse=True)
def either_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(text_file, "_BLOCK_BYTES", 8)


@pytest.fixture
def read(write):
    def read_rows(training, new, trained=None, **options):
        data = load_dataset(write(training, "train.csv"), **(trained or {"target": "k"}))
        source = write(new, "new.csv") if isinstance(new, str) else new
        return read_features(source, data.features, data.conventions, **options)

    return read_rows


def test_training_options_are_defaults(read, assert_cells):
    trained = {"target": "k", "missing": "-999"}
    assert_cells(read(PLAIN, "a,b\n-999,7\n", trained, missing=None), [[nan, 7]])
    assert_cells(read(PLAIN, "a,b\n-999,7\n", trained, missing="7"), [[-999, nan]])


def test_guesses_and_unseen_categories_are_warnings(read, assert_cells):
    with pytest.warns(ReadingWarning, match="line 2 was taken as the header"):
        read(PLAIN, "Title,\na,b\n1,2\n3,4\n")
    with pytest.warns(ReadingWarning, match="'c', 1 of 2 rows hold a category.*'teal'"):
        assert_cells(read("c,k\nred,x\nblue,y\n", "c,n\nteal,1\nred,2\n"), [[nan], [1]])


def test_categories_keep_their_spelling(read, write, assert_cells):
    training, new = "v,k\n1.1,1.1\n1.10,1.10\n-,1.2\n", "v,k\n1.10,1.10\n-,1.1\n"
    trained = {"target": "k", "categorical": "v"}
    assert_cells(read(training, new, trained), [[1], [2]])
    data = load_dataset(write(training), test=write(new, "test.csv"), **trained)
    assert (data.labels, data.y.tolist()) == (("1.1", "1.10", "1.2"), [0, 1, 2, 1, 0])
    assert data.X.ravel().tolist() == [0, 1, 2, 1, 2]


def test_the_training_mark_settles_an_ambiguous_number(read, write, assert_cells):
    new = "price\tn\tk\n1.250\t1\tx\n980\t2\ty\n"
    assert_cells(read(COMMAS, new), [[1250, 1], [980, 2]])
    assert load_dataset(write(COMMAS), test=write(new, "test.csv"), target="k").X[2, 0] == 1250
    assert_cells(read(COMMAS, "price\tn\n1.25\t1\n"), [[1.25, 1]])
    with pytest.warns(ReadingWarning, match="--decimal"):
        assert_cells(read(COMMAS, "price\tn\n1.250\t0.5\n"), [[1.25, 0.5]])


def test_true_numbers_are_not_read_by_the_training_mark(read, write, tmp_path, assert_cells):
    frame = pd.DataFrame({"price": [1.234, "?"], "n": [1, 2]})
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    arff = "@relation r\n@attribute price real\n@attribute n real\n@data\n1.234,1\n?,2\n"
    for source in (frame, tmp_path / "new.xlsx", write(arff, "new.arff")):
        for decimal in (None, ","):
            assert_cells(read(COMMAS, source, decimal=decimal), [[1.234, 1], [nan, 2]])


def test_another_unit(read, assert_cells):
    training = "r,p,k\n5%,$1,x\n7%,$2,y\n"
    assert_cells(read(training, "r,p\n12%,3\n"), [[0.12, 3]])
    with pytest.warns(ReadingWarning, match="percent sign in training"):
        read(training, "r,p\n12,3\n")
    with pytest.raises(InputError, match=r"in €, but in training they were in \$"):
        read(training, "r,p\n12%,€3\n")


@pytest.mark.parametrize("ending", ["", ",\n\n", "  \n"])
def test_a_blank_row_keeps_its_place(read, assert_cells, ending):
    with pytest.warns(ReadingWarning, match="line 3 has no values"):
        assert_cells(read(PLAIN, "a,b\n1,2\n,\n\n3,4\n" + ending), [[1, 2], [nan, nan], [3, 4]])


def test_blank_rows_in_one_column_and_in_a_sheet(read, tmp_path, assert_cells):
    pd.DataFrame({"a": [1, nan, 3]}).to_excel(tmp_path / "new.xlsx", index=False)
    for source in ("a\n1\n\n3\n\n", tmp_path / "new.xlsx"):
        with pytest.warns(ReadingWarning, match="line 3 has no values"):
            assert_cells(read("a,k\n1,x\n2,y\n", source), [[1], [nan], [3]])


def test_files_without_a_header_do_not_shift(read, write, refusal, assert_cells):
    training = "0,1,2,3\n1,4,5,6\n"
    trained = {"header_row": 0, "target": "column 1", "drop": "column 4"}
    for new in ("0,7,8,9\n", ",7,8,9\n", "7,8\n"):
        assert_cells(read(training, new, trained, header_row=0), [[7, 8]])
    with pytest.warns(ReadingWarning, match="lacking 'column 1'"):
        assert_cells(read(training, "7,8,9\n", trained, header_row=0), [[7, 8]])
    with pytest.raises(InputError, match="has 5 columns"):
        read(training, "0,0,7,8,9\n", trained, header_row=0)
    assert "has 3 columns" in refusal(write(training), test=write("1,8,9\n", "t.csv"), **trained)


def test_an_array_gives_numeric_categories_by_value(read, assert_cells):
    training, trained = "c,k\n1,x\n2,y\n3,x\n", {"target": "k", "categorical": "c"}
    assert_cells(read(training, np.array([[1], [2], [nan]]), trained), [[0], [1], [nan]])
    with pytest.raises(InputError, match="'0' is not one of the categories"):
        read(training, np.array([[0], [1]]), trained)


@pytest.mark.parametrize(
    "row",
    [
        {"b": 2, "a": 1},
        [{"b": 2, "a": 1}],
        pd.Series({"k": "x", "b": 2, "a": 1}),
        pd.Series([1, 2]),
    ],
)
def test_forms_of_one_row(read, assert_cells, row):
    assert_cells(read(PLAIN, row), [[1, 2]])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "texts",
    [
        ["Hello; where is it"],
        ["Thanks ;)", "great ;)", "ok"],
        ["hello there", "12345"],
        ["yes, please", "a|b", "text"],
    ],
    ids=lambda texts: texts[0],
)
def test_below_the_only_features_name_each_line_is_one_value(write, tmp_path, texts, suffix):
    data = load_dataset(pd.DataFrame({"text": ["a", "b"]}), ["x", "y"], text="text")
    if suffix == "xlsx":
        pd.DataFrame({"text": texts}).to_excel(path := tmp_path / "new.xlsx", index=False)
    else:
        path = write("\n".join(["text", *texts, ""]))
    X, [feature] = read_rows(path, data.features, data.conventions)
    assert [feature.categories[int(code)] for code in X[:, 0]] == texts


@pytest.mark.parametrize("given_as", [list, tuple, np.array, pd.Index, pd.array])
def test_a_list_of_strings_is_one_column(given_as):
    texts = [f"the {word} one is here" for word in ("red", "old", "big", "new")]
    data = load_dataset(given_as(texts), ["x", "y"] * 2)
    assert data.features[0].categories == tuple(texts)
    X, [feature] = read_rows(given_as(["another", texts[1]]), data.features, data.conventions)
    assert [feature.categories[int(code)] for code in X[:, 0]] == ["another", texts[1]]


def test_an_unseen_value_among_ticks_is_said_to_be_a_blank():
    data = load_dataset(pd.DataFrame({"c": ["x", None] * 2}), ["a", "b"] * 2)
    with pytest.warns(ReadingWarning, match="It is read as a blank"):
        assert read_features({"c": True}, data.features, data.conventions) == data.X[1]


@pytest.mark.parametrize("unlabelled", [None, "drop"])
def test_a_training_class_wins_over_a_spelling_of_missing(write, unlabelled):
    training = pd.DataFrame({"x": [1.5, 2.5], "k": ["EU", "NA"]})
    data = load_dataset(training, test=write("x,k\n1,NA\n2,NA\n"), unlabelled=unlabelled)
    assert (data.labels, data.y.tolist()) == (("EU", "NA"), [0, 1, 1, 1])


@pytest.mark.parametrize("given_as", [str, Path])
def test_an_address_is_refused_without_its_secret(write, refusal, given_as):
    address, training = given_as("s3://KEY:SEC/RET@bucket/rows.csv"), write(PLAIN)
    with pytest.raises(InputError) as caught:
        read_features(address, load_dataset(training).features)
    for message in (str(caught.value), refusal(address), refusal(training, test=address)):
        assert "s3://" in message
        assert not any(part in message for part in ("KEY", "SEC", "RET"))


def test_leading_zeros_far_down_a_file_make_codes(write):
    codes = ["90210", "60601", "10115"] * 100 + ["02134", "00501"] * 100
    rows = "".join(f"{code},{'ab'[row % 2]}\n" for row, code in enumerate(codes))
    [feature] = load_dataset(write("zip,k\n" + rows), target="k").features
    assert set(feature.categories) == set(codes)
