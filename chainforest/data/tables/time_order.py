"""The order of the rows in time: by the column of --time, and whether the file follows it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.columns.parsing.matrix import Columns
from chainforest.data.columns.parsing.quantities import read_quantities
from chainforest.data.columns.parsing.times.reading import read_times
from chainforest.data.columns.parsing.values import MixedColumnError
from chainforest.data.dataset import Dataset
from chainforest.data.options import DATE_ORDERS, ReadOptions
from chainforest.data.spelling import name_words
from chainforest.data.table import Table, is_string
from chainforest.errors import InputError

_TIME_NAME = re.compile(r"(^| )(timestamp|time stamp|datetime|date)( |$)|^(time|year)$|ed at$")
_PERIOD = r"^ *(?P<year>\d{4})[-/ ]?[QWqw](?P<number>\d\d?) *$"
_SAMPLE = 2000
_IN_ORDER = 0.8  # the correlation of ranks and places


def is_named_as_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name_words(name)))


def time_ranks(tables: Sequence[Table], name: str, options: ReadOptions) -> np.ndarray:
    """Each row's rank by a column of dates, times or numbers. Equal values share a rank."""
    parts = []
    for table in tables:
        (column,) = table.find([name], "--time")
        values, order = _moments(table, column, options)
        if np.isnan(values).any():
            problem = "--time needs a value in every row. Fill it in, or remove the row."
            raise table.error(np.isnan(values).argmax(), column, problem)
        if order in DATE_ORDERS:  # a test file may be too short to show it
            options = replace(options, date_order=order)
        parts.append(values)
    return np.unique(np.concatenate(parts), return_inverse=True)[1]


def _moments(table: Table, column: int, options: ReadOptions) -> tuple[np.ndarray, str | None]:
    """The column as numbers that grow with time, and the order in which its dates are written."""
    # On a copy, so that a column which is no feature leaves no unit or mark behind.
    table = replace(table, marks=dict(table.marks), units={})
    if (periods := _periods(table, column)) is not None:
        return periods, None
    try:
        times = read_times(table, column, options, required=False)
        numbers = None if times else read_quantities(table, column, options, None, required=False)
    except MixedColumnError:
        times = numbers = None
    if numbers is not None:
        values = Columns(table, [column], options, {column: numbers}).exact(0)
        if _end_in_years(values):
            problem = "these look like dates with the year last. Write them as 2024-03-25."
            raise table.error(0, column, problem)
        return values, None
    times = times or read_times(table, column, options, required=True)
    assert times, "they were required"
    return times.seconds, times.order


def _periods(table: Table, column: int) -> np.ndarray | None:
    """Quarters or weeks, such as 2024Q3 or 2024-W35, which are no dates."""
    if not is_string((cells := table.cells(column)).type):
        return None
    if (found := pc.extract_regex(cells, _PERIOD)).null_count:
        return None
    year, number = (part.cast("float64").to_numpy() for part in found.flatten())
    return 100 * year + number


def _end_in_years(values: np.ndarray) -> bool:
    """Such as 25032024, whose order as numbers is not their order in time."""
    pairs, years = np.array([values // 10**6, values // 10**4 % 100]), values % 10**4
    are_days = (pairs.min(axis=0) >= 1) & (pairs.min(axis=0) <= 12) & (pairs.max(axis=0) <= 31)
    return bool((are_days & (years >= 1900) & (years <= 2100)).all() and np.ptp(pairs[0]))


def unordered_times(
    dataset: Dataset, table: Table, dropped: Sequence[int], options: ReadOptions
) -> tuple[str | None, str | None]:
    """If no column of times rises down the training file: one that falls, and a shuffled one."""
    times = {n: v for n, v in _times_in(dataset, table, dropped, options) if _varies(v)}
    trends = {name: trend(values) for name, values in times.items()}
    if max(trends.values(), default=0) >= _IN_ORDER:
        return None, None
    falling = (name for name, found in trends.items() if found <= -_IN_ORDER)
    # A 'time' may be a duration, and a 'year' that of a car's making.
    dates = dataset.conventions.dates
    shuffled = (name for name in times if name in dates or name_words(name) not in ("time", "year"))
    return next(falling, None), next(shuffled, None)


def _varies(values: np.ndarray) -> bool:
    values = values[~np.isnan(values)]
    return len(values) >= 5 and bool(np.ptp(values))


def trend(values: np.ndarray) -> float:
    """How nearly the values are sorted: 1 if they only rise, and -1 if they only fall."""
    values = values[:: len(values) // _SAMPLE + 1]
    values = values[~np.isnan(values)]
    if not _varies(values):
        return 0.0
    ranks = np.searchsorted(np.sort(values), values)
    places = np.arange(len(values)) - (len(values) - 1) / 2
    return float(ranks @ places / (np.sort(ranks) @ places))


def _times_in(
    dataset: Dataset, table: Table, dropped: Sequence[int], options: ReadOptions
) -> Iterator[tuple[str, np.ndarray]]:
    for place, (name, categories) in enumerate(dataset.conventions.without_parts(dataset.features)):
        is_time = name in dataset.conventions.dates or is_named_as_time(name)
        if name and categories is None and is_time:
            (values,) = dense_columns(dataset.X, np.array([place]))
            yield name, values[: table.rows]
    quiet = replace(table, warnings=[], marks=dict(table.marks), units={})
    for column in dropped:
        name = table.names[column]
        try:
            times = read_times(quiet, column, options, required=False)
            if (times and times.are_dates) or is_named_as_time(name):
                yield name, _moments(quiet, column, options)[0]
        except (InputError, MixedColumnError):  # which may be why it was dropped
            continue
