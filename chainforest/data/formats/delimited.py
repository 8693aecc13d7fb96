"""CSV, TSV and their relatives.

Arrow reads a regular file. Whatever it refuses, or might misread, goes to the standard library's
parser, which is slower but knows its line and takes spaces before a quote.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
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
from chainforest.data.id_names import NEARLY_ALL, is_named_as_id
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import tidy
from chainforest.data.table import (
    Blocks,
    Request,
    Table,
    blank_rows_warning,
    in_blocks,
    line_error,
    unnamed_column_error,
)

_BLOCK_BYTES = 1 << 20
_SEGMENT_BYTES = 32 << 20
_STREAMED_BYTES = 2 << 20
_BATCH_CELLS = 1 << 18
_BLANK = r"^[\s\pZ\x00\x1a\x{200b}\x{feff}]*$"

Columns = list[pa.ChunkedArray]


class _DoubtfulError(Exception):
    """Arrow may have misread the file."""


def read_delimited(file: TextFile, options: ReadOptions, request: Request) -> Table:
    layout, columns = _layout(file, options, request), None
    keeps_blank = request.keeps_blank_rows
    if _suits_arrow(layout, keeps_blank):
        if not (file.is_all_in_head or request.keeps_given):
            texts = request.text_columns(layout.table) if request.text_columns else ()
            columns = _read_with_types(file, layout, options, {layout.named[c] for c in texts})
        columns = columns or _read_as_text(file, layout, keeps_blank)
    columns = columns or pa.concat_tables(_line_by_line(file, layout, keeps_blank)).columns
    return next(_tables(file, layout, request, [(None, columns)]))


def delimited_blocks(file: TextFile, options: ReadOptions, request: Request, size: int) -> Blocks:
    """Rows to predict, `size` at a time. A first pass shows which parser the whole file needs."""
    layout, rows = _layout(file, options, request), None

    def by_arrow() -> Iterator[pa.Table]:
        types = [pa.string()] * len(layout.names)
        return _without_blank_end(_segments(file, layout, types, ".", _STREAMED_BYTES))

    if _suits_arrow(layout, keeps_blank=True):
        with suppress(pa.ArrowInvalid, _DoubtfulError):
            rows = sum(map(len, by_arrow()))

    def read() -> Iterator[Table]:
        pieces = by_arrow() if rows else _line_by_line(file, layout, keeps_blank=True)
        return _tables(file, layout, request, ((p, b.columns) for p, b in in_blocks(pieces, size)))

    return Blocks(read, rows)


def _layout(file: TextFile, options: ReadOptions, request: Request) -> Layout:
    layout = find_layout(file, options, request.features)
    layout.table.warnings[:0] = file.warnings
    return layout


def _suits_arrow(layout: Layout, keeps_blank: bool) -> bool:
    """Arrow skips empty lines, and in a table of one column those are the blank rows."""
    return layout.delimiter != " " and not (keeps_blank and len(layout.names) == 1)


def _tables(
    file: TextFile, layout: Layout, request: Request, blocks: Iterable[tuple[range | None, Columns]]
) -> Iterator[Table]:
    blank_line = 0  # only the first is named, since finding a line reads the file up to it
    for places, columns in blocks:
        table = replace(deepcopy(layout.table), rows=len(columns[0]), places=places)
        table.line_of = line_of = partial(_line_of, file, layout, request.keeps_blank_rows)
        if request.keeps_blank_rows and len(blank := np.flatnonzero(_blank_rows(columns))):
            blank_line = blank_line or line_of(int(blank[0]) + (places.start if places else 0))
            table.warnings.append(blank_rows_warning(file.path, blank_line, len(blank)))
        builder = TableBuilder(table, request)
        for index in layout.named:
            builder.add_arrow(layout.names[index], columns[index])
        yield builder.finish()


def _line_of(file: TextFile, layout: Layout, keeps_blank: bool, row: int) -> int:
    return next(islice(_rows(file, layout, keeps_blank), row, None))[0]


def _read_with_types(
    file: TextFile, layout: Layout, options: ReadOptions, texts: set[int]
) -> Columns | None:
    """Parse numbers straight from the file, so that a large one is never in memory as text."""
    mark = options.decimal or layout.table.decimal or (None if layout.table.doubts_points else ".")
    if mark is None or mark == layout.delimiter or not layout.sample:
        return None
    samples = list(zip(*layout.sample, strict=True))
    texts = texts | _likely_ids(layout.names, samples)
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


def _likely_ids(names: Sequence[str], samples: list[tuple[str, ...]]) -> set[int]:
    """An ID may show leading zeros further down. Text is slow to read, so few columns are taken."""
    distinct = [
        index
        for index, cells in enumerate(samples)
        if len(set(filter(str.isdigit, cells))) >= NEARLY_ALL * len(cells)
    ]
    return {*distinct[:1], *(index for index in distinct if is_named_as_id(names[index]))}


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


def _without_blank_end(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for piece in pieces:
        filled = np.flatnonzero(~_blank_rows(piece.columns))
        if end := int(filled[-1]) + 1 if len(filled) else 0:
            yield from (*held, piece[:end])
            held.clear()
        held.append(piece[end:])


def _read_with_arrow(
    file: TextFile, layout: Layout, types: list[pa.DataType], mark: str
) -> Columns | None:
    try:
        columns = pa.concat_tables(_segments(file, layout, types, mark, _SEGMENT_BYTES)).columns
    except MemoryError:
        raise
    except (pa.ArrowException, _DoubtfulError):
        return None
    # The parser's spent buffers would otherwise stay in memory beside the matrix.
    pa.default_memory_pool().release_unused()
    return columns


def _segments(
    file: TextFile, layout: Layout, types: list[pa.DataType], mark: str, size: int
) -> Iterator[pa.Table]:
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
    # Given the whole file, Arrow reads ahead of its parsers until all of it is in memory.
    for segment in file.utf8_segments(size):
        parsing.newlines_in_values = has_quotes = b'"' in segment
        piece = arrow_csv.read_csv(pa.py_buffer(segment), reading, parsing, converting)
        reading.skip_rows = 0
        unnamed = [c for name, c in zip(layout.names, piece.columns, strict=True) if not name]
        if unnamed and not _blank_rows(unnamed).all():
            raise _DoubtfulError
        # A segment that was cut within quotes ends in a cell with a line break.
        if has_quotes and _has_doubtful_quotes(segment[-_BLOCK_BYTES:], piece.columns):
            raise _DoubtfulError
        yield piece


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


def _line_by_line(file: TextFile, layout: Layout, keeps_blank: bool) -> Iterator[pa.Table]:
    rows = (fields for _, fields in _rows(file, layout, keeps_blank))
    while batch := list(islice(rows, max(_BATCH_CELLS // len(layout.names), 100))):
        columns = [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]
        yield pa.table(columns, layout.names)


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
