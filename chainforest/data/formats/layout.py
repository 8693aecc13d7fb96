"""Working out a text table's delimiter, header and decimal mark from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import Any, NamedTuple

from chainforest.data import limits
from chainforest.data.formats.text_file import TextFile
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING_NUMBER, loosely, quoted, read_number, tidy
from chainforest.data.table import Table, line_error

SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_SAMPLE_COLUMNS = 400
# For a table of one column: a character that no text holds.
_NO_DELIMITER = "\x1f"


class Record(NamedTuple):
    line: int
    end_line: int
    cells: list[str]


class Layout(NamedTuple):
    """`names` has one entry per field of a row; it is empty for a column that holds nothing."""

    delimiter: str
    names: list[str]
    data_line: int
    sample: list[list[str]]
    table: Table  # without its rows

    @property
    def named(self) -> list[int]:
        return [index for index, name in enumerate(self.names) if name]


def split_lines(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_layout(file: TextFile, options: ReadOptions, features: Sequence[str]) -> Layout:
    """`features` are the columns that the table is expected to have, if any are."""
    lines = _first_lines(file, options)
    # R writes a quoted row number in front of each value, and no header above those.
    is_from_r = len(lines) > 1 and re.match(r'"\d+"[ \t,;]', lines[1])
    top = [] if is_from_r else _records(lines, 1, _NO_DELIMITER, 1)
    if lone := options_for_lone_header(top, options, features):
        options = replace(lone, delimiter=options.delimiter or _NO_DELIMITER)
    first_line = options.header_row or 1
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE | re.ASCII)
    if declared and declared[1].isascii() and declared[1] not in '"\r':
        delimiter = options.delimiter or declared[1]
        first_line = options.header_row or 2
    else:
        delimiter = options.delimiter or _find_delimiter(lines, first_line)
    if options.header_row == 0:
        first_line = options.data_row or first_line
    records = _records(lines, first_line, delimiter)
    return layout_of_records(file.path, records, first_line, delimiter, options)


def options_for_lone_header(
    records: list[Record], options: ReadOptions, features: Sequence[str]
) -> ReadOptions | None:
    """If line 1 is the name of the only feature, options that read all below it as its values."""
    if len(features) != 1 or options.header_row not in (None, 1) or not records:
        return None
    line, _, cells = records[0]
    if line != 1 or [loosely(cell) for cell in cells if cell] != [loosely(features[0])]:
        return None
    return replace(options, header_row=1, data_row=options.data_row or 2)


def layout_of_records(
    path: Path, records: list[Record], first_line: int, delimiter: str, options: ReadOptions
) -> Layout:
    """`records` are the first rows from `first_line` on that hold anything."""
    if not records or (options.header_row and records[0].line != options.header_row):
        raise line_error(
            path, first_line, "there is no table here. Check the file and --header-row."
        )
    if max(len(record.cells) for record in records) > limits.MAX_DENSE_COLUMNS:
        raise line_error(
            path,
            records[0].line,
            f"the table is wider than the limit of {limits.MAX_DENSE_COLUMNS:,} columns. "
            "Save it as a sparse ARFF.",
        )
    warnings = []
    if options.header_row == 0:
        header, body, data_line = None, records, first_line
    else:
        index = 0 if options.header_row else _find_header(path, records, options)
        header = records[index]
        data_line = max(options.data_row or 0, header.end_line + 1)
        body = [record for record in records if record.line >= data_line]
        if index:
            warnings.append(
                f"In {path.name}, line {header.line} was taken as the header, and the text "
                "above it was skipped. If that is wrong, use --header-row."
            )
        if not options.header_row and (cell := _cell_like_its_column(header, body)):
            warnings.append(
                f"In {path.name}, line {header.line} was taken as the header, though "
                f"{quoted(cell)} is like the values below it. Use --header-row 0 if the file has "
                f"no header, or --header-row {header.line} if this line is the header."
            )
        if _has_row_names(header, body):
            header = header._replace(cells=["", *header.cells])
            warnings.append(
                f"In {path.name}, the header is one field short, so the first column was taken "
                "as row names and called 'column 1'. Leave it out of training with --drop; if "
                "another column lacks its name, add that to the header."
            )
        if body and not options.data_row:
            _refuse_second_header(path, header, body)
    if not body:
        raise line_error(path, data_line - 1, "no rows follow the header. Export the table again.")
    names = _column_names(header, body)
    sample = [record.cells for record in body if len(record.cells) == len(names)]
    marks = decimal_marks(sample)
    decimal = next(iter(marks)) if len(marks) == 1 else None
    shows_commas = decimal == "," if delimiter == "," else "," in marks
    table = Table(
        source=str(path),
        path=path,
        names=list(filter(None, names)),
        is_free_text=True,
        decimal=decimal,
        doubts_points=shows_commas or (delimiter == ";" and not marks),
        headerless_width=None if header else len(names),
        warnings=warnings,
    )
    return Layout(delimiter, names, data_line, sample, table)


def _first_lines(file: TextFile, options: ReadOptions) -> list[str]:
    wanted = max(options.header_row or 0, options.data_row or 0)
    lines = []
    filled = size = 0
    for line in file.lines():
        lines.append(line)
        if len(lines) > wanted and line.strip():
            filled += 1
            size += len(line)
        if filled >= SAMPLE_ROWS or (filled >= 20 and size > 1 << 20) or size > 1 << 26:
            break
    return lines


def _records(
    lines: list[str], first_line: int, delimiter: str, most: int = SAMPLE_ROWS
) -> list[Record]:
    """The first rows that hold anything."""
    chosen = lines[first_line - 1 :]
    reader = split_lines(
        (line.strip() for line in chosen) if delimiter == " " else chosen, delimiter
    )
    records: list[Record] = []
    line, cells_seen = first_line, 0
    with suppress(csv.Error):
        for fields in reader:
            cells = [tidy(field) for field in fields]
            if any(cells):
                records.append(Record(line, first_line + reader.line_num - 1, cells))
            line = first_line + reader.line_num
            cells_seen += len(cells)
            if len(records) >= most or (len(records) >= 20 and cells_seen > _SAMPLE_CELLS):
                break
    return records


def _find_delimiter(lines: list[str], first_line: int) -> str:
    """The one that gives rows of one width, and the most cells that are numbers."""
    scores = {}
    for delimiter in "\t;|,":
        if not any(delimiter in line for line in lines):
            continue
        records = _records(lines, first_line, delimiter, 40)
        widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
        if 3 * widths.total() > len(records) or widths.total() >= 10:
            cells = [cell for record in records[-10:] for cell in record.cells[:_SAMPLE_COLUMNS]]
            numbers = sum(read_number(cell) is not None for cell in cells)
            alike = max(widths.values()) / len(records)
            # Decimal commas cut numbers out of every row too, but leave the header whole.
            scores[delimiter] = (alike == 1, alike + numbers / len(cells))
    if scores:
        return max(scores, key=scores.__getitem__)
    records = _records(lines, first_line, " ", 40)
    if records and _has_row_names(records[0], records[1:]) and len(records[0].cells) > 1:
        return " "
    widths = Counter(len(record.cells) for record in records)
    return " " if len(widths) == 1 and min(widths) > 1 else ","


def _has_row_names(header: Record, body: list[Record]) -> bool:
    """R's write.table starts each row with its name, and gives that column no header field."""
    is_wider = all(len(row.cells) == len(header.cells) + 1 and row.cells[-1] for row in body)
    return is_wider and len({row.cells[0] for row in body} - {""}) == len(body) > 1


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING_NUMBER and read_number(cell) is None


