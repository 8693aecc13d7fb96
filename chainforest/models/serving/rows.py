"""From a request's body to rows that hold the model's columns and nothing else."""

import json
import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from chainforest.data.formats.cells import coordinates, printed_lists, without_missing
from chainforest.data.formats.typed_table import parents_of
from chainforest.data.spelling import quoted, tidy
from chainforest.data.table import name_key
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor
from chainforest.models.serving.columns import Column, columns_of

Row = dict[str, Any]

_ABSENT, _TWICE = object(), object()
_MOST_DIGITS = 300  # a 64-bit float holds these


class RowError(InputError):
    """Rows count from 1, as in all messages."""

    def __init__(self, row: int, column: str | None, problem: str) -> None:
        place = f"Row {row}" if column is None else f"Row {row}, column {quoted(column)}"
        super().__init__(f"{place}: {problem}")
        self.row, self.column = row, column


def parse(body: bytes | bytearray) -> list[Any]:
    """No value is refused here, since it may belong to a key that is ignored."""
    try:
        rows = json.loads(body, parse_int=_integer, object_pairs_hook=_object)
    except RecursionError:
        raise InputError("The body is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(rows, list):
        raise InputError("The body must be a JSON list of rows. Put a single row in [ ] too.")
    return rows


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= _MOST_DIGITS else math.inf


def _object(pairs: list[tuple[str, Any]]) -> Row:
    if len(fields := dict(pairs)) < len(pairs):
        fields = {}
        for key, value in pairs:
            fields[key] = _TWICE if key in fields else value
    return fields


class RowChecker:
    """Finds columns as `predict` does. Unlike it, it takes no absent key for a missing value."""

    def __init__(self, model: Predictor) -> None:
        self.are_lists = not any(model.reader.names)
        self.columns = [c for c in columns_of(model) if self.are_lists or not c.is_ignored]
        self._twins = set(model.conventions.twins)

    @property
    def example(self) -> Any:
        row = {column.name: column.example for column in self.columns}
        return list(row.values()) if self.are_lists else row

    def check(self, given: Any, number: int, keep: Sequence[str] = ()) -> tuple[Row, Row]:
        """The model's columns, and the kept ones."""
        if self.are_lists:
            if not (isinstance(given, list) and len(given) == len(self.columns)):
                problem = f"give a list of {len(self.columns):,} values, as columns have no names."
                raise RowError(number, None, problem)
            given = {column.name: value for column, value in zip(self.columns, given, strict=True)}
        elif not isinstance(given, dict):
            raise RowError(number, None, "give an object, with a key for each column.")
        spread: Row = {}
        row, kept = {}, {}
        for column in self.columns:
            row[column.name] = value = self._find(given, column.name, spread)
            if fault := _key_problem(value) or _cell_problem(value, column):
                raise RowError(number, column.name, fault)
        for name in keep:
            kept[name] = value = self._find(given, name, spread)
            if fault := _key_problem(value) or _kept_problem(value):
                raise RowError(number, name, fault)
        return row, kept

    def _find(self, given: Row, name: str, spread: Row) -> Any:
        """The column 'a.b' may be given within 'a'. `spread` remembers such parents' parts."""
        if name in given:
            return given[name]
        for parent in reversed(parents_of(name)):
            if parent not in spread:
                spread[parent] = _parts(self._find(given, parent, spread))
            if (parts := spread[parent]) is None:
                return None
            if (part := name[len(parent) + 1 :]) in parts:
                return parts[part]
        key_of = tidy if name in self._twins else name_key
        wanted = key_of(name)
        found = [value for key, value in given.items() if key_of(key) == wanted]
        return _TWICE if len(found) > 1 else next(iter(found), _ABSENT)


def _parts(value: Any) -> Row | None:
    """Of an object, a vector or a pair of coordinates. None if they are all missing."""
    if isinstance(value, str) and value.isascii():
        if (text := without_missing(pa.array([value]))).null_count:
            return None
        lists = printed_lists(text) or coordinates(text, are_expected=True)
        value = lists and [None if item != item else item for item in lists[0].as_py()]
        value = value or {}
    if isinstance(value, list):
        return {str(place): item for place, item in enumerate(value)}
    return value if value is None or isinstance(value, dict) else {}


def _key_problem(value: Any) -> str | None:
    if value is _ABSENT:
        return "the row has no such key. For a missing value, give null."
    return "the row has this key twice. Remove one." if value is _TWICE else None


def _cell_problem(value: Any, column: Column) -> str | None:
    for item in value if column.kind == "tags" and isinstance(value, list) else [value]:
        if isinstance(item, list | dict):
            return "a list or an object stands where a single value should."
        if isinstance(item, float) and not math.isfinite(item):
            return "the number is NaN, infinite or too large. For a missing value, give null."
    return None


def _kept_problem(value: Any) -> str | None:
    try:
        json.dumps([[value]], allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        return "the value cannot be sent back as JSON. Give it as text."
    return None
