"""What is a quantity and what a code; units, decimal marks and numbers that stand for no value."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from chainforest.data import Encoder, Feature, ReadingWarning, load_dataset, read_features
from chainforest.data.columns.features import infer_features
from chainforest.data.formats import read_table
from chainforest.data.options import ReadOptions
from chainforest.data.table import Request
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")

WHOLES = [str(17 + 37 * n % 101) for n in range(60)]


def again(source, data, **options):
    return read_features(source, data.features, data.conventions, **options)


def test_tickets_among_numbers_are_categories(inputs):
    table = read_table(inputs / "codes-among-numbers.csv", ReadOptions(), "X", Request())
    _, features, _ = infer_features(table, [0, 1], ReadOptions())
    assert {"12231", "W.T. 82095"} <= set(features[0].categories)


@pytest.mark.parametrize(
    "cells",
    [
        [*WHOLES[:20], "12A", "14B", "7a", "221b"],
        WHOLES * 5 + [f"C{536379 + n}" for n in range(10)],
        ["250.83", "401.9", "428", "V57.1", "E878", "V45", *WHOLES[:14]],
        [f"6060{n}" for n in range(10)] + [f"10001-123{n}" for n in range(4)],
        [*WHOLES[:20], "PC 17599", "A/5 21171", "STON/O2. 3101282", "C.A. 2315", "LINE"],
    ],
    ids=["houses", "invoices", "diagnoses", "zip+4", "tickets"],
)
def test_other_codes_among_numbers(train, cells):
    assert set(train(sorted(cells * 2)).features[0].categories) == set(cells)


@pytest.mark.parametrize(
    "strays",
    [
        ["oops"],
        ["1O0", "12x"],
        ["56 kg"],
        ["n.d."] * 15,
        ["pending", "refused", "broken"] * 5,
        [f"about {n}" for n in range(15)],
        [f"{n}-{n + 5}" for n in range(15)],
        [f"{n} months" for n in range(2, 12)] * 2,
        ["ERR1", "ERR2", "ERR3"] * 5 + ["0.5"],
    ],
    ids=lambda strays: strays[0],
)
def test_a_stray_word_among_numbers_stays_an_error(train, strays):
    with pytest.raises(InputError, match=f"'{strays[0]}' is not a number"):
        train(WHOLES + strays)


def test_postcodes_are_categories(inputs):
    data = load_dataset(path := inputs / "zero-padded-codes.csv", target="late")
    assert "02134" in data.features[1].categories
    X = Encoder(data.features).fit(data.X).transform(data.X)
    assert cross_val_score(LogisticRegression(), X[:, 1:], data.y).mean() > 0.95
    assert_array_equal(again(pd.read_csv(path), data), data.X)  # in which they are integers
    assert load_dataset(path, target="late", numeric="zip").X[1, 1] == 2134


@pytest.mark.parametrize(
    "cells",
    [
        ["01", "06", "48", None],
        ["030", "0221", "089", "06221"],
        [f"{n**3 % 9973 * 7:05}" for n in range(1, 60)],
        [f"{n * n:03}" for n in range(2, 30)],
    ],
    ids=["states", "area codes", "postcodes", "countries"],
)
def test_other_padded_codes(train, cells):
    assert set(train(cells * 3).features[0].categories) == set(cells) - {None}


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "10", "0.5", "03"],
        ["5", "007", "130", "12"],
        ["-05", "07", "12"],
        [f"{hour:02}" for hour in range(24) for _ in range(3)],
        [f"{bearing:03}" for bearing in range(10, 361, 10)] * 3,
        [f"{hour:02}{minute}" for hour in range(5, 23) for minute in (15, 40)] * 3,
        [f"{hour:02}{hour + 7}{hour + 30}" for hour in range(5, 23)],
        [f"{cents**3:09}" for cents in range(5, 40)],
    ],
    ids=["fractions", "a slip", "signs", "hours", "bearings", "clocks", "seconds", "amounts"],
)
def test_padded_quantities_stay_quantities(train, cells):
    assert_array_equal(train(cells).X[:, 0], np.float32(cells))


def test_amounts_with_a_suffix(inputs):
    data = load_dataset(path := inputs / "amounts-with-suffix.csv", target="rich")
    assert_allclose(data.X[:2], [[22.1e9, 0.13], [34.4e9, 0.4]], rtol=1e-6)
    assert_array_equal(again(path, data), data.X)
    assert_allclose(again({"worth": "$900M", "discount": "5%"}, data), [[9e8, 0.05]])
    with pytest.warns(ReadingWarning, match="If it means '17.5 B', write it so"):
        again({"worth": 17.5, "discount": "5% off"}, data)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["56 kg", "60.5kg", "72 Kg", "80", None, "n/a"], [56, 60.5, 72, 80, nan, nan]),
        (["1,5 kg", "2,25 kg", "1.000 kg"], [1.5, 2.25, 1000]),
        (["< 1 year", "1 year", "3 years", "10+ years"], [0.5, 1, 3, 10.5]),
        (["-3 °C", "21.5°C", "0 °C"], [-3, 21.5, 0]),
        ([f"1,{n}00.5 sq ft" for n in range(9)] + ["900 sq ft"], [*np.r_[1000.5:1900:100], 900]),
        (["45 m2", "120 m2"], [45, 120]),
        (["50 km/h", "80 km/h"], [50, 80]),
        (["950", "1.2K", "3M", "2B"], [950, 1200, 3e6, 2e9]),
        (["€1.5m", "€700k", "€2 billion"], [1.5e6, 7e5, 2e9]),
        (["USD 12.50", "USD 3", "4 USD"], [12.5, 3, 4]),
        (["64GB", "128GB", "256GB"], [64, 128, 256]),
        (["21C", "21.5C", "19C"], [21, 21.5, 19]),
        (["0"] * 9 + ["5 mm", "2 mm", "8 mm"], [0] * 9 + [5, 2, 8]),
        (["1.2k", "3.4k", "5k", *WHOLES], [1200, 3400, 5000, *map(int, WHOLES)]),
        (["₹500", "₹20"], [500, 20]),
        (["56円", "120円"], [56, 120]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_a_column_of_one_unit(train, reread, cells, expected):
    data = train(cells)
    assert_allclose(data.X[:, 0], expected, rtol=1e-6)
    assert_allclose(reread(data, cells[1:2]), expected[1:2], rtol=1e-6)


@pytest.mark.parametrize(
    "cells",
    [
        ["56 kg", "120 lb", "60 kg", "130 lb"],
        ["17% off", "$5 off", "20% off"],
        ["4th", "5th", "6th"],
        ["3G", "4G", "5G"],
        ["12A", "14B", "3M", "4K"],
        ["Studio", "1 bedroom", "2 bedrooms", "3 bedrooms"],
        ["1", "2", "3 or more"],
        ["1-5 years", "6-10 years", "10+ years", "<1 year"],
        ["3 March", "5 March"],
        ["007 AB", "012 AB"],
        ["2XL", "3XL", "4XL"],
        ["2WD", "4WD"],
        ["401k", "403b", "457b"],
        ["100m", "400m", "5k", "10k"],
        ["1", "2", "3", "1a", "2a", "3a"],
        ["4th grade", "5th grade"],
        ["12 Main St", "40 Main St", "7 Main St"],
        [f"{n}AB" for n in WHOLES],
    ],
    ids=lambda cells: cells[0],
)
def test_what_only_resembles_an_amount_is_a_category(train, cells):
    assert set(train(cells * 3).features[0].categories) == set(cells)


def test_slips_among_amounts(train, reread):
    weights = [f"{n} kg" for n in WHOLES] * 2
    with pytest.raises(InputError, match="'heavy' is not a number"):
        train([*weights, "heavy"])
    assert "'120 lb' is in another unit" in train([*weights, "120 lb"]).warnings[0]
    with pytest.raises(InputError, match="'120 lb' is in another unit than the column"):
        train([*weights, "120 lb"], numeric="c")
    with pytest.raises(InputError, match=r"'120 lb' is in another unit .* which is in 'kg'"):
        reread(train(weights), ["120 lb"])
    with pytest.raises(InputError, match="'56 kg' is not a number"):
        reread(train(WHOLES), ["56 kg"])


def test_what_a_stored_model_took_for_categories_stays_so(holder):
    for cells in (("17% off", "5% off"), ("a,b", "b,a")):
        assert read_features(holder(cells), [Feature("c", cells)]).tolist() == [[0], [1]]


@pytest.mark.parametrize("depth", ["50.5", 50.5, "50"])
def test_points_after_training_on_decimal_commas(inputs, write, depth):
    data = load_dataset(inputs / "decimal-comma-train.csv", target="heavy")
    old = replace(data, conventions=replace(data.conventions, under_thousand=[]))
    for rows in ({"depth": depth, "weight": "12.125"}, write(f"depth,weight\n{depth},12.125\n")):
        for trained in [data] if depth == "50" else [data, old]:
            with pytest.warns(ReadingWarning, match="'12.125' was read with the decimal mark '.'"):
                assert again(rows, trained).tolist() == [[float(depth), 12.125]]


def test_other_columns_show_the_mark_in_any_holder(holder):
    rows = holder(["1.250", "980"], other=["0,5", "2,25"], y=["a", "b"])
    data = load_dataset(rows, target="y")
    assert data.X[:, 0].tolist() == [1250, 980]
    assert again(holder(["2.500"], other=["1,5"]), data)[0, 0] == 2500


def test_both_infinities_can_be_missing(inputs):
    path = inputs / "ratio-with-infinities.csv"
    frame = pd.read_csv(path)
    for source in (path, frame):
        data = load_dataset(source, target="high", missing="inf,-inf")
        assert_array_equal(np.isnan(data.X[:, 1]), np.isinf(frame.ratio))
        assert np.isnan(again({"size": 1, "ratio": -inf}, data)[0, 1])
        with pytest.raises(InputError, match="--missing inf,-inf"):
            load_dataset(source, target="high")


def test_other_spellings_of_infinity(train):
    data = train(["1,5", "-Inf", "+Infinity", "−∞", "2,5"], missing="-inf,inf")
    assert_array_equal(data.X[:, 0], [1.5, nan, nan, nan, 2.5])


def sentinel_warnings(data):
    return [warning for warning in data.warnings if "far from the other values" in warning]


def test_a_far_repeated_number_is_named_with_missing(inputs):
    path = inputs / "sentinel-9999.csv"
    [warning] = sentinel_warnings(load_dataset(path, target="storm"))
    assert "'wind'" in warning
    assert warning.endswith("--missing -9999.")
    assert not sentinel_warnings(load_dataset(path, target="storm", missing="-9999"))


@pytest.mark.parametrize("given_as", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        ([1, 2, 3, 4, 5, 99], "99"),
        ([20, 40, 60, 998, 999], "998,999"),
        ([0, 500, 9000, -999.25], "-999.25"),
        ([10, 50, 80, 99], None),
        ([10, 50, 80, 5000], None),
        ([499, 899, 799, 999], None),
        ([0, 999], None),
        ([4.99, 9.99, 19.99, 99.99], None),
    ],
)
def test_which_numbers_look_like_placeholders(given_as, cells, flag):
    X = np.array(cells * 2, dtype=float)[:, None]
    found = sentinel_warnings(load_dataset(given_as(X), np.arange(len(X)) % 2))
    assert [w.rpartition("--missing ")[2] for w in found] == ([f"{flag}."] if flag else [])
