"""The one step by which CSV, JSON, xlsx, Parquet, Feather, frames and dicts become a Table.

A nested column is spread over several, and every column ends as numbers, truth values or text.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data import limits
from chainforest.data.formats.cells import (
    COLLECTIONS,
    cell_text,
    coordinates,
    is_fraction,
    number_lists,
    plain_cells,
    printed_lists,
    typed_cells,
    without_gaps,
    without_missing,
)
from chainforest.data.spelling import tidy
from chainforest.data.table import Request, Table, is_string, name_key
from chainforest.errors import InputError

Cells: TypeAlias = pa.Array | pa.ChunkedArray


class TableBuilder:
    """Adds columns to a table that has none yet. `decimal` is the mark that the user names."""

    def __init__(self, table: Table, request: Request, decimal: str | None = None) -> None:
        if table.headerless_width:  # its names are positions, which no column may shift
            request = request._replace(named=table.names)
        self.table, self.request, self.mark = table, request, decimal or "."
        self.names: list[str] = []
        table.names = self.names
        # For each column that no table could hold, the first row that shows it.
        self.irregular: dict[int, int] = {}
        self.absent_cells = 0

    def finish(self) -> Table:
        table, request = self.table, self.request
        if not self.names:
            raise InputError(f"{table.source} has no values. Give at least one column.")
        if any(self.names):
            self.names[:] = [name or f"column {n}" for n, name in enumerate(self.names, 1)]
        if self.irregular and not request.features:
            predicted = [*request.text_columns(table)] if request.text_columns else []
            problem = "an object or a nested list stands where a value or a list of tags should."
            for column, row in self.irregular.items():
                if column in predicted:
                    raise table.error(row, column, f"{problem} Correct it.")
                doubt = f"{problem} It was read as text; to leave the column out, use --drop."
                table.warnings.append(str(table.error(row, column, doubt)))
        return table

    def index_name(self, name: Any, columns: Sequence[str]) -> str | None:
        """What a pandas index is called as a column, or None if it is no data."""
        if name is None:
            # In a CSV it has an empty header, so a model that was trained there asks for it.
            unnamed = [key for key in self._expected if re.fullmatch(r"column \d+", key)]
            if unnamed != ["column 1"]:
                return None
            name = "column 1"
        is_by_position = bool(self.request.features) and not any(self.request.features)
        is_column_too = name_key(name := tidy(str(name))) in map(name_key, columns)
        return None if is_by_position or is_column_too else name

    def keep(self, name: str, cells: Any) -> None:
        """The first call for a name has its cells before any conversion."""
        if name and self.request.keeps_given:
            self.table.given.setdefault(name, cells)

    def add_arrow(self, name: str, cells: Cells) -> None:
        self.keep(name, cells)
        kind = cells.type
        if pa.types.is_dictionary(kind):
            unified = pa.chunked_array(cells).unify_dictionaries()
            codes = pa.chunked_array([chunk.indices for chunk in unified.chunks])
            self.add_categories(name, codes, unified.chunk(0).dictionary.to_pylist())
        elif isinstance(kind, pa.FixedShapeTensorType):
            self.add_arrow(name, cells.cast(kind.storage_type))
        elif isinstance(kind, pa.ListViewType | pa.LargeListViewType):
            self.add_values(name, cells.to_pylist())
        elif cells.null_count == len(cells) and (parts := self._expected_parts(name)):
            for part in parts:
                self._append(part, pa.nulls(len(cells), pa.float64()))
        elif pa.types.is_struct(kind) and self._may_spread(name):
            first = len(self.names)
            for field, part in zip(kind, cells.flatten(), strict=True):
                self.add_arrow(f"{name}.{tidy(field.name)}", part)
            self._note_parts(name, first)
        elif is_string(kind):
            self._add_text_cells(name, cells)
        elif not pa.types.is_nested(kind):
            if zone := getattr(kind, "tz", None):
                self.table.zones[len(self.names)] = zone
            if (plain := plain_cells(cells)) is None:
                self._add_texts(name, cells.to_pylist())
            else:
                self._append(name, plain)
        elif not self._add_vector(name, cells):
            self._add_texts(name, cells.to_pylist())

    def add_categories(self, name: str, codes: Cells, categories: Sequence[Any]) -> None:
        column = len(self.names)
        self.table.declared[column] = tuple(cell_text(value) or "" for value in categories)
        if all(isinstance(value, str) for value in categories):
            self.table.textual |= {column}
        self._append(name, codes)

    def add_values(self, name: str, values: Sequence[Any]) -> None:
        """A column of Python objects."""
        self.keep(name, values)
        values = without_gaps(values)
        kinds = set(map(type, values)) - {type(None)}
        if kinds and all(issubclass(kind, Mapping) for kind in kinds) and self._may_spread(name):
            first = len(self.names)
            self.add_records([value or {} for value in values], f"{name}.")
            self._note_parts(name, first)
        elif kinds and all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
            lists = number_lists(values)
            if lists is None or not self._add_vector(name, lists):
                self._add_texts(name, values)
        # In a text file the spelling counts, as in a CSV.
        elif not self.table.is_free_text and (cells := typed_cells(values, kinds)) is not None:
            self.add_arrow(name, cells)
        else:
            self._add_texts(name, values)

    def add_records(self, records: Sequence[Mapping[Any, Any]], prefix: str = "") -> None:
        # Some writers omit empty fields, so the fullest record shows the order best.
        fullest = max(records, key=len)
        keys = dict.fromkeys(chain(fullest, *records))
        self.require_room(len(keys), records)
        for key in keys:
            self.add_values(prefix + tidy(str(key)), [record.get(key) for record in records])

    def require_room(self, keys: int, records: Sequence[Mapping[Any, Any]]) -> None:
        self.absent_cells += keys * len(records) - sum(map(len, records))
        if self.absent_cells > limits.MAX_ABSENT_KEYS:
            raise InputError(
                f"{self.table.source}: the records share too few keys to make a table: more than "
                f"{limits.MAX_ABSENT_KEYS:,} cells would be empty. Save sparse data as LIBSVM."
            )

    @cached_property
    def _expected(self) -> dict[str, str]:
        """One row cannot show what a column is, so the names that are expected decide."""
        names = filter(None, chain(self.request.features, self.request.named))
        return {name_key(name): name for name in names}

    @cached_property
    def _expected_by_parent(self) -> dict[str, list[str]]:
        parts: dict[str, list[str]] = {}
        for key, name in self._expected.items():
            for parent in parents_of(key):
                parts.setdefault(parent, []).append(name)
        return parts

    def _may_spread(self, name: str) -> bool:
        return bool(name) and name_key(name) not in self._expected

    def _expected_parts(self, name: str) -> list[str]:
        return self._expected_by_parent.get(name_key(name), []) if self._may_spread(name) else []

    def _note_parts(self, name: str, first: int) -> None:
        self.table.parts[name] = list(range(first, len(self.names)))

    def _add_vector(self, name: str, cells: Cells) -> bool:
        """Spreads lists of one length over `name.0`, `name.1`, …, unless they are tags."""
        is_list = isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        if not (is_list and self._may_spread(name)):
            return False
        shortest, length = pc.min_max(pc.list_value_length(cells)).as_py().values()
        if parts := self._expected_parts(name):
            ends = [part.rpartition(".")[2] for part in parts]
            wanted = max((int(end) + 1 for end in ends if end.isdecimal()), default=0)
            if shortest != length or length < wanted:
                raise InputError(
                    f"{self.table.source}, column '{name}': a list has {shortest} entries, but "
                    f"each needs {max(wanted, length)}. Give whole vectors, or none."
                )
            if length > wanted:
                self.table.warnings.append(
                    f"In column '{name}', the lists have {length} entries, of which only the first "
                    f"{wanted} were used in training. The others are ignored."
                )
        elif not length or shortest != length or not _are_measurements(cells, length):
            return False
        first = len(self.names)
        for position in range(length):
            self.add_arrow(f"{name}.{position}", pc.list_element(cells, position))
        self._note_parts(name, first)
        return True

    def _add_texts(self, name: str, values: Sequence[Any]) -> None:
        column, kinds = len(self.names), set(map(type, values)) - {str, type(None)}
        if any(issubclass(kind, (Mapping, *COLLECTIONS)) for kind in kinds):
            nested = (row for row, value in enumerate(values) if _is_nested(value))
            if (row := next(nested, None)) is not None:
                self.irregular[column] = row
            elif not any(isinstance(value, str) and value for value in values):
                self.table.lists |= {column}
        texts = [cell_text(value) for value in values] if kinds else values
        has_numbers = any(issubclass(kind, float | np.floating | Decimal) for kind in kinds)
        if has_numbers and any(map(is_fraction, values)):
            # True numbers take the mark that the text beside them is read with.
            self.table.marks[column] = self.mark
            if self.table.is_free_text:
                self.table.decimal = self.mark
            if self.mark != ".":
                pairs = zip(values, texts, strict=True)
                texts = [t.replace(".", self.mark) if t and is_fraction(v) else t for v, t in pairs]
        try:
            cells = pa.array(texts, pa.large_string())
        except UnicodeError:  # half of an emoji, where a text was cut to length
            cells = pa.array([t and t.encode(errors="replace") for t in texts], pa.large_string())
        self._add_text_cells(name, cells.fill_null("") if self.table.is_free_text else cells)

    def _add_text_cells(self, name: str, cells: Cells) -> None:
        """A CSV holds a vector as Python or NumPy prints it, or as a latitude and a longitude."""
        parts = self._expected_parts(name)
        is_vector = any(part.endswith(".0") for part in parts)
        filled = without_missing(cells) if is_vector else cells
        if parts and not pc.max(pc.binary_length(filled)).as_py():
            self.add_arrow(name, pa.nulls(len(cells)))
            return
        lists = printed_lists(cells) or coordinates(cells, are_expected=bool(parts))
        if lists is None or not self._add_vector(name, lists):
            self._append(name, cells)

    def _append(self, name: str, cells: Cells) -> None:
        if len(self.names) >= limits.MAX_DENSE_COLUMNS:
            raise InputError(
                f"{self.table.source} has more than the limit of {limits.MAX_DENSE_COLUMNS:,} "
                "columns. Select fewer."
            )
        self.table.columns.append(pa.chunked_array(cells))
        self.names.append(name.encode(errors="replace").decode())


def parents_of(name: str) -> list[str]:
    """'a.b.c' may come from the nested columns 'a' and 'a.b'."""
    return [name[:end] for end, sign in enumerate(name) if sign == "."] if "." in name else []


def _are_measurements(lists: Cells, length: int) -> bool:
    entries = pc.list_flatten(lists)
    if pa.types.is_integer(kind := entries.type):
        rows = np.sort(entries.to_numpy(zero_copy_only=False).reshape(-1, length))
        # No row lists a tag twice. Tags come back, and are not just 0 and 1 in every row.
        are_varied = len(np.unique(rows)) > max(len(rows) / 2, 20)
        is_repeated = (rows[:, 1:] == rows[:, :-1]).any()
        return bool(is_repeated or (length > 1 and (are_varied or rows.max() <= 1)))
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind) or kind == pa.bool_())


def _is_nested(value: Any) -> bool:
    items = value if isinstance(value, COLLECTIONS) and np.iterable(value) else ()
    return isinstance(value, Mapping) or any(isinstance(i, (Mapping, *COLLECTIONS)) for i in items)
