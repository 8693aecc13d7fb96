"""Reading one column as dates, times of day or durations, and deciding whether it is any."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from chainforest.data.columns.parsing.markers import missing_keys
from chainforest.data.columns.parsing.times.dates import (
    Dates,
    ambiguity,
    deciding_separators,
    likely_orders,
    parse_dates,
    resembles_a_date,
    warn_of_separators,
    without_placeholders,
)
from chainforest.data.columns.parsing.times.durations import (
    form_of,
    parse_durations,
    warn_of_minutes,
)
from chainforest.data.columns.parsing.times.month_names import names_a_month
from chainforest.data.columns.parsing.times.zones import in_training_zone, training_zone
from chainforest.data.columns.parsing.values import MixedColumnError, Values, present_values
from chainforest.data.conventions import Conventions
from chainforest.data.options import DATE_ORDERS, ReadOptions
from chainforest.data.spelling import MISSING_NUMBER, quoted, read_number, tidy
from chainforest.data.table import Table, is_string

_MISSING = MISSING_NUMBER | {"nat", "0000-00-00", "0000-00-00 00:00:00"}
_SAMPLE = 32
_LONGEST = 100
# Spares codes and phrases the cost of parsing.
_HINT = re.compile(r"\d[-/.:年년T] ?\d|\d ?(?:[dhmsw]|[ap]\.?m)", re.IGNORECASE)
_YEAR = re.compile(r"(?<!\d)(?:\d\d){1,2}(?!\d)")


class Times(NamedTuple):
    """A column in seconds: since 1970 for dates, else a length of time."""

    seconds: np.ndarray
    are_dates: bool
    order: str | None = None
    # None if the dates name no zone.
    in_utc: bool | None = None
    separators: str | None = None
    form: str | None = None
    zone: str | None = None


def read_times(table: Table, column: int, options: ReadOptions, *, required: bool) -> Times | None:
    """A training column as times, or None if it holds none and they are not `required`."""
    sample = _first_texts(table, column, options)
    if required or column in table.date_orders or _may_be_times(sample):
        values = _values(table, column, options)
        if times := _training_times(values, options, required=required):
            return times
    if 2 * len(alike := list(filter(resembles_a_date, sample))) > len(sample):
        table.warnings.append(
            f"In {table.title(column)}, cells such as {quoted(alike[0])} look like dates, but were "
            "not read as dates. If they are, write them as 2024-03-25 14:30. If not, name the "
            "column in --categorical or --text."
        )
    return None


def _training_times(values: Values, options: ReadOptions, *, required: bool) -> Times | None:
    is_declared = values.column in values.table.date_orders
    dates = parse_dates(values.texts, are_expected=required or is_declared)
    half = values.counts[values.is_present].sum() / 2
    if (required or is_declared or dates.are_sure) and values.counts[dates.fits].sum() > half:
        return _training_dates(values, dates, options, required=required)
    seconds, order, are_sure = parse_durations(values.texts, None)
    wrong = values.is_present & np.isnan(seconds)
    if (required or are_sure) and values.counts[wrong].sum() < half:
        _require_durations(values, seconds, required=required)
        if order is None:
            warn_of_minutes(values, None)
        form = None if order else form_of(values.texts)
        return Times(seconds[values.index], are_dates=False, order=order, form=form)
    return _training_dates(values, dates, options, required=True) if required else None


def _first_texts(table: Table, column: int, options: ReadOptions) -> list[str]:
    """The first different values of a column of strings."""
    if table.matrix is not None or not is_string((cells := table.cells(column)).type):
        return []
    missing = _MISSING | missing_keys(options)
    for part in (cells.slice(0, _SAMPLE), cells):
        distinct = pc.unique(part)[:_SAMPLE].to_pylist()
        texts = (tidy(text[:_LONGEST]) for text in distinct if text)
        sample = [text for text in texts if text.casefold() not in missing]
        if len(sample) > 1:
            break
    return sample


def _may_be_times(sample: list[str]) -> bool:
    if 3 * len(hinted := list(filter(_has_hint, sample))) < max(len(sample), 1):
        return False
    fits = parse_dates(hinted, are_expected=False).fits
    return 3 * (fits | ~np.isnan(parse_durations(hinted, None).seconds)).sum() >= len(sample)


def _has_hint(text: str) -> bool:
    if read_number(text) is not None:
        return False
    return bool(_HINT.search(text) or (_YEAR.search(text) and names_a_month(text)))


def _values(table: Table, column: int, options: ReadOptions) -> Values:
    values = present_values(table, column, options, _MISSING)
    return replace(values, texts=[text[:_LONGEST] for text in values.texts])


def _training_dates(values: Values, dates: Dates, options: ReadOptions, *, required: bool) -> Times:
    declared = values.table.date_orders.get(values.column)
    given = declared or options.date_order
    orders = [given] if given else likely_orders(values, dates)
    seconds = dates.by_order[order := orders[0]]
    origin = "as declared" if declared else "as --date-order says" if given else "as others are"
    is_contradicted = bool(options.date_order) and dates.fits[values.is_present].all()
    _require_dates(values, dates, order, origin, required=required or is_contradicted)
    if len(orders) > 1:
        values.warn(ambiguity(values, dates, orders, "It was read in the first of these ways.")[1])
    separators = None if given else deciding_separators(values, dates)
    warn_of_separators(values, dates, order, separators)
    seconds = without_placeholders(values, seconds)
    # 01/01/2024 alone shows no order, though it rules out that the year comes first.
    is_shown = given or len(orders) > 1 or _shows_order(dates)
    zones = dates.zone[~np.isnan(dates.zone + seconds)]
    in_utc = not zones.any() if len(zones) else None
    zone = training_zone(values, seconds, dates.zone)
    shown = order if is_shown else None
    return Times(seconds[values.index], True, shown, in_utc, separators, zone=zone)


def _shows_order(dates: Dates) -> bool:
    first, second = dates.by_order["dmy"], dates.by_order["mdy"]
    return not np.array_equal(first, second, equal_nan=True) or np.isnan(first[dates.fits]).any()


def _require_dates(
    values: Values, dates: Dates, order: str, origin: str, *, required: bool
) -> None:
    if not (wrong := values.is_present & np.isnan(dates.by_order[order])).any():
        return
    text = values.first(wrong)
    problem = f"{quoted(text)} is not a date. Correct the cell, or list the value in --missing"
    if dates.fits[values.texts.index(text)]:
        problem = (
            f"{quoted(text)} is not a date with the {DATE_ORDERS[order].replace('-', ' ')}, "
            f"{origin}. Write all the dates in one order, and name it with --date-order "
            "day-first, month-first or year-first"
        )
    _refuse(values, wrong, problem, required=required)


def _require_durations(values: Values, seconds: np.ndarray, *, required: bool) -> None:
    if (wrong := values.is_present & np.isnan(seconds)).any():
        problem = (
            f"{quoted(values.first(wrong))} is not a time or a duration, such as 0:07:30 or 450 s. "
            "Correct the cell, or list the value in --missing"
        )
        _refuse(values, wrong, problem, required=required)


def _refuse(values: Values, wrong: np.ndarray, problem: str, *, required: bool) -> None:
    if required:
        raise values.error(wrong, f"{problem}.")
    values.table.warnings.append(
        f"{values.error(wrong, problem)}. Until then, the column is read as categories."
    )
    raise MixedColumnError


def match_times(
    table: Table, column: int, options: ReadOptions, key: str, trained: Conventions
) -> np.ndarray:
    """A column of new rows in seconds, read in the training column's order."""
    values = _values(table, column, options)
    order = trained.date_orders.get(key)
    if key in trained.durations:
        seconds = parse_durations(values.texts, order or "h:m").seconds
        _require_durations(values, seconds, required=True)
        if form := trained.duration_forms.get(key):
            warn_of_minutes(values, form)
        return seconds[values.index]
    dates = parse_dates(values.texts, are_expected=True)
    origin = "as in training"
    if declared := table.date_orders.get(column):
        order, origin = declared, "as declared"
    elif options.date_order and options.date_order != trained.options.get("date_order"):
        order, origin = options.date_order, "as --date-order says"
    elif order:
        if not options.date_order:
            warn_of_separators(values, dates, order, trained.date_separators.get(key))
    else:
        orders = likely_orders(values, dates)
        order, origin = orders[0], "as others are"
        if len(orders) > 1:
            remark = "The training dates did not show it."
            raise values.error(*ambiguity(values, dates, orders, remark))
        warn_of_separators(values, dates, order, deciding_separators(values, dates))
        table.date_orders[column] = order
    _require_dates(values, dates, order, origin, required=True)
    seconds = without_placeholders(values, dates.by_order[order])
    clock = trained.zones.get(key), trained.in_utc.get(key)
    return in_training_zone(values, seconds, dates.zone, *clock)[values.index]
