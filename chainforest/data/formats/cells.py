"""Arrow's and Python's types of value as numbers, truth values or text, with nothing rounded."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.spelling import without_zero_fraction

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)

# The spellings that Arrow is told of; it compares them exactly. Others take the slower path.
COMMON_MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A", "-"]

_NUMBERS = (int, float, np.integer, np.floating)
_TRUTHS = (bool, np.bool_)
_GAPS = (float, np.floating, np.datetime64, np.timedelta64, type(pd.NA), type(pd.NaT))
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_DEGREES = r"-?(0|[1-9]\d{0,2})(\.\d+)?"
_PAIR = rf"^ *\(?{_DEGREES}, *{_DEGREES}\)? *$"
# A number with a decimal comma never looks like this, and two codes or versions seldom do.
_PRECISE = r"\.\d{3,}, *-?\d+\.\d{3}"
_EXACT_DIGITS = 15  # in a 64-bit float
# Python holds these days in every zone, and both are read as placeholders for a date.
_FIRST, _LAST = (datetime(*day, tzinfo=UTC).timestamp() for day in [(1, 1, 2), (9999, 12, 31)])
_TICKS_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_REFUSALS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError, ValueError, OverflowError)


def plain_cells(cells: Any) -> Any:
    """A flat column of another type than string, made plain. None if it needs `cell_text`."""
    kind = cells.type
    if pa.types.is_float16(kind) or pa.types.is_null(kind):
        return cells.cast(pa.float64())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if pa.types.is_decimal(kind):
        return _decimals(cells)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return pa.array(map(cell_text, _within_calendar(cells).to_pylist()), pa.large_string())
    return None


def without_missing(texts: Any) -> Any:
    """With null for the common spellings of missing."""
    return pc.if_else(pc.is_in(texts, pa.array(COMMON_MISSING, texts.type)), None, texts)


def plain_numbers(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | None:
    """Text cells as float64 if each is a plain number or a common spelling of missing."""
    try:
        return without_missing(pc.ascii_trim_whitespace(cells)).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _decimals(cells: Any) -> Any:
    """By way of text, since Arrow's own cast makes 0.30000000000000004 of 0.3."""
    texts = cells.cast(pa.large_string())
    if cells.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.int64())
    digits = pc.utf8_length(pc.utf8_rtrim(texts, "0") if cells.type.scale > 0 else texts)
    return texts.cast(pa.float64()) if (pc.max(digits).as_py() or 0) <= _EXACT_DIGITS else None


def _within_calendar(cells: Any) -> Any:
    """DuckDB and PostgreSQL write infinity as the largest integer. It becomes the year 9999."""
    if is_date := pa.types.is_date(kind := cells.type):
        cells = cells.cast(pa.timestamp("ms"), safe=False)
    ticks = cells.cast(pa.int64())
    if cells.type.unit == "ns":
        # Infinity is the year 2262 here, which would pass for a date.
        is_endless = pc.greater(pc.abs(ticks), 2**63 - 3)
        ticks = pc.if_else(is_endless, ticks, pc.divide(ticks, 1000))
    unit = "us" if cells.type.unit == "ns" else cells.type.unit
    first, last = (int(end) * _TICKS_IN_A_SECOND[unit] for end in (_FIRST, _LAST))
    ticks = pc.min_element_wise(ticks, last, skip_nulls=False)
    ticks = pc.max_element_wise(ticks, first, skip_nulls=False)
    within = ticks.cast(pa.timestamp(unit, cells.type.tz))
    return within.cast(kind) if is_date else within


def printed_lists(texts: Any) -> Any:
    """Texts such as [0.5, 1.5] as lists of numbers, or None if one of them is anything else."""
    if not pc.any(pc.starts_with(texts, "[")).as_py():
        return None
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    if not pc.all(pc.match_substring_regex(texts, r"^\[[^\[]*\]$")).as_py():
        return None
    texts = pc.replace_substring_regex(texts, r"\b(None|null)\b", "nan")
    items = pc.split_pattern_regex(pc.utf8_trim(texts, "[] \r\n"), r"\s*,\s*|\s+")
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            return items.cast(pa.list_(kind))
    return None


