"""JSON and JSON Lines. A value is read as the same text would be in a CSV."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from chainforest.data import limits
from chainforest.data.formats.binary_file import plain_name, require_size
from chainforest.data.formats.objects import cell_text
from chainforest.data.formats.text_file import TextFile
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import quoted, tidy
from chainforest.data.table import Request, Table, line_error, repeated_name
from chainforest.errors import InputError

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\x1a\ufeff]*")
_SHAPE = """Give a list of records, as in [{"size": 1.5, "kind": "cat"}], or one on each line."""


class _Fraction(str):
    """A number with a decimal mark or an exponent, as the file spells it."""


def looks_like_json(file: TextFile, options: ReadOptions) -> bool:
    if plain_name(file.path).lower().endswith((".json", *_LINES_SUFFIXES)):
        return bool(re.search(r"^[ \t]*[\[{]", file.head, re.MULTILINE))
    # Without a header, a table's first cell may hold JSON.
    return options.header_row is None and bool(re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:', file.head))


def read_json(file: TextFile, options: ReadOptions, request: Request) -> Table:
    require_size(file.path, file.size, limits.MAX_JSON_BYTES)
    reader = _Reader(file, options.decimal or ".")
    try:
        return reader.read(request)
    except RecursionError:
        raise InputError(f"{file.path}: the JSON is nested too deeply. {_SHAPE}") from None


class _Reader:
    def __init__(self, file: TextFile, mark: str) -> None:
        self.file = file
        self.mark = mark
        self.names: list[str] = []
        self.table = Table(
            source=str(file.path),
            path=file.path,
            names=self.names,
            rows=0,
            is_free_text=True,
            warnings=list(file.warnings),
        )
        # For each column that no table could hold, the first row that shows it.
        self.irregular: dict[int, int] = {}
        self.absent_cells = 0

    def read(self, request: Request) -> Table:
        table = self.table
        lines, records = zip(*self._values(), strict=True)
        is_lines = plain_name(self.file.path).lower().endswith(_LINES_SUFFIXES)
        if len(records) > 1 or (is_lines and isinstance(records[0], dict)):
            table.line_of = lines.__getitem__
        else:
            records = self._records(records[0], request.features)
        for row, record in enumerate(records):
            if not isinstance(record, dict):
                place = f"line {lines[row]}" if table.line_of else f"row {row + 1}"
                raise InputError(f"{table.source}, {place}: this is not a record. {_SHAPE}")
        table.rows = len(records)
        self._add_fields("", records)
        if not self.names:
            raise InputError(f"{table.source} has no values. {_SHAPE}")
        if name := repeated_name(self.names):
            raise InputError(f"{table.source} has two columns named {quoted(name)}. Rename one.")
        if self.irregular and not request.features:
            self._report_irregular([*request.text_columns(table)] if request.text_columns else [])
        return table

    def _values(self) -> Iterator[tuple[int, Any]]:
        """Each top-level value, with the line on which it starts."""
        text = "".join(self.file.lines())
        decoder = json.JSONDecoder(
            parse_float=lambda number: _Fraction(number.replace(".", self.mark)),
            parse_int=str,
            parse_constant=str,
            object_pairs_hook=_object,
            strict=False,
        )
        line, start, end = 1, 0, 0
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            line, start = line + text.count("\n", start, space.end()), space.end()
            try:
                value, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{self.file.path}, line {error.lineno}, character {error.colno}: this is not "
                    f"valid JSON ({error.msg.removesuffix(' at')}). Mend it, or copy the file "
                    "again if it is cut short."
                ) from None
            except KeyError as error:
                problem = f"an object from here on has the key {quoted(error.args[0])} twice."
                raise line_error(self.file.path, line, f"{problem} Remove one.") from None
            yield line, value

    def _records(self, document: Any, features: Sequence[str]) -> Any:
        """The rows of a file that holds one value, in any of the layouts that pandas writes."""
        if not isinstance(document, dict):
            return document if isinstance(document, list) else [document]
        parts = list(document.values())
        if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
            return self._paired(document["columns"], document["data"])
        if parts and all(isinstance(part, dict) for part in parts):
            keys = list(dict.fromkeys(chain.from_iterable(parts)))
            if _holds_rows(list(document), keys, features):
                return parts
            self._require_room(len(keys), parts)
            return self._paired(list(document), [[part.get(k) for part in parts] for k in keys])
        lists = [part for part in parts if isinstance(part, list)]
        tables = [part for part in lists if part and isinstance(part[0], dict)]
        if len(tables) > 1:
            raise InputError(f"{self.table.source} holds several lists of records. {_SHAPE}")
        if tables and not set(features) & document.keys():
            return tables[0]
        if not parts or len(lists) < len(parts):
            return [document]
        if len(set(map(len, lists))) > 1:
            lengths = ", ".join(f"{quoted(k)} has {len(v)}" for k, v in [*document.items()][:9])
            raise InputError(f"{self.table.source}: the columns differ in length: {lengths}.")
        return self._paired(list(document), list(map(list, zip(*lists, strict=True))))

    def _paired(self, names: Any, rows: Any) -> list[dict[str, Any]]:
        source = self.table.source
        if not (isinstance(names, list) and isinstance(rows, list)):
            raise InputError(f"{source}: 'columns' and 'data' are not both lists. {_SHAPE}")
        if name := repeated_name(names := list(map(str, names))):
            raise InputError(f"{source} has two columns named {quoted(name)}. Rename one.")
        for number, row in enumerate(rows, 1):
            if not isinstance(row, list) or len(row) != len(names):
                raise InputError(f"{source}, row {number}: this is no list of {len(names)} values.")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _add_fields(self, prefix: str, records: Sequence[dict[str, Any]]) -> None:
        # Some writers omit empty fields, so the fullest record shows the order best.
        fullest: dict[str, Any] = max(records, key=len, default={})
        keys = dict.fromkeys(chain(fullest, *records))
        self._require_room(len(keys), records)
        if len(self.names) + len(keys) > limits.MAX_DENSE_COLUMNS:
            raise InputError(
                f"{self.table.source} has more keys than the limit of "
                f"{limits.MAX_DENSE_COLUMNS:,} columns. Select fewer."
            )
        for key in keys:
            self._add(prefix + tidy(key), [record.get(key) for record in records])

    def _require_room(self, keys: int, records: Sequence[dict[str, Any]]) -> None:
        self.absent_cells += keys * len(records) - sum(map(len, records))
        if self.absent_cells > limits.MAX_ABSENT_KEYS:
            raise InputError(
                f"{self.table.source}: the records share too few keys to make a table: more than "
                f"{limits.MAX_ABSENT_KEYS:,} cells would be empty. Save sparse data as LIBSVM."
            )

    def _add(self, name: str, cells: list[Any]) -> None:
        """An object's fields and a vector's entries are columns of their own, as in Parquet."""
        column, kinds = len(self.names), set(map(type, cells)) - {type(None)}
        if kinds == {dict} or (kinds == {list} and _are_vectors(cells)):
            fields = [dict(enumerate(c)) if isinstance(c, list) else c or {} for c in cells]
            self._add_fields(f"{name}.", [{str(k): v for k, v in f.items()} for f in fields])
            self.table.parts[name] = list(range(column, len(self.names)))
            return
        if kinds - {str, _Fraction}:
            if (row := next((r for r, c in enumerate(cells) if _is_nested(c)), None)) is not None:
                self.irregular[column] = row
            cells = [_text(cell) for cell in cells]
        if _Fraction in kinds:
            self.table.marks[column] = self.table.decimal = self.mark
        try:
            texts = pa.array(cells, pa.large_string())
        except UnicodeError:  # half of an emoji, where a text was cut to length
            texts = pa.array([c and c.encode(errors="replace") for c in cells], pa.large_string())
        self.table.columns.append(pa.chunked_array([texts.fill_null("")]))
        self.names.append(name.encode(errors="replace").decode() or f"column {column + 1}")

    def _report_irregular(self, predicted: list[int]) -> None:
        for column, row in self.irregular.items():
            problem = "an object or a nested list stands where a value or a list of tags should."
            if column in predicted:
                raise self.table.error(row, column, f"{problem} Correct it.")
            doubt = f"{problem} It was read as text; to leave the column out, use --drop."
            self.table.warnings.append(str(self.table.error(row, column, doubt)))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise KeyError(repeated_name(key for key, _ in pairs))
    return fields


def _holds_rows(outer: list[str], inner: list[str], features: Sequence[str]) -> bool:
    """Whether an object of objects has a key for each row, and not for each column."""
    if set(features) & {*outer, *inner}:
        return not set(features) & set(outer)
    is_numbered = [all(key.isdigit() for key in keys) for keys in (outer, inner)]
    return is_numbered == [True, False] or (not any(is_numbered) and len(outer) > len(inner))


def _are_vectors(cells: list[Any]) -> bool:
    """Lists of one length that hold fractions are measurements, and not tags."""
    lists = [cell for cell in cells if cell is not None]
    return len(set(map(len, lists))) == 1 and _Fraction in map(type, chain.from_iterable(lists))


def _is_nested(cell: Any) -> bool:
    items = cell if isinstance(cell, list) else ()
    return isinstance(cell, dict) or any(isinstance(item, dict | list) for item in items)


def _text(cell: Any) -> str | None:
    if isinstance(cell, list):
        return cell_text([item for item in cell if item is not None])
    return cell if cell is None else str(cell)
