"""Excel workbooks. A sheet's titles and header are found as in a CSV, and its row is the line."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import IO, Any
from warnings import catch_warnings, filterwarnings

import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from chainforest.data import limits
from chainforest.data.formats.binary_file import open_binary, require_unpacked_size
from chainforest.data.formats.layout import (
    SAMPLE_ROWS,
    Layout,
    Record,
    decimal_marks,
    layout_of_records,
    options_for_lone_header,
)
from chainforest.data.formats.typed_table import TableBuilder
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import listed, loosely, quoted, tidy, without_zero_fraction
from chainforest.data.table import Request, Table, blank_rows_warning, unnamed_column_error
from chainforest.errors import InputError, suggestion

# openpyxl's streaming reader reports neither merged cells nor formulas that have no result.
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^<>]*+)>\s*+<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+"
    rb"(?:<(?:\w+:)?v\s*+/>|<(?:\w+:)?v>([^<]*+)</(?:\w+:)?v>)?\s*+</(?:\w+:)?c>"
)
# openpyxl leaves these in. It does undo the escape of a typed _x1200_, which must then stay.
_ESCAPED_CONTROL = re.compile(r"_x00[01][0-9A-Fa-f]_")
_RELATIONS = "_rels/.rels"
_BLOCK_BYTES = 4 << 20
_OVERLAP_BYTES = 64 << 10  # more than the longest formula

# The cells of each row that holds anything, by the row's number.
Rows = dict[int, list[Any]]


def read_xlsx(path: Path, options: ReadOptions, request: Request) -> Table:
    with open_binary(path, "workbook") as stream, catch_warnings():
        # openpyxl warns of styles and extensions that it skips, which hold no data.
        filterwarnings("ignore", module="openpyxl")
        require_unpacked_size(path, stream, limits.MAX_WORKBOOK_BYTES)
        _refuse_strict(path, stream)
        workbook = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        sheet, warnings = _choose_sheet(path, workbook.worksheets, options.sheet)
        warnings += _check_formulas(path, sheet)
        merged = {range_boundaries(area.decode()) for area in _in_sheet_xml(sheet, _MERGED)}
        rows = dict(_filled_rows(path, sheet))
    layout = _layout(path, rows, options, request.features)
    rows = {line: cells for line, cells in rows.items() if line >= layout.data_line}
    if request.keeps_blank_rows:
        lines = range(layout.data_line, max(rows) + 1)
        if len(lines) * len(layout.names) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{path}, line {max(rows)}: with its empty rows, the sheet is past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Remove them."
            )
        if blank := [line for line in lines if line not in rows]:
            warnings.append(blank_rows_warning(path, blank[0], len(blank)))
            rows = {line: rows.get(line, []) for line in lines}
    _fit_to_header(path, rows, layout.names)
    _fill_merged(rows, merged, len(layout.names))
    # Only numbers that were typed as text show a decimal mark.
    marks = decimal_marks([_typed_text(cells) for cells in islice(rows.values(), SAMPLE_ROWS)])
    decimal = next(iter(marks)) if len(marks) == 1 else None
    columns = list(zip(*rows.values(), strict=True))
    table = replace(layout.table, decimal=decimal, doubts_points="," in marks)
    table.warnings[:0] = warnings
    table.rows, table.line_of = len(rows), list(rows).__getitem__
    builder = TableBuilder(table, request)
    for index in layout.named:
        builder.keep(layout.names[index], columns[index])
        cells, mark = _column(columns[index], options.decimal, decimal)
        if mark:
            table.marks[len(builder.names)] = mark
        builder.add_arrow(layout.names[index], cells)
    return builder.finish()


def _refuse_strict(path: Path, stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        relations = archive.read(_RELATIONS) if _RELATIONS in archive.namelist() else b""
    if b"purl.oclc.org/ooxml" in relations:
        raise InputError(
            f"{path} is a Strict Open XML workbook, which is not read. Save it as an Excel "
            "Workbook (.xlsx), or as CSV."
        )


def _choose_sheet(path: Path, sheets: list[Any], wanted: str | None) -> tuple[Any, list[str]]:
    """The sheet that is asked for; else the visible one whose first rows hold the most."""
    if wanted is not None:
        for sheet in sheets:
            if loosely(sheet.title) == loosely(wanted):
                return sheet, []
        advice = suggestion(wanted, [sheet.title for sheet in sheets])
        raise InputError(f"{path} has no sheet {quoted(wanted)}, which --sheet names. {advice}")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    sizes = {
        sheet: sum(
            len(cells) - cells.count(None)
            for _, cells in islice(_filled_rows(path, sheet), SAMPLE_ROWS)
        )
        for sheet in visible
    }
    chosen = max(sizes, key=sizes.__getitem__)
    if others := [sheet.title for sheet, size in sizes.items() if size and sheet is not chosen]:
        return chosen, [
            f"In {path.name}, the sheet {quoted(chosen.title)} was read, and not "
            f"{listed(others)}. If that is wrong, use --sheet."
        ]
    return chosen, []


def _filled_rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    # Some writers declare too small a size, and openpyxl would stop there without a word.
    sheet.reset_dimensions()
    filled = width = 0
    for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_unescaped(cell) if isinstance(cell, str) else cell for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        filled, width = filled + bool(cells), max(width, len(cells))
        if line > limits.MAX_SHEET_ROWS or filled * width > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{path}, line {line}: the sheet is past the limit of {limits.MAX_SHEET_ROWS:,} "
                f"rows and {limits.MAX_SHEET_CELLS:,} cells. Save it as CSV or Parquet."
            )
        if cells:
            yield line, cells


def _unescaped(text: str) -> str | None:
    text = _ESCAPED_CONTROL.sub(lambda found: unescape(found[0]), text)
    return text if tidy(text) else None


def _in_sheet_xml(sheet: Any, pattern: re.Pattern[bytes]) -> Iterator[Any]:
    """The pattern's matches. One near the end of a block comes twice."""
    text = b""
    with sheet._get_source() as source:
        while block := source.read(_BLOCK_BYTES):
            text = text[-_OVERLAP_BYTES:] + block
            yield from pattern.findall(text)