def _number_columns(body: list[Record]) -> list[int]:
    """The first few hundred and the last columns in which most values are numbers."""
    if not body:
        return []
    width = _usual_width(body)
    rows = [record.cells for record in body[:20] if len(record.cells) == width]
    columns = [c for c in range(width) if c < _SAMPLE_COLUMNS or c == width - 1]
    return [
        column
        for column in columns
        if sum(read_number(row[column]) is not None for row in rows)
        > sum(_is_word(row[column]) for row in rows)
    ]


def _usual_width(records: list[Record]) -> int:
    return max(multimode(len(record.cells) for record in records))


def _cell(record: Record, column: int) -> str:
    return record.cells[column] if column < len(record.cells) else ""


def _looks_like_data(record: Record, body: list[Record]) -> bool:
    numeric = _number_columns(body)
    if not body or any(_is_word(_cell(record, column)) for column in numeric):
        return False
    texts = [(c, cell) for c, cell in enumerate(record.cells[:_SAMPLE_COLUMNS]) if _is_word(cell)]
    recurring = sum(any(_cell(row, c) == cell for row in body) for c, cell in texts)
    numbers = [cell for cell in record.cells if read_number(cell)]
    # A data frame without column names is saved with the names 0, 1, 2, …
    is_counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    if is_counting and not recurring:
        return False
    return any(read_number(_cell(record, c)) for c in numeric) or 2 * recurring > len(texts)


