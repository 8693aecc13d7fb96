"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse

from chainforest.data import limits
from chainforest.data.formats.arff_header import (
    QUOTED,
    VALUE,
    Attribute,
    content_lines,
    read_header,
    split_values,
    unquoted,
)
from chainforest.data.formats.text_file import TextFile
from chainforest.data.spelling import listed, quoted
from chainforest.data.table import Table, line_error

_ENTRY = re.compile(rf"\s*+([0-9]++)\s++({VALUE})\s*+(?:,|$)")
_WHOLE_VALUE = re.compile(VALUE)
_WEIGHT = re.compile(r"(?:,|(?<=\}))\s*\{\s*([\d.eE+-]+)\s*\}$")
_SPLIT = re.compile(r"\s-split-(number|percentage)\s+(\d{1,12}(?:\.\d+)?)")


def looks_like_arff(file: TextFile) -> bool:
    for line in file.head.splitlines():
        if (text := line.strip()) and not text.startswith("%"):
            return bool(re.match(r"@(relation|attribute)\s", text, re.IGNORECASE))
    return False


def split_advice(table: Table) -> list[str]:
    """A warning if MEKA would split the file at a fixed row, with the flags that do the same."""
    if not (split := _SPLIT.search(table.relation or "")):
        return []
    cut = int(float(split[2]) * (table.rows / 100 if split[1] == "percentage" else 1))
    if not 0 < cut < table.rows:
        return []
    share = round(1 - cut / table.rows, len(str(table.rows)) + 1)
    return [
        f"MEKA's {split[0].strip()} in @relation is not applied. To train on the first {cut} rows "
        f"and test on the rest, use --ordered --holdout {share}."
    ]


def _date_order(pattern: str) -> str | None:
    """'dmy' for Java's dd/MM/yyyy."""
    order = "".join(dict.fromkeys(re.findall("[dMy]", pattern))).lower()
    return order if order in ("dmy", "mdy") or (order == "ymd" and "yyy" not in pattern) else None


def read_arff(file: TextFile) -> Table:
    content = content_lines(file)
    relation, attributes, data_line = read_header(file.path, content)
    rows, lines, weighted = [], [], []
    for line, text in content:
        if text[-1] == "}" and (weight := _WEIGHT.search(text, max(len(text) - 64, 1))):
            text = text[: weight.start()].rstrip()
            weighted += [] if re.fullmatch(r"1(\.0*)?", weight[1]) else [line]
        rows.append(text)
        lines.append(line)
    if not rows:
        raise line_error(file.path, data_line, "no rows follow @data. Export the file again.")
    table = Table(
        source=str(file.path),
        path=file.path,
        relation=relation,
        names=[attribute.name for attribute in attributes],
        rows=len(rows),
        line_of=lines.__getitem__,
        declared={i: a.categories for i, a in enumerate(attributes) if a.categories},
        date_orders={
            index: _date_order(attribute.date_format)
            for index, attribute in enumerate(attributes)
            if attribute.date_format is not None
        },
        warnings=list(file.warnings),
    )
    if weighted:
        table.warnings.append(
            f"In {file.path.name}, rows have weights, first on line {weighted[0]}. "
            "They are not used: every row counts once."
        )
    read_rows = _read_sparse if any(row[0] == "{" for row in rows) else _read_dense
    read_rows(table, attributes, rows)
    return table


def _read_dense(table: Table, attributes: list[Attribute], texts: list[str]) -> None:
    if len(attributes) > (most := limits.MAX_DENSE_COLUMNS):
        raise table.error(0, None, f"a dense row may have {most:,} values. Write sparse rows.")
    columns = _split_quickly(attributes, texts)
    if columns is None:
        rows = [_dense_fields(table, row, text) for row, text in enumerate(texts)]
        columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
    table.textual = frozenset(i for i, a in enumerate(attributes) if a.kind == "text")
    for column, (attribute, cells) in enumerate(zip(attributes, columns, strict=True)):
        if attribute.kind == "text":
            values = [None if token == "?" else unquoted(token) for token in cells.to_pylist()]
            cells = pa.chunked_array([values], pa.string())
        elif not pa.types.is_floating(cells.type):
            tokens = cells.combine_chunks()
            numbers = _numbers(table, tokens, np.arange(table.rows), np.full(table.rows, column))
            cells = pa.chunked_array([pa.array(numbers, from_pandas=True)])
        table.columns.append(cells)


def _split_quickly(attributes: list[Attribute], texts: list[str]) -> list[pa.ChunkedArray] | None:
    """The columns, if cutting at every comma gives well-formed values."""
    types = {
        str(index): pa.float64() if attribute.kind == "numeric" else pa.string()
        for index, attribute in enumerate(attributes)
    }
    try:
        columns = csv.read_csv(
            pa.py_buffer("\n".join([*texts, ""]).encode()),
            csv.ReadOptions(column_names=list(types), block_size=1 << 24),
            csv.ParseOptions(quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=["?"]),
        ).columns
    except pa.ArrowInvalid:
        return None
    for index, cells in enumerate(columns):
        if pa.types.is_string(cells.type):
            columns[index] = cells = pc.utf8_trim_whitespace(cells)
            if not all(map(_WHOLE_VALUE.fullmatch, cells.unique().to_pylist())):
                return None
    return columns


