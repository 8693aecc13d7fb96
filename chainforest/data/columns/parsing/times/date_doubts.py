"""Dates that parse, but may not mean what they were read as; and dates that do not parse."""

import re
from itertools import compress

import numpy as np

from chainforest.data.columns.parsing.times.dates import (
    Dates,
    are_placeholders,
    are_usual,
    years_of,
)
from chainforest.data.columns.parsing.times.month_names import names_a_month
from chainforest.data.columns.parsing.values import Values
from chainforest.data.options import DATE_ORDERS
from chainforest.data.spelling import listed, quoted

_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_DAY_IN_NUMBERS = re.compile(
    rf"{_YEAR} ?[-/.年년] ?\d\d? ?[-/.月월] ?\d\d?(?!\d)|(?<!\d)(?:\d\d?[-/.] ?){{2}}{_YEAR}"
)
_LONGEST_DATE = 60


def resembles_a_date(text: str) -> bool:
    if len(text) > _LONGEST_DATE or not re.search(_YEAR, text):
        return False
    has_day = re.search(r"(?<!\d)\d\d?(?!\d)", text)
    return bool(_DAY_IN_NUMBERS.search(text) or (has_day and names_a_month(text)))


def without_placeholders(values: Values, seconds: np.ndarray) -> np.ndarray:
    """Each text's seconds, with NaN for the years 1 and 9999. Other odd years give a warning."""
    years = years_of(seconds)
    if (is_placeholder := are_placeholders(years)).any():
        values.warn(
            f"{values.counts[is_placeholder].sum():,} of {len(values.index):,} rows hold a "
            f"placeholder for a date: {listed(list(compress(values.texts, is_placeholder)))}. "
            "It is read as a missing value."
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
    is_far = (distance > max(40, 20 * np.nanmedian(distance))) | ~are_usual(years)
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