def _cell_like_its_column(header: Record, body: list[Record]) -> str | None:
    """Among words alone, the only sign of a row of data: a value, or a date's or code's shape."""
    if any(_is_word(_cell(header, column)) for column in _number_columns(body)):
        return None
    for column, cell in enumerate(header.cells[:_SAMPLE_COLUMNS]):
        shapes = {re.sub(r"\d", "0", _cell(record, column).casefold()) for record in body}
        if _is_word(cell) and re.sub(r"\d", "0", cell.casefold()) in shapes:
            return cell
    return None


def _find_header(path: Path, records: list[Record], options: ReadOptions) -> int:
    """The first row that names every column that has values. Above it are titles."""
    width = _usual_width(records[-max(len(records) // 2, 2) :])
    lower = [record for record in records[len(records) // 2 :] if len(record.cells) == width]
    used = [c for c in range(width) if any(record.cells[c] for record in lower)]
    # An index column, as data frames save it, has no name.
    needed = used[1:] if len(used) > 2 else used
    index = next((i for i, r in enumerate(records) if all(_cell(r, c) for c in needed)), 0)

    def is_data(candidate: int) -> bool:
        below = [r for r in records[candidate + 1 :] if r.line >= (options.data_row or 0)]
        return _looks_like_data(records[candidate], below)

    if index == len(records) - 1 and index:
        index -= 1
    if index and _is_header_with_gaps(records[index - 1], records[index:], len(used)):
        return index - 1
    if not is_data(index):
        return index
    for above in range(index - 1, -1, -1):
        if is_data(above):
            index = above
            continue
        filled = sum(map(bool, records[above].cells))
        if 2 * filled > len(used) and filled > 1:
            return above
        break
    raise line_error(
        path,
        records[index].line,
        "this looks like data, and no line above it names its columns. Use --header-row 0 if the "
        f"file has no header, or --header-row {records[index].line} if this line is the header.",
    )


def _is_header_with_gaps(record: Record, body: list[Record], columns: int) -> bool:
    """Words over half the columns, such as ',a,b,', straight above a row of numbers."""
    names = [cell for cell in record.cells if cell]
    below = [_cell(body[0], column) for column in _number_columns(body[1:])]
    return (
        body[0].line == record.end_line + 1
        and len(names) >= max(columns / 2, 2)
        and all(map(_is_word, names))
        and any(_cell(record, column) for column in _number_columns(body[1:]))
        and not any(map(_is_word, below))
    )


def _refuse_second_header(path: Path, header: Record, body: list[Record]) -> None:
    cells = [_cell(body[0], column) for column in _number_columns(body[1:])]
    words = sum(map(_is_word, cells))
    # A row of units has a dash, or nothing, where there is no unit. In a row that holds more, one
    # word above numbers may be a slip.
    holds_no_more = sum(cell not in ("", "-") for cell in body[0].cells) == words
    is_units = words > 1 or (holds_no_more and (words or "-" in cells))
    if is_units and not any(map(read_number, cells)):
        raise line_error(
            path,
            body[0].line,
            f"{quoted(next(filter(None, cells)))} stands above numbers, so this looks like a "
            f"second header or a row of units. Use --header-row {body[0].line} if it names the "
            f"columns, or --header-row {header.line} --data-row {body[0].end_line + 1} to skip it.",
        )


def _column_names(header: Record | None, body: list[Record]) -> list[str]:
    width = _usual_width(body)
    given = list(header.cells) if header else []
    if header:
        # NumPy writes its header as a comment.
        given[0] = given[0].removeprefix("# ")
        while len(given) > width and not given[-1]:
            given.pop()
        if len(given) < width and any(any(r.cells[len(given) :]) for r in body):
            width = len(given)
    given += [""] * (width - len(given))
    return [
        name or (f"column {column + 1}" if any(_cell(record, column) for record in body) else "")
        for column, name in enumerate(given)
    ]


def decimal_marks(sample: list[list[str]]) -> set[str]:
    """The marks that some column of numbers cannot be read without."""
    marks = set()
    for cells in islice(zip(*sample, strict=True), _SAMPLE_COLUMNS):
        if any(map(_is_word, cells)):
            continue
        for number in filter(None, map(read_number, cells)):
            if number.with_point is None or number.with_comma is None:
                marks.add("," if number.with_point is None else ".")
    return marks
