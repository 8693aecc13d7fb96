from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from chainforest.data import ReadingWarning, load_dataset, read_features
from chainforest.errors import InputError

DAYS = pd.to_datetime(["2024-09-25", "2023-03-04", None, "2024-02-29", "1999-12-01", "2024-05-07"])
MOMENTS = DAYS + pd.to_timedelta(["14:30:00", "0:15:00", "0:00:00", "12:00:00", "9:05:00", "23h"])
PLANS = ["a", "b"] * 3
EPOCH = datetime(1970, 1, 1)


def expected(moments, *, hours=False):
    def row(m):
        parts = [m.year, m.month, m.day, m.weekday(), m.hour + m.minute / 60]
        return [(m - EPOCH).total_seconds(), *parts[: 4 + hours]]

    return [[np.nan] * (5 + hours) if m is pd.NaT else row(m) for m in moments]


def frame(cells):
    return pd.DataFrame({"when": cells, "plan": (PLANS * len(cells))[: len(cells)]})


def load(cells, **options):
    return load_dataset(frame(cells), target="plan", **options)


def about_when(data):
    return [warning for warning in data.warnings if "'when'" in warning]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y-%m-%d 00:00:00"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d. %m. %Y", "%d-%m-%Y", "%d.%m.%y", "%m/%d/%y"),
        *("%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %B %dth, %Y"),
    ],
)
def test_every_spelling_of_a_date_gives_the_same_features(write, assert_cells, form):
    data = load_dataset(write(frame(DAYS.strftime(form)).to_csv(index=False)), target="plan")
    assert_cells(data.X, expected(DAYS))
    assert [feature.name for feature in data.features] == [
        *("when", "when (year)", "when (month)", "when (day)", "when (weekday)")
    ]
    assert data.fingerprint == load(DAYS).fingerprint
    assert not about_when(data)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M+05:30", "%Y%m%dT%H%M%SZ"),
        *("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%B %d, %Y at %I:%M%p EST"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y", "%d/%b/%Y:%H:%M:%S -0700"),
    ],
)
def test_a_clock_adds_the_hour(assert_cells, form):
    assert_cells(load(MOMENTS.strftime(form)).X, expected(MOMENTS, hours=True))


@pytest.mark.parametrize(
    "cells",
    [
        ["25. Sept. 2024", "Samstag, 4. März 2023"],
        ["25 septembre 2024", "4 mars 2023"],
        ["25 de septiembre de 2024", "4-mar-23"],
        ["25 сентября 2024 г.", "4 марта 2023"],
        ["2024. szeptember 25.", "2023. március 4."],
        ["25.9.2024 0.00", "4/3/2023 00h00"],
    ],
    ids=["German", "French", "Spanish", "Russian", "Hungarian", "clocks"],
)
def test_dates_in_other_languages(assert_cells, cells):
    assert_cells(load(cells).X, expected(DAYS[:2]))


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%B %Y", "%b-%y"])
def test_a_month_is_its_first_day(assert_cells, form):
    assert_cells(load(DAYS.strftime(form)).X, expected(DAYS.to_period("M").to_timestamp()))


def test_typed_dates_give_the_same_features(tmp_path, write, assert_cells):
    sources = [frame(MOMENTS), frame(MOMENTS.tz_localize("Asia/Tokyo"))]
    for number, source in enumerate(sources[:2]):
        source.to_parquet(path := tmp_path / f"{number}.parquet")
        sources.append(path)
    frame(MOMENTS).to_excel(path := tmp_path / "table.xlsx", index=False)
    for source in [*sources, path]:
        assert_cells(load_dataset(source, target="plan").X, expected(MOMENTS, hours=True))
    days = pa.table({"when": pa.array(DAYS).cast(pa.date32()), "plan": PLANS})
    parquet.write_table(days, path := tmp_path / "days.parquet")
    for source in (path, frame(DAYS.date), frame(DAYS.to_period("D"))):
        assert_cells(load_dataset(source, target="plan").X, expected(DAYS))


