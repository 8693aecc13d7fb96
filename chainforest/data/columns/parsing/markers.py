"""What --missing stands for in a table."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from chainforest.data.options import ReadOptions, as_list
from chainforest.data.spelling import MISSING_NUMBER, listed, loosely, read_number
from chainforest.data.table import Table, is_string

LIST_TRUE_MISSING = "list only the true spellings of a missing value, as in --missing '?'."


def with_split_markers(options: ReadOptions, table: Table) -> ReadOptions:
    """`missing` as a list. In a table with decimal commas, '-99,9' is one number."""
    if not isinstance(options.missing, str):
        return options
    markers, joined = [], []
    for piece in map(str.strip, re.split(r"(?<!\d),|,(?!\d)", options.missing)):
        if "," in piece and read_number(piece) and _has_decimal_comma(table, piece, options):
            joined.append(piece)
        else:
            markers += as_list(piece)
    if joined and not options.decimal:
        table.warnings.append(
            f"In --missing, the comma in {listed(joined)} was read as a decimal mark, as "
            "--decimal comma would confirm. To list two values, put a space after the comma."
        )
    return replace(options, missing=joined + markers)


def missing_keys(options: ReadOptions) -> set[str]:
    return set(map(loosely, options.missing or ()))


def replaces_usual_spellings(options: ReadOptions) -> bool:
    """Naming '?' says that 'NA' is real. Naming -999 or '<0.5' says nothing about either."""
    return bool(missing_keys(options) & MISSING_NUMBER)


def missing_numbers(options: ReadOptions, table: Table) -> list[float]:
    values = []
    for text in options.missing or ():
        if number := read_number(text):
            prefers_comma = "," in text and (options.decimal or table.decimal) == ","
            readings = (number[prefers_comma], number[not prefers_comma])
            values.append(next(value for value in readings if isinstance(value, float)))
    return values


def _has_decimal_comma(table: Table, marker: str, options: ReadOptions) -> bool:
    if (options.decimal or table.decimal) == ",":
        return True
    # The first rows, from which the table's mark comes, may hold only whole numbers.
    texts = (c for c in table.columns if is_string(c.type))
    return not options.decimal and any(
        pc.any(pc.equal(pc.utf8_trim_whitespace(cells), marker)).as_py() for cells in texts
    )