def _check_formulas(path: Path, sheet: Any) -> list[str]:
    """Programs that cannot calculate store no result, or 0, and either would pass for data."""
    remedy = "Open the workbook in a spreadsheet program and save it."
    is_zero = set()
    for attributes, result in _in_sheet_xml(sheet, _FORMULA):
        is_zero.add(result == b"0")
        if not result and not re.search(rb"""t=["']str""", attributes):
            cell = re.search(rb"""\br=["'](\w+)""", attributes)
            place = f", cell {cell[1].decode()}" if cell else ""
            raise InputError(f"{path}{place}: the formula was never calculated. {remedy}")
    if is_zero == {True}:
        return [f"In {path.name}, every formula gives 0, as if it was never calculated. {remedy}"]
    return []


def _layout(path: Path, rows: Rows, options: ReadOptions, features: Sequence[str]) -> Layout:
    first_line = options.header_row or (options.header_row == 0 and options.data_row) or 1
    lines = [line for line in rows if line >= first_line]
    above_data = sum(line < (options.data_row or 0) for line in lines)
    lines = lines[: above_data + SAMPLE_ROWS]
    width = max((len(rows[line]) for line in lines), default=0)
    records = [
        Record(line, line, [*map(tidy, map(_text, rows[line])), *[""] * (width - len(rows[line]))])
        for line in lines
    ]
    options = options_for_lone_header(records, options, features) or options
    return layout_of_records(path, records, first_line, "\t", options)


def _fit_to_header(path: Path, rows: Rows, names: list[str]) -> None:
    unnamed = [index for index, name in enumerate(names) if not name]
    for line, cells in rows.items():
        cells += [None] * (len(names) - len(cells))
        for column in (*unnamed, *range(len(names), len(cells))):
            if cells[column] is not None:
                raise unnamed_column_error(path, line, column)


def _fill_merged(rows: Rows, areas: set[Any], width: int) -> None:
    """A merged area shows its value in every cell, but stores it in the first only."""
    last_line = max(rows)
    for left, top, right, bottom in sorted(areas):
        if top in rows and left <= width:
            values = [rows[top][left - 1]] * (min(right, width) - left + 1)
            for line in range(top, min(bottom, last_line) + 1):
                if line in rows:
                    rows[line][left - 1 : left - 1 + len(values)] = values


def _column(
    cells: tuple[Any, ...], given: str | None, likely: str | None
) -> tuple[pa.ChunkedArray, str | None]:
    """The cells, and the mark with which true fractions among them were written as text."""
    if all(cell is None or _is_exact_number(cell) for cell in cells):
        return pa.chunked_array([cells], pa.float64()), None
    # True numbers among text take the mark that the text is read with, so 1.234 stays below 2.
    marks = decimal_marks([[cell] for cell in {*_typed_text(cells)} if cell[-1:].isdigit()])
    mark = given or (marks.pop() if len(marks) == 1 else likely) or "."
    texts = [_text(c).replace(".", mark) if type(c) is float else _text(c) for c in cells]
    has_fractions = any(type(cell) is float and not cell.is_integer() for cell in cells)
    return pa.chunked_array([texts], pa.string()), mark if has_fractions else None


def _is_exact_number(cell: Any) -> bool:
    return type(cell) is float or (type(cell) is int and abs(cell) <= 2**53)


def _typed_text(cells: Any) -> list[str]:
    return [tidy(cell) if isinstance(cell, str) else "" for cell in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    if isinstance(cell, float):
        return without_zero_fraction(repr(cell))
    return "" if cell is None else str(cell)