@pytest.mark.parametrize("row", ["{},{}", "{{0 {},1 {}}}"], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("pattern", "form"),
    [("", "%Y-%m-%dT00:00:00"), ("yyyyMMdd", "%Y%m%d"), ("'dd/MM/yyyy'", "%d/%m/%Y")],
)
def test_an_arff_date_is_read_as_declared(write, assert_cells, row, pattern, form):
    cells = DAYS[1:3].append(DAYS[4:]).strftime(form).fillna("?")
    rows = "\n".join(map(row.format, cells, PLANS))
    header = f"@relation r\n@attribute when date {pattern}\n@attribute plan {{a,b}}\n@data\n"
    data = load_dataset(write(header + rows, "table.arff"))
    assert_cells(data.X, expected(DAYS[1:3].append(DAYS[4:])))
    assert not about_when(data)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.10", "1.3.11", "2.10.12"],
        ["10.12.13", "10.11.12", "11.10.10"],
        ["2023.1.2", "2023.2.1", "2024.1.4"],
        ["6.1.7601", "6.2.9200", "5.1.2600"],
        ["10.0.0.1", "10.1.12.20", "192.168.1.1"],
        ["3-2", "1-1", "10-12"],
        ["3-2-10", "1-1-12", "5-4-11"],
        ["3:2", "1:10", "16:9"],
        ["1/2", "3/4", "1/12"],
        ["may", "jun", "dec"],
        ["5m", "10m", "2m"],
        ["555-12-1999", "123-10-2001", "321-11-2020"],
    ],
    ids=lambda cells: cells[0],
)
def test_what_only_resembles_a_date_is_a_category(cells):
    [feature] = load(cells).features
    assert set(feature.categories) == set(cells)


def test_whole_numbers_are_dates_only_by_the_flag(assert_cells):
    days = DAYS.dropna()
    seconds = days.as_unit("s").astype("int64")
    serials = (days - datetime(1899, 12, 30)).days
    for numbers in (days.strftime("%Y%m%d").astype(int), seconds, seconds * 1000, serials):
        assert load(numbers).X.shape == (5, 1)
        assert_cells(load(numbers, dates="when").X, expected(days))


@pytest.mark.parametrize(
    ("cells", "guess", "month", "other", "other_month"),
    [
        (["01/02/2024", "03/04/2024"], "month-first", 1, "day-first", 2),
        (["01.02.2024", "03.04.2024"], "day-first", 2, "month-first", 1),
        (["24-03-05", "24-03-28"], "day-first", 3, "year-first", 3),
    ],
)
def test_an_ambiguous_order_is_said_with_its_flag(cells, guess, month, other, other_month):
    data = load(cells)
    [warning] = about_when(data)
    assert f"'{cells[0]}' may be" in warning
    assert f"--date-order {guess} or --date-order {other}" in warning
    assert data.X[0, 2] == month
    told = load(cells, date_order=other)
    assert not about_when(told)
    assert told.X[0, 2] == other_month
    assert told.fingerprint != data.fingerprint


@pytest.mark.parametrize(("form", "month"), [("%d/%m/%Y", 2), ("%m/%d/%Y", 1)])
def test_the_training_order_holds_for_a_single_row(form, month):
    data = load(DAYS.strftime(form), test=frame(["01/02/2024"]))
    assert data.X[-1, 2] == month
    assert not about_when(data)
    for cell in ("01/02/2024", f"2024-0{month}-0{3 - month}", date(2024, month, 3 - month)):
        assert_array_equal(
            read_features({"when": cell}, data.features, data.conventions), data.X[-1:]
        )
    with pytest.raises(InputError, match=r"as in training.*--date-order"):
        read_features(
            {"when": form.replace("%d", "1").replace("%m", "13")[:-2] + "2024"},
            data.features,
            data.conventions,
        )
    other = "month-first" if month == 2 else "day-first"
    X = read_features({"when": "01/02/2024"}, data.features, data.conventions, date_order=other)
    assert X[0, 2] == 3 - month


def test_new_rows_are_not_guessed_where_training_showed_no_order():
    data = load(DAYS)
    with pytest.raises(InputError, match=r"'01/02/2024' may be month first or day first.*--date-o"):
        read_features({"when": "01/02/2024"}, data.features, data.conventions)
    assert_array_equal(read_features({"when": "25/09/2024"}, data.features), data.X[:1])


def test_new_rows_may_be_blank_or_a_data_sets_own_matrix(assert_cells):
    data = load(MOMENTS)
    assert_cells(read_features({"when": None}, data.features, data.conventions), [[np.nan] * 6])
    assert_array_equal(read_features(data.X, data.features, data.conventions), data.X)


def test_dates_in_an_array_and_in_a_file_without_a_header(write, assert_cells):
    rows = np.array([[1.5, "2024-09-25"], [2.5, "2023-03-04"]], dtype=object)
    data = load_dataset(rows, ["a", "b"])
    assert_cells(data.X[:, 1:], expected(DAYS[:2]))
    assert_array_equal(read_features(rows, data.features, data.conventions), data.X)
    data = load_dataset(write("1.5,2024-09-25,a\n2.5,2023-03-04,b\n"), header_row=0)
    X = read_features(write("2.5,4 Mar 2023\n"), data.features, data.conventions, header_row=0)
    assert_array_equal(X, data.X[1:])


