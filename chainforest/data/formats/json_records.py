"""JSON and JSON Lines. A value is read as the same text would be in a CSV."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from chainforest.data import limits
from chainforest.data.formats.binary_file import plain_name, require_size
from chainforest.data.formats.objects import is_one_record
from chainforest.data.formats.text_file import TextFile
from chainforest.data.formats.typed_table import TableBuilder
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import quoted
from chainforest.data.table import Request, Table, line_error, repeated_name
from chainforest.errors import InputError

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\x1a\ufeff]*")
_SHAPE = """Give a list of records, as in [{"size": 1.5, "kind": "cat"}], or one on each line."""


def looks_like_json(file: TextFile, options: ReadOptions) -> bool:
    if plain_name(file.path).lower().endswith((".json", *_LINES_SUFFIXES)):
        return bool(re.search(r"^[ \t]*[\[{]", file.head, re.MULTILINE))
    # Without a header, a table's first cell may hold JSON.
    return options.header_row is None and bool(re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:', file.head))


def read_json(file: TextFile, options: ReadOptions, request: Request) -> Table:
    require_size(file.path, file.size, limits.MAX_JSON_BYTES)
    path, warnings = file.path, list(file.warnings)
    table = Table(source=str(path), path=path, is_free_text=True, warnings=warnings)
    builder = TableBuilder(table, request, options.decimal)
    try:
        lines, records = zip(*_values(file), strict=True)
        is_lines = plain_name(path).lower().endswith(_LINES_SUFFIXES)
        if len(records) > 1 or (is_lines and isinstance(records[0], dict)):
            table.line_of = lines.__getitem__
        else:
            records = _records(builder, records[0])
        for row, record in enumerate(records):
            if not isinstance(record, dict):
                raise table.error(row, None, f"this is not a record. {_SHAPE}")
        table.rows = len(records)
        if records:
            builder.add_records(records)
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply. {_SHAPE}") from None
    return builder.finish()


def _values(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    text = "".join(file.lines())
    # A Decimal keeps its spelling: 1.10 is not class 1.1.
    decoder = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object, strict=False)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file.path}, line {error.lineno}, character {error.colno}: this is not "
                f"valid JSON ({error.msg.removesuffix(' at')}). Mend it, or copy the file "
                "again if it is cut short."
            ) from None
        except KeyError as error:
            problem = f"an object from here on has the key {quoted(error.args[0])} twice."
            raise line_error(file.path, line, f"{problem} Remove one.") from None
        except (ValueError, ArithmeticError):
            problem = "a number from here on has too many digits. Put it in quotes."
            raise line_error(file.path, line, problem) from None
        yield line, value


def _records(builder: TableBuilder, document: Any) -> Any:
    """The rows of a file that holds one value, in any of the layouts that pandas writes."""
    source, features = builder.table.source, builder.request.features
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    parts = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        return _paired(source, document["columns"], document["data"])
    if not any(map(_is_list_of_records, parts)) and is_one_record(document, features):
        return [document]
    if parts and all(isinstance(part, dict) for part in parts):
        keys = list(dict.fromkeys(chain.from_iterable(parts)))
        if _holds_rows(list(document), keys, features):
            return parts
        builder.require_room(len(keys), parts)
        return _paired(source, list(document), [[part.get(k) for part in parts] for k in keys])
    lists = [part for part in parts if isinstance(part, list)]
    tables = list(filter(_is_list_of_records, parts))
    if len(tables) > 1:
        raise InputError(f"{source} holds several lists of records. {_SHAPE}")
    if tables and not set(features) & document.keys():
        return tables[0]
    if not parts or len(lists) < len(parts):
        return [document]
    if len(set(map(len, lists))) > 1:
        lengths = ", ".join(f"{quoted(k)} has {len(v)}" for k, v in [*document.items()][:9])
        raise InputError(f"{source}: the columns differ in length: {lengths}.")
    return _paired(source, list(document), list(map(list, zip(*lists, strict=True))))


def _paired(source: str, names: Any, rows: Any) -> list[dict[str, Any]]:
    if not (isinstance(names, list) and isinstance(rows, list)):
        raise InputError(f"{source}: 'columns' and 'data' are not both lists. {_SHAPE}")
    if name := repeated_name(names := list(map(str, names))):
        raise InputError(f"{source} has two columns named {quoted(name)}. Rename one.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(f"{source}, row {number}: this is no list of {len(names)} values.")
    return [dict(zip(names, row, strict=True)) for row in rows]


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


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
