"""New dates are read on the training column's clock."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from chainforest.data import ReadingWarning, load_dataset, read_features
from chainforest.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")

WINTER = pd.date_range("2023-12-01 06:00", periods=6, freq="7D")
YEAR = pd.date_range("2023-01-01 06:00", periods=12, freq="30D")


def load(cells):
    return load_dataset(pd.DataFrame({"at": cells}), np.arange(len(cells)) % 2)


def hour(data, cell):
    return read_features({"at": cell, "load": 50}, data.features, data.conventions)[0, -1]


def test_london_in_winter_is_not_utc(inputs):
    data = load_dataset(inputs / "london-winter-train.parquet", target="open")
    nine = pd.Timestamp("2024-07-01 09:00", tz="Europe/London")
    written = [
        nine,
        nine.tz_convert("Asia/Tokyo"),
        str(nine),
        "2024-07-01T08:00Z",
        "2024-07-01 9:00",
    ]
    assert [hour(data, cell) for cell in written] == [9] * 5


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Adelaide", "-03:30", "UTC"])
def test_new_rows_are_converted_to_a_typed_columns_zone(zone):
    data = load(WINTER.tz_localize(zone))
    new = pd.DataFrame({"at": YEAR.tz_localize(zone).tz_convert("Europe/London")})
    X = read_features(new, data.features, data.conventions)
    np.testing.assert_array_equal(X, load(YEAR).X)


@pytest.mark.parametrize(("offset", "expected"), [("+09:00", 17), ("-03:30", 4.5), ("+00:00", 8)])
def test_text_with_one_offset_all_year_shows_its_zone(offset, expected):
    data = load(YEAR.strftime(f"%Y-%m-%d %H:%M{offset}"))
    assert hour(data, "2024-07-01 09:00+01:00") == expected


def test_text_from_one_season_does_not():
    assert hour(load(WINTER.strftime("%Y-%m-%d %H:%M+01:00")), "2024-07-01 09:00+02:00") == 9
    assert hour(load(WINTER.strftime("%Y-%m-%dT%H:%MZ")), "2024-07-01 09:00+01:00") == 8
    with pytest.warns(ReadingWarning, match="If that was winter time, as in London"):
        assert hour(load(WINTER.strftime("%Y-%m-%d %H:%M+00:00")), "2024-07-01 09:00+01:00") == 8


def test_an_unknown_zone_is_an_error():
    data = load(WINTER.tz_localize("UTC"))
    data = replace(data, conventions=replace(data.conventions, zones={"at": "Mars/Olympus"}))
    with pytest.raises(InputError, match="time zone 'Mars/Olympus'"):
        hour(data, "2024-07-01 09:00+01:00")
