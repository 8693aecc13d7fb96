"""`--time`, and `--ordered` on rows that run backwards."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest import InputError
from chainforest.data import load_dataset, make_splits
from chainforest.data.diagnostics.doubts import order_doubts
from chainforest.data.splitter import Splitter

NEWEST_FIRST = Path(__file__).parents[2] / "fixtures" / "inputs" / "newest-first.csv"
ROWS = pd.read_csv(NEWEST_FIRST)
DAYS = pd.to_datetime(ROWS["signup"])


@pytest.mark.parametrize(
    ("rows", "drop"),
    [
        (NEWEST_FIRST, ()),
        (NEWEST_FIRST, "signup"),
        (ROWS.assign(signup=DAYS + pd.to_timedelta(np.arange(150) % 5, "D")), ()),
    ],
)
def test_ordered_refuses_rows_that_run_backwards(rows, drop):
    data = load_dataset(rows, target="y", drop=drop)
    with pytest.raises(
        InputError, match=r"by column 'signup' they are the latest. Use --time signup"
    ):
        make_splits(data, holdout=0.3, ordered=True)
    assert len(make_splits(data, holdout=0.3)) == 1


@pytest.mark.parametrize("drop", [(), "signup"])
def test_shuffled_dates_are_a_doubt_of_ordered_splits(drop):
    rows = ROWS.sample(frac=1, random_state=0)
    (doubt,) = order_doubts(load_dataset(rows, target="y", drop=drop))
    assert "by column 'signup'" in doubt
    assert "--time signup" in doubt
    assert not order_doubts(load_dataset(rows, target="y", drop=drop, time="signup"))
    for in_order in (ROWS[::-1], ROWS.assign(signup="2024-01-01")):
        assert not order_doubts(load_dataset(in_order, target="y", drop=drop))


@pytest.mark.parametrize("ordered", [True, False])
def test_a_run_doubts_shuffled_dates_only_if_it_is_ordered(plain_executor, tmp_path, ordered):
    ROWS.sample(frac=1, random_state=0).to_csv(path := tmp_path / "rows.csv", index=False)
    flags = {"holdout": 0.3, "ordered": ordered, "trials": 0, "out": tmp_path / "run"}
    run = chainforest.run(path, target="y", methods=["majority"], **flags)
    (doubts,) = pd.read_parquet(Path(run.path, "datasets.parquet"))["doubts"]
    assert ("--time signup" in str(doubts)) == ordered


def test_a_falling_date_beside_a_rising_one_is_no_fault():
    data = load_dataset(ROWS.assign(ordered_on=DAYS[::-1].to_numpy()), target="y")
    assert make_splits(data, holdout=0.3, ordered=True)[0].test.min() == 105


@pytest.mark.parametrize(
    "written",
    [
        DAYS,
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%Y%m%d").astype(int),
        DAYS.dt.day_of_year,
        1.7e15 + DAYS.dt.day_of_year,
    ],
)
@pytest.mark.parametrize("drop", [(), "signup"])
def test_time_orders_every_split_and_inner_fold(written, drop):
    order = np.random.default_rng(0).permutation(len(ROWS))
    rows, days = ROWS.assign(signup=written).iloc[order], DAYS.to_numpy()[order]
    data = load_dataset(rows, target="y", time="signup", drop=drop)
    (holdout,) = make_splits(data, holdout=0.3)
    assert holdout.name == "time"
    assert abs(len(holdout.test) - 45) <= 2
    for split in [holdout, *make_splits(data, folds=3)]:
        assert days[split.train].max() < days[split.test].min()
        inner, known = Splitter.of(data).within(split.train), days[split.train]
        for fit, held in [*inner.inner_folds(3, 0), inner.validation(0.25, 0)]:
            assert known[fit].max() < known[held].min()


def test_a_test_file_of_earlier_rows_keeps_its_split_with_a_doubt():
    data = load_dataset(ROWS[:100], test=ROWS[100:], target="y", time="signup")
    assert len(make_splits(data)[0].test) == 50
    assert "Of the test rows, 50 are earlier" in data.warnings[-1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (DAYS.mask(ROWS.index == 7), "row 8, column 'signup': --time needs a value in every row"),
        (["north", "south"] * 75, "column 'signup': 'north' is not a date"),
        (["2024-01-01"] * 150, "at least 2 different times"),
    ],
)
def test_a_column_that_orders_nothing_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        make_splits(
            load_dataset(ROWS.assign(signup=values), target="y", time="signup"), holdout=0.3
        )


@pytest.mark.parametrize(
    "periods", [["2024Q1", "2023Q4", "2024Q2"], ["2024-W9", "2023-W52", "2024-W10"]]
)
def test_quarters_and_weeks_order_the_rows(periods):
    frame = pd.DataFrame({"t": periods * 4, "x": np.arange(12) / 7})
    assert load_dataset(frame, np.arange(12) % 2, time="t").times.tolist() == [1, 0, 2] * 4


def test_digits_with_the_year_last_are_not_ordered_as_numbers():
    days = pd.date_range("2023-11-01", periods=30, freq="5D")
    frame = pd.DataFrame({"t": days.strftime("%d%m%Y").astype(int), "x": np.arange(30) / 7})
    with pytest.raises(InputError, match="dates with the year last"):
        load_dataset(frame, np.arange(30) % 2, time="t")


def test_the_time_is_not_the_target():
    frame = pd.DataFrame({"x": np.arange(30) / 7, "year": 2020 + np.arange(30) // 10})
    with pytest.raises(InputError, match="'year', which is also what is predicted"):
        load_dataset(frame, time="year")
