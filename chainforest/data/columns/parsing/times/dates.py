"""Reading one column as dates, the doubts about that reading, and a date's calendar parts."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from chainforest.data.columns.parsing.times.date_spellings import are_surely_days, cut, read_days
from chainforest.data.columns.parsing.times.month_names import names_a_month
from chainforest.data.columns.parsing.values import Values
from chainforest.data.conventions import CALENDAR_PARTS
from chainforest.data.options import DATE_ORDERS
from chainforest.data.spelling import listed, quoted

_DAY = 86400
_SERIAL_OF_1970 = 25569
_USUAL_YEARS = (1500, 2200)
# What databases and programs write for 'no date' and 'no end'.
_PLACEHOLDER_YEARS = (1, 9999)
_NUMBER = re.compile(r"\d+|(\d{5}|\d{9,})\.\d+", re.ASCII)
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_DAY_IN_NUMBERS = re.compile(
    rf"{_YEAR} ?[-/.年년] ?\d\d? ?[-/.月월] ?\d\d?(?!\d)|(?<!\d)(?:\d\d?[-/.] ?){{2}}{_YEAR}"
)
_LONGEST_DATE = 60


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
    years = _years_of(np.fmax.reduce(list(by_order.values())))
    if not (is_real := dates.fits & ~_are_placeholders(years)).any():
        return dates
    bare = pieces.day[is_real & ~pieces.has_clock]
    is_usual = bool(_are_usual(np.median(years[is_real])))
    return dates._replace(are_sure=is_usual and (not len(bare) or are_surely_days(bare)))


def _years_of(seconds: np.ndarray) -> np.ndarray:
    return calendar_parts(seconds, ["year"])[:, 0]


def _are_placeholders(years: np.ndarray) -> np.ndarray:
    return (years <= _PLACEHOLDER_YEARS[0]) | (years >= _PLACEHOLDER_YEARS[1])


def _are_usual(years: np.ndarray) -> np.ndarray:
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


def resembles_a_date(text: str) -> bool:
    if len(text) > _LONGEST_DATE or not re.search(_YEAR, text):
        return False
    has_day = re.search(r"(?<!\d)\d\d?(?!\d)", text)
    return bool(_DAY_IN_NUMBERS.search(text) or (has_day and names_a_month(text)))


def without_placeholders(values: Values, seconds: np.ndarray) -> np.ndarray:
    """Each text's seconds, with NaN for the years 1 and 9999. Other odd years give a warning."""
    years = _years_of(seconds)
    if (is_placeholder := _are_placeholders(years)).any():
        values.tally(
            lambda count, rows, names: (
                f"{count:,} of {rows:,} rows hold a placeholder for a date: {names}. It is read "
                "as a missing value."
            ),
            is_placeholder,
        )
    if (is_real := ~np.isnan(years) & ~is_placeholder).any():
        _warn_of_years(values, np.where(is_real, years, np.nan))
    return np.where(is_placeholder, np.nan, seconds)


def _warn_of_years(values: Values, years: np.ndarray) -> None:
    is_late = years >= (2030 if (years < 2000).any() else 2040)
    is_late[is_late] = [not re.search(r"\d{4}", t) for t in compress(values.texts, is_late)]
    if is_late.any():
        text = values.first(is_late)
        values.warn(
            f"{quoted(text)} was read as a date in {years[values.texts.index(text)]:.0f}, since a "
            "year of two digits lies between 1969 and 2068. If it is a century earlier, write the "
            "years with four digits."
        )
    distance = np.abs(years - np.nanmedian(years))
    is_far = (distance > max(40, 20 * np.nanmedian(distance))) | ~_are_usual(years)
    if (is_far := is_far & ~is_late & ~np.isnan(years)).any():
        values.warn(
            f"{quoted(values.first(is_far))} lies far outside the usual years, which can spoil the "
            "column for methods that scale it. If it stands for no date, list it in --missing."
        )


def deciding_separators(values: Values, dates: Dates) -> str | None:
    """Of the dates that fit only day first or month first; without any, of those that fit both."""
    fits_one = np.isnan(dates.by_order["dmy"]) != np.isnan(dates.by_order["mdy"])
    deciding = compress(values.texts, fits_one if fits_one.any() else _fits_both(dates))
    return "".join(sorted(set(map(_separator, deciding)))) or None


def warn_of_separators(values: Values, dates: Dates, order: str, deciding: str | None) -> None:
    """3/25/24 says little about 04.05.2024, which another program or person wrote."""
    if not deciding:
        return
    is_other = _fits_both(dates)
    is_other[is_other] = [_separator(t) not in deciding for t in compress(values.texts, is_other)]
    if is_other.any():
        values.warn(
            f"{quoted(values.first(is_other))} was read with the "
            f"{DATE_ORDERS[order].replace('-', ' ')}, but that order comes from dates written with "
            f"{listed(list(deciding))}. Write it as year-month-day, or name its --date-order."
        )


def _fits_both(dates: Dates) -> np.ndarray:
    return np.abs(dates.by_order["dmy"] - dates.by_order["mdy"]) > 0


def _separator(text: str) -> str:
    return found[0] if (found := re.search(r"[-/.]", text)) else " "


def parts_of(seconds: np.ndarray) -> list[str]:
    has_clock = (seconds % _DAY > 0).any()
    return [part for part in CALENDAR_PARTS if has_clock or part != "hour"]


def calendar_parts(seconds: np.ndarray, parts: Sequence[str]) -> np.ndarray:
    """(rows, parts) of float32, with NaN for a missing date."""
    dates = pd.DatetimeIndex(np.floor(seconds).astype("datetime64[s]"))
    hours = np.floor(seconds % _DAY) / 3600
    values = (dates.year, dates.month, dates.day, dates.day_of_week, hours)
    by_name = dict(zip(CALENDAR_PARTS, values, strict=True))
    return np.column_stack([by_name[part] for part in parts]).astype(np.float32)
