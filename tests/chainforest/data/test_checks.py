import numpy as np
import pandas as pd
import pytest

from chainforest.data import load_dataset

ROWS = 40
NOISE = np.random.default_rng(0).random(ROWS)
CLASSES = np.arange(ROWS) % 2


def test_clean_data_gives_no_warning():
    frame = pd.DataFrame(
        {"width": NOISE, "valid": NOISE, "id": NOISE > 0.5, "reaction_time": NOISE}
    )
    assert load_dataset(frame, CLASSES).warnings == ()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("timestamp", NOISE),
        ("step", np.arange(ROWS) * 3),
        ("day", pd.date_range("2024-01-01", periods=4).repeat(10)),
        ("load", [f"{n % 15} {['kg', 'lb'][n % 2]}" for n in range(ROWS)]),
        ("two_levels", 1e9 * (1 + CLASSES) + NOISE),
        ("tiny", 1e-60 * NOISE),
        ("blank", np.full(ROWS, np.nan)),
    ],
)
def test_a_suspect_column_is_named_with_drop(name, values):
    frame = pd.DataFrame({"width": NOISE, name: values})
    (warning,) = load_dataset(frame, CLASSES).warnings
    assert f"'{name}'" in warning
    assert "--drop" in warning
    assert load_dataset(frame, CLASSES, drop=name).warnings == ()


def test_a_spreadsheets_serial_dates_are_pointed_out():
    serials = pd.DataFrame({"order_date": 45376 + np.arange(ROWS) % 7})
    assert "--dates" in load_dataset(serials, CLASSES).warnings[0]
    assert "--dates" not in load_dataset(serials - 45000, CLASSES).warnings[0]
    assert load_dataset(serials, CLASSES, dates="order_date").X[0, 1:4].tolist() == [2024, 3, 25]


@pytest.mark.parametrize(
    ("first", "second", "count"), [("EU", "APAC", 1), ("red", "blue", 0), ("TRUE", "FALSE", 0)]
)
def test_na_among_codes_is_pointed_out(write, first, second, count):
    path = write("c,k\n" + "".join(f"{c},{k}\n" for c in (first, second, "NA") for k in "ab" * 5))
    assert sum("'NA'" in text for text in load_dataset(path, target="k").warnings) == count
    data = load_dataset(path, target="k", missing="?")
    assert "NA" in data.features[0].categories
    assert data.warnings == ()


def test_constant_labels():
    labels = pd.DataFrame({"never": 0, "half": CLASSES, "always": 1})
    never, always = load_dataset(NOISE[:, None], labels).warnings
    assert "'never' is 0" in never
    assert "'always' is 1" in always


def test_gesture_b1_as_a_plain_file(shared_data):
    timestamp, rare = load_dataset(shared_data / "gesture" / "b1_raw.csv", target="phase").warnings
    assert "--drop timestamp" in timestamp
    assert "'Preparação' has one row" in rare
