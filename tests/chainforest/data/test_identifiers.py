"""Columns that only number or name the rows are left out, and no others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chainforest.data import load_dataset, read_features
from chainforest.errors import InputError

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
ROWS = 120
RNG = np.random.default_rng(0)
NOISE, CLASSES, COUNT = RNG.random(ROWS), np.arange(ROWS) % 2, np.arange(ROWS)


def features(name, values, **options):
    data = load_dataset(pd.DataFrame({"x": NOISE, name: values}), CLASSES, **options)
    return [feature.name for feature in data.features]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", COUNT),
        ("n", RNG.permutation(ROWS) + 1000),
        ("n", COUNT[::-1] * 1.0),
        ("n", RNG.permutation(150)[:ROWS]),
        ("n", COUNT + 50_000 * (COUNT // 60)),
        ("n", COUNT + 10**15),
        ("n", np.r_[COUNT[:-4], 0, 1, np.nan, np.nan]),
        ("customerId", RNG.permutation(10**6)[:ROWS]),
        *[
            (name, RNG.permutation(10**6)[:ROWS])
            for name in ("customerid", "CUSTID", "order_num", "RowNumber", "Kundennummer", "编号")
        ],
        ("order_no", COUNT + 1900),
        ("ticket", [f"T-{n}" for n in COUNT]),
        ("customer", [f"CUST {n:05}" for n in COUNT]),
        ("entry", [f"Sales order no. {n}" for n in COUNT]),
        ("visit_id", [f"{['North', 'South'][n % 2]} store visit {n * 797}" for n in COUNT]),
        ("account", [f"{n:05}" for n in COUNT * 797]),
        ("hash", [RNG.bytes(8).hex() for _ in COUNT]),
        ("mail", [f"a{n}@example.test" for n in COUNT]),
        ("animal", pd.Categorical([f"a{n}" for n in COUNT])),
    ],
)
def test_an_id_is_left_out(name, values):
    assert features(name, values) == ["x"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("shop_id", COUNT % 30),
        ("shop", [f"S{n % 30}" for n in COUNT]),
        ("founded", RNG.permutation(ROWS) + 1900),
        ("day", pd.date_range("2024-01-01", periods=ROWS)),
        ("opened", pd.date_range("2024-01-01", periods=ROWS).strftime("%Y%m%d").astype(int)),
        ("price", RNG.permutation(ROWS) + 100),
        *[(name, COUNT + 100) for name in ("saleprice", "rent", "Preis", "wavelength")],
        *[
            (name, RNG.permutation(10**6)[:ROWS])
            for name in ("Reynolds number", "copy_number", "lipid", "paid")
        ],
        ("period", 200001 + COUNT // 12 * 100 + COUNT % 12),
        ("opened", pd.date_range("2024-01-01", periods=ROWS).strftime("%y%m%d").astype(int)),
        ("paid", [f"${n + 100}" for n in COUNT]),
        ("revenue", RNG.permutation(10**6)[:ROWS]),
        ("reading", RNG.integers(1500, size=ROWS)),
        ("level", COUNT + 0.5),
        ("lap", [f"0:{n // 60:02}:{n % 60:02}" for n in COUNT]),
        ("title", [f"the {'very ' * n}long story" for n in COUNT]),
        ("log", [f"{['disk full', 'login failed'][n % 2]} on host {n}" for n in COUNT]),
        ("note", [f"The invoice came to {n * 797} in all" for n in COUNT]),
        ("code", [f"return {'not ' * n}x + 1" for n in COUNT]),
        ("title_id", [f"cerita yang {'sangat ' * n}panjang" for n in COUNT]),
        ("cabin", [f"C{n}" if n % 3 == 0 else None for n in COUNT]),
    ],
)
def test_other_columns_stay(name, values):
    assert name in features(name, values)


def test_measurements_in_small_tables_are_no_ids():
    for seed in range(60):
        rng, rows = np.random.default_rng(seed), 20 + seed % 10
        frame = pd.DataFrame(rng.integers(20, 90, size=(rows, 10))).add_prefix("m")
        assert load_dataset(frame, np.arange(rows) % 2).id_columns == ()


@pytest.mark.parametrize("flag", ["numeric", "categorical"])
def test_a_type_flag_keeps_an_id(flag):
    assert features("n", COUNT, **{flag: "n"}) == ["x", "n"]


def test_the_run_says_so_and_new_rows_need_no_id():
    data = load_dataset(INPUTS / "id-in-class-order.csv", target="y")
    assert data.id_columns == ("customer_no",)
    assert "'customer_no' only numbers or names the rows, so it was left out" in data.warnings[0]
    rows = pd.read_csv(INPUTS / "id-in-class-order.csv")
    for new in (rows, rows.drop(columns="customer_no")):
        np.testing.assert_array_equal(read_features(new, data.features, data.conventions), data.X)


def test_an_id_is_found_among_copies_of_its_rows():
    rows = pd.read_csv(INPUTS / "id-in-class-order.csv")
    assert load_dataset(pd.concat([rows] * 3), target="y").id_columns == ("customer_no",)


def test_an_id_that_cannot_be_left_out_is_a_doubt():
    for X in (np.c_[NOISE, COUNT], pd.DataFrame({"n": COUNT})):
        data = load_dataset(X, CLASSES)
        assert data.X.shape == X.shape
        assert "only numbers or names the rows" in data.doubts[0]


@pytest.mark.parametrize("form", ["{:.4f},{:.4f}", "({:.4f}, {:.4f})"])
def test_coordinates_in_one_cell_are_two_quantities(form):
    places = np.random.default_rng(0).uniform(-80, 80, (60, 2)).round(4)
    cells = ["NA", *(form.format(*place) for place in places[1:])]
    data = load_dataset({"place": cells, "x": places[:, 0] / 7}, np.arange(60) % 2)
    assert [feature.name for feature in data.features] == ["place.0", "place.1", "x"]
    np.testing.assert_array_equal(data.X[1:, :2], places[1:].astype(np.float32))
    new = read_features({"place": "52.5,13", "x": 1}, data.features, data.conventions)
    assert new.tolist() == [[52.5, 13, 1]]
    gap = read_features({"place": "NA", "x": 1}, data.features, data.conventions)
    np.testing.assert_array_equal(gap, [[np.nan, np.nan, 1]])
    with pytest.raises(InputError, match=r"place\.0"):
        read_features({"place": "52,520", "x": 1}, data.features, data.conventions)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.234,567", "12,5", "3,25"],
        ["250.001,401.901", "428.002,250.001", "401.901,428.002"],
        ["001.234,02.345", "002.100,03.500", "004.100,01.234"],
        ["1.100,2.200", "1.9,2.1", "1.10,2.1"],
    ],
)
def test_decimal_commas_and_pairs_of_codes_are_no_coordinates(cells):
    data = load_dataset({"c": cells * 4}, np.arange(12) % 2)
    assert data.features[0].name == "c"