def test_iso_dates_are_read_alike_beside_another_form():
    cells = ["1582-10-04", "1969-12-31 23:59:59.25", "2024-02-29T07:05+05:30", "2024-12-31 00:00Z"]
    assert_array_equal(load(cells).X, load([*cells, "March 3, 2024"]).X[:-1])


def test_new_rows_in_another_zone():
    data = load(MOMENTS.tz_localize("UTC"))
    tokyo = frame(MOMENTS.tz_localize("UTC").tz_convert("Asia/Tokyo"))
    assert_array_equal(read_features(tokyo, data.features, data.conventions), data.X)
    data = load(MOMENTS.strftime("%Y-%m-%d %H:%M JST"))
    with pytest.warns(ReadingWarning, match="in UTC, but in training they were in local time"):
        read_features(frame(MOMENTS.tz_localize("UTC")), data.features, data.conventions)


def test_moments_a_second_apart_stay_apart():
    data = load(pd.date_range("2024-01-01", periods=50, freq="s"))
    assert_array_equal(np.diff(data.X[:, 0]), 1)


@pytest.mark.parametrize("cell", ["2023-02-30", "soon", "today", "2024-01-01 25:00"])
def test_a_cell_that_is_no_date_is_named(refusal, cell):
    cells = [*DAYS.strftime("%Y-%m-%d"), cell]
    data = load(cells)
    assert f"row 7, column 'when': '{cell}' is not a date" in about_when(data)[0]
    assert data.features[0].categories
    assert f"'{cell}' is not a date" in refusal(frame(cells), target="plan", dates="when")
    assert load(cells, missing=[cell]).X.shape == (7, 5)


def test_dates_in_two_orders_are_not_mixed(refusal):
    cells = ["25/01/2024", "26/01/2024", "01/27/2024"]
    assert "'01/27/2024' is not a date with the day first" in about_when(load(cells))[0]
    message = refusal(frame(cells), target="plan", date_order="month-first")
    assert "'25/01/2024' is not a date with the month first, as --date-order says" in message


def test_a_part_does_not_take_a_columns_name_or_a_missing_marker():
    data = load_dataset(frame(DAYS).assign(**{"when (year)": range(6)}), target="plan", missing="2")
    assert len({feature.name for feature in data.features}) == 6
    assert data.X[0, -1] == 2


