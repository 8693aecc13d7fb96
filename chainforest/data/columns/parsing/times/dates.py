"""Reading one column as dates, and a date's calendar parts."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from chainforest.data.columns.parsing.times.date_spellings import are_surely_days, cut, read_days
from chainforest.data.columns.parsing.values import Values
from chainforest.data.conventions import CALENDAR_PARTS
from chainforest.data.options import DATE_ORDERS
from chainforest.data.spelling import quoted

_DAY = 86400
_SERIAL_OF_1970 = 25569
_USUAL_YEARS = (1500, 2200)
# What databases and programs write for 'no date' and 'no end'.
_PLACEHOLDER_YEARS = (1, 9999)
_NUMBER = re.compile(r"\d+|(\d{5}|\d{9,})\.\d+", re.ASCII)


class Dates(NamedTuple):
    """What each of a column's distinct texts is worth, in seconds since 1970 on its local clock."""

    by_order: dict[str, np.ndarray]
    zone: np.ndarray
    are_sure: bool

    @property
    def fits(self) -> np.ndarray:
        return ~np.isnan(np.stack(list(self.by_order.values()))).all(axis=0)


def parse_dates(texts: list[str], *, are_expected: bool) -> Dates:
    """Only where dates `are_expected` may a number be one: 20240131, 45322 or a Unix time."""
    pieces = cut(texts)
    by_order = {order: days + pieces.seconds for order, days in read_days(pieces.day).items()}
    is_number = np.array([bool(_NUMBER.fullmatch(text)) for text in texts], dtype=bool)
    counted = [_counted_time(text) for text in compress(texts, is_number)]
    for seconds in by_order.values():
        found = np.where(np.isnan(written := seconds[is_number]), counted, written)
        seconds[is_number] = found if are_expected else np.nan
    dates = Dates(by_order, pieces.zone, are_sure=False)
    years = years_of(np.fmax.reduce(list(by_order.values())))
    if not (is_real := dates.fits & ~are_placeholders(years)).any():
        return dates
    bare = pieces.day[is_real & ~pieces.has_clock]
    is_usual = bool(are_usual(np.median(years[is_real])))
    return dates._replace(are_sure=is_usual and (not len(bare) or are_surely_days(bare)))


def years_of(seconds: np.ndarray) -> np.ndarray:
    return calendar_parts(seconds, ["year"])[:, 0]


def are_placeholders(years: np.ndarray) -> np.ndarray:
    return (years <= _PLACEHOLDER_YEARS[0]) | (years >= _PLACEHOLDER_YEARS[1])


def are_usual(years: np.ndarray) -> np.ndarray:
    return (years >= _USUAL_YEARS[0]) & (years < _USUAL_YEARS[1])


def early_origin(seconds: np.ndarray) -> float:
    """The day before the first date if that is before 1970, so that none is negative; else 0."""
    first = float(np.fmin.reduce(seconds))
    return first - _DAY if first < 0 else 0


def _counted_time(digits: str) -> float:
    """The length tells a spreadsheet's days from Unix seconds, milli-, micro- and nanoseconds."""
    if (length := len(digits.partition(".")[0])) == 5:
        return round((float(digits) - _SERIAL_OF_1970) * _DAY)
    thousands, rest = divmod(length - 9, 3)
    return float(digits) / 1000**thousands if 0 <= thousands <= 3 and rest < 2 else np.nan


def likely_orders(values: Values, dates: Dates) -> list[str]:
    """The orders that fit the most rows and give different dates, the likeliest first."""
    if not dates.fits.any():
        return ["dmy"]
    fitting = {o: values.counts[~np.isnan(seconds)].sum() for o, seconds in dates.by_order.items()}
    orders = [order for order, count in fitting.items() if count == max(fitting.values())]
    if "/" in values.first(dates.fits):
        orders.sort(key=lambda order: order != "mdy")
    first = dates.by_order[orders[0]]
    others = [o for o in orders[1:] if not np.array_equal(first, dates.by_order[o], equal_nan=True)]
    return [orders[0], *others]


def ambiguity(
    values: Values, dates: Dates, orders: Sequence[str], remark: str
) -> tuple[np.ndarray, str]:
    """The texts on which the orders differ, and a message about the first."""
    first, *others = (dates.by_order[order] for order in orders)
    differ = (first != np.array(others)).any(axis=0) & ~np.isnan(first)
    words = " or ".join(DATE_ORDERS[order].replace("-", " ") for order in orders)
    flags = " or ".join(f"--date-order {DATE_ORDERS[order]}" for order in orders)
    return differ, (
        f"the order of day and month is ambiguous: {quoted(values.first(differ))} may be {words}. "
        f"{remark} Name the order with {flags}."
    )


def parts_of(seconds: np.ndarray) -> list[str]:
    has_clock = (seconds % _DAY > 0).any()
    return [part for part in CALENDAR_PARTS if has_clock or part != "hour"]


def calendar_parts(seconds: np.ndarray, parts: Sequence[str]) -> np.ndarray:
    """(rows, parts) of float32, with NaN for a missing date."""
    dates = pd.DatetimeIndex(np.floor(seconds).astype("datetime64[s]"))
    values = (dates.year, dates.month, dates.day, dates.weekday, np.floor(seconds % _DAY) / 3600)
    by_name = dict(zip(CALENDAR_PARTS, values, strict=True))
    return np.column_stack([by_name[part] for part in parts]).astype(np.float32)
