"""Which rows can be read together, so that each is read as it would be alone.

A table is read column by column: one cell's '1,5' makes another's '1.234' a thousand, and
'25/03/2024' may settle the order of '04/05/2024'. Rows of one spelling tell each other nothing new.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from chainforest.data import Conventions
from chainforest.data.formats.layout import decimal_marks
from chainforest.data.spelling import tidy
from chainforest.models.serving.columns import Column
from chainforest.models.serving.rows import Row

_PLAIN_NUMBER = re.compile(r"(-?\d+(\.\d+)?)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[.,．，]\d{3}(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d")
_EXACT_IN_FLOATS = 2**53


def alike_rows(
    rows: Sequence[Row], columns: Sequence[Column], trained: Conventions
) -> list[list[int]]:
    """The rows' places, in groups."""
    if len(rows) == 1:
        return [[0]]
    numbers = [column.name for column in columns if column.kind == "number"]
    has_commas = "," in (trained.mark, *trained.marks.values())
    are_plain = [not has_commas and _are_plain([row[name] for name in numbers]) for row in rows]
    marks = (
        None if is_plain else _marks([row[name] for name in numbers])
        for row, is_plain in zip(rows, are_plain, strict=True)
    )
    spellings: list[Any] = [marks]
    for column in columns:
        cells = zip((row[column.name] for row in rows), are_plain, strict=True)
        found = [_spelling(cell, column, is_plain, trained) for cell, is_plain in cells]
        # A gap is read alike beside anything, so it need not make a group.
        first = next(filter(None, found), None)
        spellings.append([spelling or first for spelling in found])
    groups = defaultdict(list)
    for place, spelling in enumerate(zip(*spellings, strict=True)):
        groups[spelling].append(place)
    return list(groups.values())


def _are_plain(cells: list[Any]) -> bool:
    return all(_PLAIN_NUMBER.fullmatch(cell) for cell in cells if isinstance(cell, str))


def _marks(cells: list[Any]) -> frozenset[str] | None:
    """The decimal marks that a row's numbers show, if one of them could have either."""
    if not any(_MAYBE_THOUSANDS.search(cell) for cell in cells if isinstance(cell, str)):
        return None
    shown = [c for c in cells if isinstance(c, str) or (isinstance(c, float) and c % 1)]
    return frozenset(decimal_marks([[tidy(str(cell)[:100]) for cell in shown]]))


def _spelling(cell: Any, column: Column, is_plain: bool, trained: Conventions) -> Hashable:
    if cell is None:
        return None
    if not isinstance(cell, str):
        if type(cell) is int and abs(cell) >= _EXACT_IN_FLOATS:
            return (cell,)
        return "float" if column.kind == "number" and type(cell) is int else type(cell).__name__
    if column.kind in ("category", "text", "tags") or (column.kind == "number" and is_plain):
        return "str"
    is_unordered = column.kind == "date" and column.name not in trained.date_orders
    if is_unordered and not _YEAR_FIRST.match(cell):
        return (cell,)
    if column.kind == "number" and not _MAYBE_THOUSANDS.search(cell):
        return (re.sub(r"\d+", "9", cell),)
    return (re.sub(r"(?<=\d)\d|[1-9]", "9", cell),)  # 0.125 is no thousand