def _dense_fields(table: Table, row: int, text: str) -> list[str]:
    fields, width = split_values(text), len(table.names)
    if (fields is None or len(fields) == 1) and "," not in text and width > 1:
        fields = re.findall(rf"{QUOTED}|\S+", text)
        fields = fields if all(map(_WHOLE_VALUE.fullmatch, fields)) else None
    if fields is None:
        problem = (
            "the row has an empty value, or a stray quote or brace. Write ? for a missing "
            "value, and put a value with special characters in quotes."
        )
        raise table.error(row, None, problem)
    if len(fields) != width:
        problem = (
            f"the row has {len(fields)} values, but there are {width} attributes. "
            "Mend the row, or copy the file again if it is cut short."
        )
        raise table.error(row, None, problem)
    return fields


def _read_sparse(table: Table, attributes: list[Attribute], texts: list[str]) -> None:
    indices: list[str] = []
    tokens: list[str] = []
    ends = [0]
    for row, text in enumerate(texts):
        for index, token in _sparse_entries(table, row, text):
            indices.append(index)
            tokens.append(token)
        ends.append(len(indices))
    rows = np.repeat(np.arange(table.rows), np.diff(ends))
    width = len(attributes)
    positions = pa.array(indices, pa.string()).cast(pa.float64()).to_numpy()
    if len(beyond := np.flatnonzero(positions >= width)):
        problem = f"the index {quoted(indices[beyond[0]])} is past the last attribute's"
        raise table.error(rows[beyond[0]], None, f"{problem}, {width - 1}. Indices count from 0.")
    columns = positions.astype(np.int64)
    cells = np.sort(rows * width + columns)
    if len(twice := cells[1:][np.diff(cells) == 0]):
        row, column = divmod(int(twice[0]), width)
        raise table.error(row, column, "the row gives two values for it. Remove one.")
    values = pa.array(tokens, pa.large_string())
    for column, attribute in enumerate(attributes):
        if attribute.kind == "text":
            # An omitted text has no value; the empty text takes the code 0 that stands for it.
            distinct = values.filter(columns == column).unique().to_pylist()
            seen = {unquoted(token) for token in distinct if token != "?"}
            table.declared[column] = tuple(sorted(seen | {""}))
    data = _numbers(table, values, rows, columns)
    table.matrix = sparse.csr_array((data, columns, ends), shape=(table.rows, width))


def _sparse_entries(table: Table, row: int, text: str) -> Iterator[tuple[str, str]]:
    """Each index, with its token."""
    if text[0] != "{":
        yield from ((str(i), token) for i, token in enumerate(_dense_fields(table, row, text)))
        return
    if text[-1] != "}":
        problem = "the row has no closing brace, so it is cut short. Copy it again."
        raise table.error(row, None, problem)
    body = text[1:-1].strip()
    position = 0
    while entry := _ENTRY.match(body, position):
        yield entry[1], entry[2].rstrip()
        position = entry.end()
    if rest := body[position:]:
        problem = "is not an index and a value, as in {1 2.5, 4 red}. Mend the row."
        raise table.error(row, None, f"{quoted(rest)} {problem}")


def _numbers(table: Table, tokens: pa.Array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each token's number, or its code among its column's declared values."""
    encoded = tokens.dictionary_encode()
    distinct, which = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    pairs, pair_of = np.unique(columns * len(distinct) + which, return_inverse=True)
    codes = {
        column: {value: code for code, value in enumerate(table.declared.get(column, ()))}
        for column in np.unique(columns).tolist()
    }
    meanings = [
        _token_value(distinct[pair % len(distinct)], codes[pair // len(distinct)])
        for pair in pairs.tolist()
    ]
    if None in meanings:
        cell = np.array([meaning is None for meaning in meanings])[pair_of].argmax()
        declared = table.declared.get(int(columns[cell]))
        expected = f"one of {listed(declared)}" if declared else "a number"
        raise table.error(
            rows[cell],
            columns[cell],
            f"{quoted(unquoted(distinct[which[cell]]))} is not {expected}, as @attribute "
            "declares. Correct the value or the declaration, or write ? if it is missing.",
        )
    return np.array(meanings, dtype=np.float64)[pair_of]


def _token_value(token: str, codes: dict[str, int]) -> float | None:
    if token == "?":
        return np.nan
    text = unquoted(token)
    if codes:
        # Writers that hold nominal 0/1 values as floats save them as 0.0 and 1.0.
        return codes.get(text, codes.get(text.removesuffix(".0")))
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None
