"""New cells find the training categories, whatever held either."""

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from chainforest.data import Feature, ReadingWarning, load_dataset, read_features
from chainforest.data.columns.encoding.rare_categories import with_placeholders
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")


def again(source, data, **options):
    return read_features(source, data.features, data.conventions, **options)


def named(data, codes):
    return [None if np.isnan(code) else data.features[0].categories[int(code)] for code in codes]


def from_frame(cells, **options):
    frame = pd.DataFrame({"c": cells, "n": np.arange(len(cells)) % 3})
    return load_dataset(frame, np.arange(len(cells)) % 2, **options)


def test_the_region_na_is_found_in_a_csv(inputs):
    data = load_dataset(inputs / "region-NA-train.parquet", target="renewed")
    regions = pd.read_csv(path := inputs / "region-NA-new.csv", keep_default_na=False).region
    assert "NA" in set(regions)
    # Without conventions, as in an old model.
    for X in (again(path, data), read_features(path, list(map(Feature._make, data.features)))):
        assert [data.features[1].categories[int(code)] for code in X[:, 1]] == list(regions)


@pytest.mark.parametrize("word", ["NA", "?", "null", "N/A", "Nan"])
def test_a_category_wins_over_a_spelling_of_missing(reread, word):
    data = from_frame(pd.Categorical([word, "EU", "SA", None] * 2))
    assert named(data, reread(data, [word, "EU", "#N/A"])) == [word, "EU", None]
    assert named(data, reread(data, [word, "EU"], missing=[word])) == [None, "EU"]


def test_the_gap_that_pandas_makes_of_none_is_that_category(inputs):
    data = load_dataset(path := inputs / "category-None.csv", target="cheap")
    frame = pd.read_csv(path)
    assert frame.cladding.isna().sum() == 46
    for rows in (frame, frame.to_dict("records"), frame.astype({"cladding": "category"})):
        assert_array_equal(again(rows, data), data.X)
    only_gaps = frame[frame.cladding.isna()].astype({"cladding": float})
    assert_array_equal(again(only_gaps, data), data.X[only_gaps.index])


def test_only_a_gap_counts_as_the_category(train, reread):
    data = train(["None", "Brick", "Stone"] * 2)
    with pytest.warns(ReadingWarning, match="'Wood'"):
        assert named(data, reread(data, [None, "Wood"])) == ["None", None]


@pytest.mark.parametrize("other", [None, "NULL"], ids=["true gaps", "two such words"])
def test_a_gap_that_may_be_two_things_stays_one_with_a_warning(other):
    data = from_frame(pd.Categorical(["None", "Brick", other] * 2))
    with pytest.warns(ReadingWarning, match="keep_default_na=False"):
        assert np.isnan(again({"c": None, "n": 1}, data)[0, 0])
    both = pd.DataFrame({"c": ["None", None], "n": 1})
    assert named(data, again(both, data)[:, 0]) == ["None", None]


def test_an_unseen_version_is_not_its_number(inputs):
    data = load_dataset(inputs / "versions-train.csv", target="crash", categorical="version")
    for conventions in (data.conventions, replace(data.conventions, spelled=[])):
        with pytest.warns(ReadingWarning, match="'1.10', '1.20'"):
            X = read_features(inputs / "versions-new.csv", data.features, conventions)
        assert np.isnan(X[:, 1]).all()


@pytest.mark.parametrize(
    ("known", "new"), [(["1.1", "1.2", "1.9"], "1.10"), (["1.8", "1.9", "1.10"], "1.1")]
)
def test_versions_without_a_word_among_them(train, reread, holder, known, new):
    data = train(known * 2, categorical="c")
    with pytest.warns(ReadingWarning, match=f"'{new}'"):
        assert named(data, reread(data, [new, "1.9"])) == [None, "1.9"]
    tested = train(known * 2, categorical="c", test=holder([new], "test.csv", y=["a"]))
    assert named(tested, tested.X[-1:, 0]) == [new]


def test_a_number_that_lost_or_gained_zeros_is_still_found(train, reread):
    prices = train(["0.75", "1.50", "2.25"] * 2, categorical="c")
    assert named(prices, reread(prices, ["1.5"])) == ["1.50"]
    floats = from_frame([0.75, 1.5, 2.25] * 2, categorical="c")
    assert named(floats, reread(floats, ["1.50"])) == ["1.5"]
    versions = train(["1.8", "1.9", "1.10"] * 2, categorical="c")
    assert named(versions, again({"c": 1.1, "n": 0}, versions)[:, 0]) == ["1.10"]


def test_a_number_that_fits_two_categories_is_a_warning(train):
    data = train(["1.1", "1.10", "1.2"] * 2, categorical="c")
    with pytest.warns(ReadingWarning, match="1.1 fits several categories"):
        again({"c": 1.1, "n": 0}, data)


def test_codes_that_were_rounded_to_floats_are_refused():
    with pytest.raises(InputError, match="row 1, column 'c': long whole numbers were rounded"):
        from_frame([2.0**60, 2.0**61, nan, 1], categorical="c")


def test_a_column_that_was_empty_is_ignored(inputs):
    data = load_dataset(inputs / "empty-column-train.csv", target="big")
    expected = np.float32([[41.5, nan], [60, nan]])
    assert_array_equal(again(inputs / "empty-column-new.csv", data), expected)
    for rows in ({"size": [41.5, 60], "coupon": [3, np.inf]}, {"size": [41.5, 60]}, expected):
        assert_array_equal(again(rows, data), expected)


@pytest.mark.parametrize("options", [{}, {"categorical": "c"}, {"missing": "x"}])
def test_so_is_one_in_a_test_file(train, holder, options):
    cells = [options.get("missing")] * 4
    data = train(cells, test=holder(["spring", "7"], "test.csv", y=["a", "b"]), **options)
    assert np.isnan(data.X[:, 0]).all()


def test_the_placeholders_of_a_saved_model():
    frame = pd.DataFrame({"id": list("abcdefg"), "c": [10, 20, 10, 20, 10, 20, 30], "n": range(7)})
    data = load_dataset(frame, np.arange(7) % 2, categorical="id,c")
    saved = with_placeholders(data.features, data.X)
    for rows in (
        {"id": ["a", "z"], "c": [20, 30], "n": [1, 1]},
        np.array([[99, 20, 1], [0, 30, 1]]),
    ):
        with pytest.warns(ReadingWarning, match="at most one training row has: '30'"):
            assert_array_equal(read_features(rows, saved), [[nan, 1, 1], [nan, nan, 1]])
