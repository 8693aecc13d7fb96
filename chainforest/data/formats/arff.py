"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse

from chainforest.data import limits
from chainforest.data.formats.text_file import TextFile
from chainforest.data.spelling import listed, quoted
from chainforest.data.table import Table, line_error

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = rf"""{_QUOTED}|[^\s,'"%{{}}][^,%{{}}\t]*+"""
_ATTRIBUTE = re.compile(rf"""@attribute\s+({_QUOTED}|[^\s{{'"][^\s{{]*+)\s*(.*)""", re.IGNORECASE)
_FIELD = re.compile(rf"\s*+({_VALUE}) *+(\s*+,|\t|$)")
_ENTRY = re.compile(rf"\s*+(\d++)\s++({_VALUE})\s*+(?:,|$)")
_PLAIN_ENTRY = r"[0-9]++ ++[\w.+?-]++"
_PLAIN_ENTRIES = re.compile(rf"{_PLAIN_ENTRY}(?:, *+{_PLAIN_ENTRY})*+")
_WHOLE_VALUE = re.compile(_VALUE)
_CODE = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+")
_WEIGHT = re.compile(r"(?:,|(?<=\}))\s*\{\s*([\d.eE+-]+)\s*\}$")
_SPLIT = re.compile(r"\s-split-(number|percentage)\s+(\d{1,12}(?:\.\d+)?)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    kind: Literal["numeric", "nominal", "text"]
    categories: tuple[str, ...] = ()
    date_format: str | None = None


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


class ArffReader:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._error = partial(line_error, file.path)
        self.relation = ""
        self.attributes: list[_Attribute] = []
        self.rows: list[str] = []
        self.lines: list[int] = []

    def read(self) -> Table:
        content = self._content()
        data_line = self._read_header(content)
        weighted = []
        for line, text in content:
            if text[-1] == "}" and (weight := _WEIGHT.search(text, max(len(text) - 64, 1))):
                text = text[: weight.start()].rstrip()
                weighted += [] if re.fullmatch(r"1(\.0*)?", weight[1]) else [line]
            self.rows.append(text)
            self.lines.append(line)
        if not self.rows:
            raise self._error(data_line, "no rows follow @data. Export the file again.")
        table = Table(
            source=str(self.file.path),
            path=self.file.path,
            relation=self.relation,
            names=[attribute.name for attribute in self.attributes],
            rows=len(self.rows),
            line_of=self.lines.__getitem__,
            declared={i: a.categories for i, a in enumerate(self.attributes) if a.categories},
            date_orders={
                index: _date_order(attribute.date_format)
                for index, attribute in enumerate(self.attributes)
                if attribute.date_format is not None
            },
            warnings=list(self.file.warnings),
        )
        if weighted:
            table.warnings.append(
                f"In {self.file.path.name}, rows have weights, first on line {weighted[0]}. "
                "They are not used: every row counts once."
            )
        if any(row[0] == "{" for row in self.rows):
            self._read_sparse(table)
        else:
            self._read_dense(table)
        return table

    def _content(self) -> Iterator[tuple[int, str]]:
        """Each line that holds more than a comment, with its number."""
        for line, text in enumerate(self.file.lines(), 1):
            if "%" in text and (code := _CODE.match(text)):
                text = code[0]
            if text := text.strip().rstrip("\x1a"):
                yield line, text

    def _read_header(self, content: Iterator[tuple[int, str]]) -> int:
        line = 1
        names = set()
        for line, text in content:
            keyword = text[:10].lower()
            if keyword.startswith("@relation"):
                self.relation = text[9:]
            elif keyword == "@attribute":
                attribute = self._attribute(line, text, content)
                if attribute.name in names:
                    raise self._error(
                        line, f"a second attribute is named {quoted(attribute.name)}. Rename it."
                    )
                names.add(attribute.name)
                self.attributes.append(attribute)
                if len(names) > limits.MAX_SPARSE_COLUMNS:
                    raise self._error(
                        line, f"the limit is {limits.MAX_SPARSE_COLUMNS:,} attributes."
                    )
            elif keyword == "@data" and self.attributes:
                return line
            elif not keyword.startswith(("@inputs", "@outputs")):
                expected = "@attribute or @data" if self.attributes else "@relation or @attribute"
                raise self._error(
                    line, f"expected {expected}, but found {quoted(text)}. Mend the ARFF header."
                )
        raise self._error(line, "the file ends before @data, so it is cut short. Copy it again.")

    def _attribute(self, line: int, text: str, content: Iterator[tuple[int, str]]) -> _Attribute:
        match = _ATTRIBUTE.fullmatch(text)
        name, kind = (_unquoted(match[1]), match[2]) if match else ("", "")
        if not name or not kind:
            raise self._error(line, "an attribute needs a name and a type. Mend the line.")
        if kind.startswith("{"):
            pieces = [kind]
            while not pieces[-1].endswith("}") and not pieces[-1].startswith("@"):
                pieces.append(next(content, (0, "@"))[1])
            kind = " ".join(pieces)
            fields = _fields(kind[1:-1].strip()) if kind.endswith("}") else None
            if not fields:
                raise self._error(
                    line, f"the values of {quoted(name)} are not a list such as {{a,b}}. Mend it."
                )
            return _Attribute(name, "nominal", tuple(dict.fromkeys(map(_unquoted, fields))))
        if re.match(r"(numeric|real|integer)\b", kind, re.IGNORECASE):
            return _Attribute(name, "numeric")
        if found := re.match(r"string\b|date\b(.*)", kind, re.IGNORECASE):
            return _Attribute(name, "text", date_format=found[1])
        raise self._error(
            line,
            f"{quoted(name)} has the type {quoted(kind)}. Use numeric, string, date or a list of "
            "values, and put a name with spaces in quotes.",
        )

    def _read_dense(self, table: Table) -> None:
        if len(self.attributes) > limits.MAX_DENSE_COLUMNS:
            raise self._error(
                self.lines[0],
                f"a dense row may have {limits.MAX_DENSE_COLUMNS:,} values. Write sparse rows.",
            )
        columns = self._split_quickly()
        if columns is None:
            rows = [self._dense_fields(row) for row in range(table.rows)]
            columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
        table.textual = frozenset(i for i, a in enumerate(self.attributes) if a.kind == "text")
        rows_of_cells = np.arange(table.rows)
        for column, (attribute, cells) in enumerate(zip(self.attributes, columns, strict=True)):
            if pa.types.is_floating(cells.type):
                table.columns.append(cells)
                continue
            tokens = cells.combine_chunks()
            if attribute.kind == "text":
                values = [None if t == "?" else _unquoted(t) for t in tokens.to_pylist()]
                table.columns.append(pa.chunked_array([values], pa.string()))
                continue
            numbers = self._numbers(table, tokens, rows_of_cells, np.full(table.rows, column))
            table.columns.append(pa.chunked_array([pa.array(numbers, from_pandas=True)]))

    def _split_quickly(self) -> list[pa.ChunkedArray] | None:
        """The columns, if cutting at every comma gives well-formed values."""
        types = {
            str(index): pa.float64() if attribute.kind == "numeric" else pa.string()
            for index, attribute in enumerate(self.attributes)
        }
        try:
            columns = csv.read_csv(
                pa.py_buffer("\n".join([*self.rows, ""]).encode()),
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

    def _dense_fields(self, row: int) -> list[str]:
        text, width = self.rows[row], len(self.attributes)
        fields = _fields(text)
        if (fields is None or len(fields) == 1) and "," not in text and width > 1:
            fields = re.findall(rf"{_QUOTED}|\S+", text)
            fields = fields if all(map(_WHOLE_VALUE.fullmatch, fields)) else None
        if fields is None:
            raise self._error(
                self.lines[row],
                "the row has an empty value, or a stray quote or brace. Write ? for a missing "
                "value, and put a value with special characters in quotes.",
            )
        if len(fields) != width:
            raise self._error(
                self.lines[row],
                f"the row has {len(fields)} values, but there are {width} attributes. "
                "Mend the row, or copy the file again if it is cut short.",
            )
        return fields

    def _read_sparse(self, table: Table) -> None:
        indices: list[str] = []
        tokens: list[str] = []
        ends = [0]
        for row in range(table.rows):
            row_indices, row_tokens = self._sparse_entries(row)
            indices += row_indices
            tokens += row_tokens
            ends.append(len(indices))
        rows = np.repeat(np.arange(table.rows), np.diff(ends))
        width = len(self.attributes)
        positions = pa.array(indices, pa.string()).cast(pa.float64()).to_numpy()
        if len(beyond := np.flatnonzero(positions >= width)):
            raise self._error(
                self.lines[rows[beyond[0]]],
                f"the index {quoted(indices[beyond[0]])} is past the last attribute's, "
                f"{width - 1}. Indices count from 0.",
            )
        columns = positions.astype(np.int64)
        cells = np.sort(rows * width + columns)
        if len(twice := cells[1:][np.diff(cells) == 0]):
            row, column = divmod(int(twice[0]), width)
            raise table.error(row, column, "the row gives two values for it. Remove one.")
        values = pa.array(tokens, pa.large_string())
        for column, attribute in enumerate(self.attributes):
            if attribute.kind == "text":
                # An omitted text has no value; the empty text takes the code 0 that stands for it.
                texts = values.filter(columns == column).unique().to_pylist()
                seen = {_unquoted(text) for text in texts if text != "?"}
                table.declared[column] = tuple(sorted(seen | {""}))
        data = self._numbers(table, values, rows, columns)
        table.matrix = sparse.csr_array((data, columns, ends), shape=(table.rows, width))

    def _sparse_entries(self, row: int) -> tuple[list[str], list[str]]:
        text = self.rows[row]
        if text[0] != "{":
            return [str(index) for index in range(len(self.attributes))], self._dense_fields(row)
        if text[-1] != "}":
            raise self._error(
                self.lines[row], "the row has no closing brace, so it is cut short. Copy it again."
            )
        body = text[1:-1].strip()
        if _PLAIN_ENTRIES.fullmatch(body):
            pieces = body.replace(",", " ").split()
            return pieces[0::2], pieces[1::2]
        indices, tokens = [], []
        position = 0
        while position < len(body):
            entry = _ENTRY.match(body, position)
            if not entry or not entry[1].isascii():
                raise self._error(
                    self.lines[row],
                    f"{quoted(body[position:])} is not an index and a value, as in "
                    "{1 2.5, 4 red}. Mend the row.",
                )
            indices.append(entry[1])
            tokens.append(entry[2].rstrip())
            position = entry.end()
        return indices, tokens

    def _numbers(
        self, table: Table, tokens: pa.Array, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Each token's number, or its code among its column's declared values."""
        encoded = tokens.dictionary_encode()
        distinct, which = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        # Thousands of columns share one list of values, so each list is looked up once.
        lists: dict[tuple[str, ...], int] = {}
        used, position = np.unique(columns, return_inverse=True)
        list_of = [lists.setdefault(table.declared.get(c, ()), len(lists)) for c in used.tolist()]
        pairs, pair_of = np.unique(
            np.array(list_of)[position] * len(distinct) + which, return_inverse=True
        )
        codes = [{value: code for code, value in enumerate(values)} for values in lists]
        meanings = [
            _meaning(distinct[pair % len(distinct)], codes[pair // len(distinct)])
            for pair in pairs.tolist()
        ]
        if None in meanings:
            cell = np.array([meaning is None for meaning in meanings])[pair_of].argmax()
            declared = table.declared.get(int(columns[cell]))
            expected = f"one of {listed(declared)}" if declared else "a number"
            raise table.error(
                rows[cell],
                columns[cell],
                f"{quoted(_unquoted(distinct[which[cell]]))} is not {expected}, as @attribute "
                "declares. Correct the value or the declaration, or write ? if it is missing.",
            )
        return np.array(meanings, dtype=np.float64)[pair_of]


def _meaning(token: str, codes: dict[str, int]) -> float | None:
    if token == "?":
        return np.nan
    text = _unquoted(token)
    if codes:
        # Writers that hold nominal 0/1 values as floats save them as 0.0 and 1.0.
        return codes.get(text, codes.get(text.removesuffix(".0")))
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def _fields(text: str) -> list[str] | None:
    """A comma-separated list's values, still in their quotes; None if it is malformed."""
    fields = []
    position = 0
    while position < len(text):
        if not (match := _FIELD.match(text, position)):
            return None
        fields.append(match[1].rstrip())
        position = match.end()
    return fields


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
