"""CSV, TSV and their relatives.

Arrow reads a regular file. Whatever it refuses, or might misread, goes to the standard library's
parser, which is slower but knows its line and takes spaces before a quote.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from chainforest.data import limits
from chainforest.data.formats.cells import COMMON_MISSING, plain_numbers
from chainforest.data.formats.layout import Layout, find_layout, split_lines
from chainforest.data.formats.text_file import TextFile
from chainforest.data.formats.typed_table import TableBuilder
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import tidy
from chainforest.data.table import (
    Request,
    Table,
    blank_rows_warning,
    line_error,
    unnamed_column_error,
)

_BLOCK_BYTES = 1 << 20
_SEGMENT_BYTES = 32 << 20
_BATCH_CELLS = 1 << 20
_BLANK = r"^[\s\pZ\x00\x1a\x{200b}\x{feff}]*$"

Columns = list[pa.ChunkedArray]


def read_delimited(file: TextFile, options: ReadOptions, request: Request) -> Table:
    layout = find_layout(file, options, request.features)
    table, named = layout.table, layout.named
    table.warnings[:0] = file.warnings
    keeps_blank = request.keeps_blank_rows

    def line_of(row: int) -> int:
        return next(islice(_rows(file, layout, keeps_blank), row, None))[0]

    table.line_of = line_of
    columns = None
    # Arrow skips empty lines, and in a table of one column those are the blank rows.
    if layout.delimiter != " " and not (keeps_blank and len(layout.names) == 1):
        if not file.is_all_in_head:
            texts = request.text_columns(table) if request.text_columns else ()
            columns = _read_with_types(file, layout, options, {named[column] for column in texts})
        columns = columns or _read_as_text(file, layout, keeps_blank)
    columns = columns or _read_line_by_line(file, layout, keeps_blank)
    table.rows = len(columns[0])
    if keeps_blank and len(blank := np.flatnonzero(_blank_rows(columns))):
        table.warnings.append(blank_rows_warning(file.path, line_of(int(blank[0])), len(blank)))
    builder = TableBuilder(replace(table), request)
    for index in named:
        builder.add_arrow(layout.names[index], columns[index])
    return builder.finish()


def _read_with_types(
    file: TextFile, layout: Layout, options: ReadOptions, texts: set[int]
) -> Columns | None:
    """Parse numbers straight from the file, so that a large one is never in memory as text."""
    mark = options.decimal or layout.table.decimal or (None if layout.table.doubts_points else ".")
    if mark is None or mark == layout.delimiter or not layout.sample:
        return None
    samples = list(zip(*layout.sample, strict=True))
    types = [
        pa.string() if index in texts else _number_type(cells, mark)
        for index, cells in enumerate(samples)
    ]
    columns = _read_with_arrow(file, layout, types, mark)
    if columns is None or _blank_rows(columns).any():
        return None
    for cells, column in zip(samples, columns, strict=True):
        # Large numbers may be IDs, classes or times, which must not be rounded into one another.
        is_whole = not any(mark in cell for cell in cells)
        if column.type == pa.float32() or (column.type == pa.float64() and is_whole):
            bounds = [abs(bound or 0) for bound in pc.min_max(column).as_py().values()]
            if max(bounds) >= (2**24 if column.type == pa.float32() else 2**53):
                return None
    return columns


def _number_type(cells: tuple[str, ...], mark: str) -> pa.DataType:
    if any(re.match(r"0\d", cell) or (mark == "," and "." in cell) for cell in cells):
        return pa.string()
    # Codes of one width, such as postcodes, may show their leading zeros further down.
    widths = {len(cell) if cell.isdigit() else 0 for cell in cells if cell not in COMMON_MISSING}
    if len(widths) == 1 and min(widths) > 3:
        return pa.string()
    numbers = plain_numbers(pa.array([cell.replace(mark, ".") for cell in cells]))
    if numbers is None or numbers.null_count == len(cells):
        return pa.string()
    present = numbers.drop_null().to_numpy()
    if not np.abs(present).max() < 1e15:
        return pa.string()
    return pa.float32() if _fits_float32(present) else pa.float64()


def _fits_float32(numbers: np.ndarray) -> bool:
    """Whether these finite numbers have digits to spare, and may be narrowed when read."""
    if not len(distinct := np.unique(numbers[numbers != 0])):
        return True
    # The middle half, because one 0 or -999 gives any column a wide range.
    low, high = distinct[[len(distinct) // 4, 3 * len(distinct) // 4]]
    is_crowded = (high > low or high % 1) and high - low < max(abs(low), abs(high)) / 1000
    return not is_crowded and 1e-30 < np.abs(distinct).max() < 1e5


def _read_as_text(file: TextFile, layout: Layout, keeps_blank: bool) -> Columns | None:
    columns = _read_with_arrow(file, layout, [pa.string()] * len(layout.names), ".")
    if columns is not None and (blank := _blank_rows(columns)).any():
        if keeps_blank:
            blank = np.logical_and.accumulate(blank[::-1])[::-1]
        return [column.filter(~blank) for column in columns]
    return columns


def _read_with_arrow(
    file: TextFile, layout: Layout, types: list[pa.DataType], mark: str
) -> Columns | None:
    names = [str(index) for index in range(len(types))]
    reading = arrow_csv.ReadOptions(
        column_names=names,
        skip_rows=layout.data_line - 1,
        block_size=max(_BLOCK_BYTES, 2048 * len(names)),
    )
    parsing = arrow_csv.ParseOptions(delimiter=layout.delimiter)
    converting = arrow_csv.ConvertOptions(
        column_types=dict(zip(names, types, strict=True)),
        null_values=COMMON_MISSING,
        decimal_point=mark,
    )
    pieces, has_quotes, last = [], False, b""
    try:
        # Given the whole file, Arrow reads ahead of its parsers until all of it is in memory.
        for segment in file.utf8_segments(_SEGMENT_BYTES):
            parsing.newlines_in_values = has_quotes = has_quotes or b'"' in segment
            last = last if segment.isspace() else segment[-_BLOCK_BYTES:]
            pieces.append(arrow_csv.read_csv(pa.py_buffer(segment), reading, parsing, converting))
            reading.skip_rows = 0
    except MemoryError:
        raise
    except pa.ArrowException:
        return None
    columns = pa.concat_tables(pieces).columns
    # The parser's spent buffers would otherwise stay in memory beside the matrix.
    pa.default_memory_pool().release_unused()
    for name, column in zip(layout.names, columns, strict=True):
        if not name and _blank_rows([column]).sum() < len(column):
            return None
    return None if has_quotes and _has_doubtful_quotes(last, columns) else columns


def _has_doubtful_quotes(tail: bytes, columns: Columns) -> bool:
    """Arrow lets an unclosed quote swallow rows, and keeps the quotes that follow a space."""
    if tail.rstrip().rpartition(b"\n")[2].count(b'"') % 2:
        return True
    texts = (column for column in columns if pa.types.is_string(column.type))
    return any(pc.any(pc.match_substring_regex(text, r'^ +"|[\r\n]')).as_py() for text in texts)


def _blank_rows(columns: Columns) -> np.ndarray:
    blank = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        if pa.types.is_string(column.type):
            blank &= pc.match_substring_regex(column, _BLANK).to_numpy()
        else:
            blank &= column.is_null().to_numpy()
        if not blank.any():
            break
    return blank


def _read_line_by_line(file: TextFile, layout: Layout, keeps_blank: bool) -> Columns:
    rows = (fields for _, fields in _rows(file, layout, keeps_blank))
    chunks: list[list[pa.Array]] = [[] for _ in layout.names]
    while batch := list(islice(rows, max(_BATCH_CELLS // len(chunks), 100))):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _rows(file: TextFile, layout: Layout, keeps_blank: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts. Blank rows at the end are never kept."""
    width = len(layout.names)
    needed = layout.named[-1] + 1
    unnamed = [index for index, name in enumerate(layout.names[:needed]) if not name]
    consumed: list[str] = []
    blank_lines: list[int] = []

    def lines() -> Iterator[str]:
        for text in islice(file.lines(), layout.data_line - 1, None):
            consumed.append(text.strip() + "\n" if layout.delimiter == " " else text)
            yield consumed[-1]

    line = layout.data_line
    try:
        for fields in split_lines(lines(), layout.delimiter):
            if len(consumed) > 1 or consumed[0].count('"') % 2:
                # Only the strict parser notices a quote that is never closed.
                list(split_lines(consumed, layout.delimiter, strict=True))
            if any(map(tidy, fields)):
                if len(fields) < needed or any(map(tidy, fields[needed:])):
                    raise line_error(file.path, line, _width_problem(len(fields), needed))
                if filled := [index for index in unnamed if tidy(fields[index])]:
                    raise unnamed_column_error(file.path, line, filled[0])
                yield from ((blank_line, [""] * width) for blank_line in blank_lines)
                blank_lines.clear()
                yield line, fields[:needed] + [""] * (width - needed)
            elif keeps_blank and (len(fields) > 1 or width == 1):
                blank_lines.append(line)
            line += len(consumed)
            consumed.clear()
    except csv.Error as error:
        problem = (
            f"a quoted cell starts here and runs past the limit of {limits.MAX_LINE_BYTES:,} "
            "characters. Shorten it, or close its quote."
            if "field limit" in str(error)
            else "a quote opens here and is not closed at the end of a value. Close or remove it, "
            "or copy the file again if it is cut short."
        )
        raise line_error(file.path, line, problem) from None


def _width_problem(found: int, expected: int) -> str:
    if found < expected:
        remedy = "Complete or remove the row, or copy the file again if it is cut short."
    else:
        remedy = "Name every column, and put quotes around a value that holds the delimiter."
    return (
        f"the row has {found} field{'s' * (found != 1)}, but the table has {expected} columns. "
        f"{remedy} If the table was misjudged, use --delimiter or --header-row."
    )