def coordinates(texts: Any, *, are_expected: bool) -> Any:
    """Texts such as '52.520,13.405' as pairs of numbers, or None if one is anything else."""
    if not are_expected and not pc.any(pc.match_substring_regex(texts[:1000], _PRECISE)).as_py():
        return None
    texts = without_missing(texts)
    if not pc.all(pc.match_substring_regex(texts, _PAIR)).as_py():
        return None
    if not are_expected and pc.mean(pc.match_substring_regex(texts, _PRECISE)).as_py() <= 0.5:
        return None
    pairs = pc.split_pattern_regex(pc.utf8_trim(texts, "() "), ", *").cast(pa.list_(pa.float64()))
    # Either may come first, and a longitude may run from 0 to 360.
    latitude, longitude = sorted(pc.max(pc.abs(pc.list_element(pairs, i))).as_py() for i in (0, 1))
    return pairs if latitude <= 90 and longitude <= 360 else None


def without_gaps(values: Sequence[Any]) -> Sequence[Any]:
    """With None for each NaN, NA and NaT."""
    if not any(issubclass(kind, _GAPS) for kind in set(map(type, values))):
        return values
    return [None if isinstance(value, _GAPS) and pd.isna(value) else value for value in values]


def typed_cells(values: Sequence[Any], kinds: set[type]) -> pa.Array | None:
    """Python values of these `kinds` in one Arrow type, or None if no type holds them exactly."""
    if any(issubclass(kind, datetime) for kind in kinds):
        # Arrow would move them all to the first one's zone.
        is_uniform = len({str(getattr(v, "tzinfo", v)) for v in values if v is not None}) == 1
    else:
        families: Any = (_TRUTHS, _NUMBERS, Decimal)
        found = {next((f for f in families if issubclass(kind, f)), None) for kind in kinds}
        is_uniform = len(found) <= 1 and None not in found and np.timedelta64 not in kinds
    with suppress(*_REFUSALS):
        return pa.array(values) if is_uniform else None
    return None


def number_lists(values: Sequence[Any]) -> Any:
    """Lists of numbers or truth values as an Arrow column, or None if they hold anything else."""
    with suppress(*_REFUSALS):
        lists = [value if value is None else _with_floats(value) for value in values]
        if not pa.types.is_nested(kind := (cells := pa.array(lists)).type.value_type):
            return None if pa.types.is_string(kind) else cells
    return None


def _with_floats(items: Any) -> Any:
    if isinstance(items, np.ndarray) and items.dtype != object:
        return items
    return [float(item) if isinstance(item, Decimal) else item for item in items]


def is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating | Decimal) and "." in (cell_text(value) or "")


def cell_text(value: Any) -> str | None:
    """A list is written as Python prints a list of strings, which is how tags are read."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, COLLECTIONS) and np.iterable(value):
        items = [str(item) for item in without_gaps(list(value)) if item is not None]
        return str(sorted(items) if isinstance(value, set | frozenset) else items)
    if isinstance(value, bytes):
        return _text_or_hex(value)
    if isinstance(value, _GAPS) and pd.isna(value):
        return None
    if isinstance(value, timedelta | np.timedelta64):
        with suppress(ValueError, OverflowError):
            return str(pd.Timedelta(value))
    return without_zero_fraction(str(value)) if isinstance(value, float) else str(value)


def _text_or_hex(value: bytes) -> str:
    """Some writers store text as bytes. Other bytes are IDs, which must stay apart."""
    with suppress(UnicodeError):
        if not _CONTROL.search(text := value.decode()) and not text.isspace():
            return text
    return f"0x{value.hex()}"