@pytest.mark.parametrize(
    "cells",
    [
        ["0:07:00", "13:30:00", None],
        ["00:07", "13:30", ""],
        ["12:07 AM", "1:30 p.m.", "NA"],
        ["7 min", "13.5 hours", None],
        ["7m", "13h 30m", None],
        ["PT7M", "PT13H30M", None],
        [time(0, 7), time(13, 30), None],
        [timedelta(minutes=7), timedelta(hours=13.5), None],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_times_and_durations_are_seconds(assert_cells, cells):
    data = load(cells)
    assert_cells(data.X, [[420], [48600], [np.nan]])
    assert_array_equal(read_features(frame(cells), data.features, data.conventions), data.X)


def test_long_negative_and_short_durations(assert_cells):
    cells = ["1 day, 2:00:00", "-1 days +23:00:00", "-0:30:00", "100:00:00", "2 weeks", "1d 2h"]
    assert_cells(load(cells).X, [[93600], [-3600], [-1800], [360000], [1209600], [93600]])
    data = load(["1:02:03", "59:30", "4:05"])
    assert_cells(data.X, [[3723], [3570], [245]])
    assert "'4:05' was read as hours and minutes" in about_when(load(["1:02:03", "4:05"]))[0]
    assert_cells(read_features({"when": "4:05"}, data.features, data.conventions), [[245]])
    with pytest.raises(InputError, match="'245' is not a time or a duration"):
        read_features({"when": 245}, data.features, data.conventions)


def test_a_parquet_duration_is_a_quantity(inputs):
    data = load_dataset(path := inputs / "duration.parquet", target="plan")
    assert data.features[1] == ("call_length", None)
    assert_array_equal(data.X[:, 1], pd.read_parquet(path).call_length.dt.total_seconds())
    assert not data.warnings


def new(cell, data, **options):
    return read_features({"when": cell}, data.features, data.conventions, **options)


@pytest.mark.parametrize(
    "cell", ["9999-12-31", "0001-01-01", "9999-12-31T23:59:59.9999999Z", "1/1/0001 12:00:00 AM"]
)
def test_a_placeholder_date_is_missing(assert_cells, cell):
    data = load([*DAYS.strftime("%Y-%m-%d"), cell])
    assert_cells(data.X, expected([*DAYS, pd.NaT]))
    [note] = about_when(data)
    assert f"1 of 7 rows hold a placeholder for a date: '{cell}'" in note
    with pytest.warns(ReadingWarning, match="placeholder"):
        assert np.isnan(new(cell, data)).all()


@pytest.mark.parametrize("cell", ["2999-12-31", "1900-01-01", "0202-05-01"])
def test_a_date_far_from_the_others_is_named(cell):
    cells = [*DAYS.strftime("%Y-%m-%d"), cell]
    [warning] = about_when(load(cells))
    assert f"'{cell}' lies far outside the usual years" in warning
    assert not about_when(load(cells, missing=[cell]))


def test_dates_before_1970_are_not_negative():
    data = load(["1931-05-04", "1969-12-31", "2001-02-03"])
    assert data.X.min() >= 0
    assert (np.diff(data.X[:, 0]) > 0).all()
    assert not about_when(data)
    assert_array_equal(new("1969-12-31", data), data.X[1:2])
    assert_array_equal(read_features(data.X, data.features), data.X)


@pytest.mark.parametrize(
    ("cells", "years", "orders"),
    [
        (["01.01.19", "01.12.23"], [2019, 2023], "day first or month first or year first"),
        (["15/03/24", "15/04/22", "15/05/19"], [2024, 2022, 2019], "day first or year first"),
        (["01/03/24", "01/05/23"], [2024, 2023], "month first or day first or year first"),
    ],
)
def test_a_short_year_is_guessed_to_come_last(cells, years, orders):
    data = load(cells)
    assert data.X[:, 1].tolist() == years
    assert f"may be {orders}." in about_when(data)[0]


def test_a_short_year_in_the_future_is_named():
    [warning] = about_when(load(["25/03/55", "13/07/62", "01/12/85"]))
    assert "'25/03/55' was read as a date in 2055" in warning
    assert not about_when(load(["25/03/2055", "13/07/2062", "01/12/1985"]))


def test_an_order_is_doubted_for_another_separator():
    data = load(["3/25/24", "4/5/24"])
    with pytest.warns(ReadingWarning, match="'04.05.2024' was read with the month first.*'/'"):
        assert_array_equal(new("04.05.2024", data), data.X[1:])
    assert new("04.05.2024", data, date_order="day-first")[0, 2] == 5
    assert "'04.05.2024' was read with" in about_when(load(["3/25/24", "04.05.2024"]))[0]


def test_minutes_that_may_have_been_read_as_hours_are_named():
    with pytest.warns(ReadingWarning, match="'7:02' was read as hours and minutes"):
        new("7:02", load(["0:07:02", "0:08:15"]))
    data = load(["25:30", "31:10", "48:02"])
    assert "'25:30' was read as hours and minutes" in about_when(data)[0]
    with pytest.warns(ReadingWarning, match="'1:02:03' has seconds"):
        new("1:02:03", data)
    assert not about_when(load(["09:30", "23:10"], test=frame(["14:30:00"])))


def test_iso_durations_of_any_size(assert_cells):
    cells = ["PT100M", "PT151M", "P1W400DT1.5H", "-P1DT100H1M", "PT3600.5S"]
    assert_cells(load(cells).X, [[6000], [9060], [407 * 86400 + 5400], [-446460], [3600.5]])


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M (CEST)", "%Y-%m-%dT%H:%M+01:00[Europe/Paris]"),
        *("%Y-%m-%d %H:%M (UTC+1)", "%a %b %d %Y %H:%M:%S GMT+0200 (Mitteleuropäische Zeit)"),
    ],
)
def test_a_zone_may_stand_in_brackets(assert_cells, form):
    assert_cells(load(MOMENTS.strftime(form)).X, expected(MOMENTS, hours=True))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M (cancelled)", "%Y-%m-%d %H:%M [LOST]", "dom., %d de agosto de %Y"),
        *("%Y年%m月%d日 上午%I:%M:00", "%d/%m/%Y %I:%M:00 p. m.", "%d.%m.%Y, %H:%M Uhr"),
    ],
)
def test_what_looks_like_dates_but_is_not_read_as_dates_is_named(form):
    cells = MOMENTS.strftime(form)
    data = load(cells)
    assert data.features[0].categories
    assert f"'{cells[0]}' look like dates" in about_when(data)[0]
    assert not about_when(load(cells, categorical="when"))
