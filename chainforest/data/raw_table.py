"""A data set's own values, which are read only once a method asks for the `raw` form."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from chainforest.data.columns.encoding.raw import RawColumn, RawFeature, split_raw
from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.raw_cells import RawReader, read_raw
from chainforest.data.dataset import Dataset, Feature
from chainforest.data.formats import read_table
from chainforest.data.options import ReadOptions
from chainforest.data.table import Request, Table
from chainforest.errors import InputError

RawCells = tuple[np.ndarray, tuple[RawFeature, ...]]
_MOST_HELD_BYTES = 8 << 20


class RawTable(NamedTuple):
    """X and its features with the raw ones at their end, and what those add to a key."""

    X: Any
    features: tuple[Feature, ...]
    digest: str


@dataclass(frozen=True, eq=False)
class SourceTable:
    """A table that a data set was read from. `others` are its columns of classes or labels."""

    table: Table
    others: Sequence[int]
    options: ReadOptions
    # How to read a large file again, since it is not held in memory.
    request: Request | None
    stamp: Any

    @classmethod
    def of(cls, table: Table, others: Sequence[int], options: ReadOptions, asked: Request) -> Self:
        # A large text file's numbers were narrowed to float32 when read.
        is_narrowed = table.line_of and any(pa.types.is_floating(c.type) for c in table.columns)
        is_large = sum(c.nbytes for c in table.columns) > _MOST_HELD_BYTES and not table.outcome
        is_read_again = (is_large or (is_narrowed and table.is_free_text)) and _file_stamp(table)
        # What a text file declares as categories is text.
        textual = table.textual.union(table.declared if table.line_of else ())
        bare = replace(table, line_of=None, outcome=None, test=None, textual=textual, warnings=[])
        if not is_read_again:
            return cls(bare, others, options, None, _array_stamp(table))
        request = asked._replace(keeps_given=True, text_columns=None)
        return cls(replace(bare, columns=[]), others, options, request, _file_stamp(table))

    def exact(self) -> Table:
        table = self.table
        if self.stamp != (_file_stamp if self.request else _array_stamp)(table):
            raise InputError(
                f"{table.source} has changed or gone since it was loaded. Load it again."
            )
        if not (self.request and table.path):
            return table
        again = read_table(table.path, self.options, "X", self.request)
        return replace(table, columns=again.beside(table).columns)


@dataclass(frozen=True, eq=False)
class SourceTables:
    """The `raw` of a data set with this `X`. `columns` are the features' in the first table."""

    X: Any
    tables: list[SourceTable]
    columns: Sequence[int]

    def __call__(self, data: Dataset) -> RawCells | None:
        if data.X is not self.X:  # the caller has replaced it
            return None
        matcher, readers = Matcher(data.features, data.conventions), list[RawReader]()
        for source in self.tables:
            table = source.exact()
            columns = matcher.columns(table, "", source.others) if readers else self.columns
            readers.append(
                RawReader(table, columns, data.features, data.conventions, source.options)
            )
        return read_raw(readers, readers[0].learn())


_READ: WeakKeyDictionary[Dataset, RawTable] = WeakKeyDictionary()


def raw_table(data: Dataset) -> RawTable:
    """Sparse data, and data that was made without a table, have only their X."""
    if data not in _READ:
        if not data.raw or not (cells := data.raw(data)):
            return RawTable(data.X, data.features, "")
        digest = hashlib.sha256()
        for array in raw_arrays(*cells).values():
            digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
        codes, features = cells
        _READ[data] = RawTable(
            np.hstack([data.X, codes]), data.features + features, digest.hexdigest()
        )
    return _READ[data]


def raw_cells(table: RawTable) -> RawCells:
    usual, raw = split_raw(table.features)
    return table.X[:, len(usual) :], raw


def raw_arrays(codes: np.ndarray, features: Sequence[RawFeature]) -> dict[str, np.ndarray]:
    """Arrays that are stored without pickle."""
    strings = [f.values.tolist() if f.values.dtype == object else None for f in features]
    described = json.dumps([[feature.column for feature in features], strings]).encode()
    typed = {str(n): f.values for n, f in enumerate(features) if strings[n] is None}
    return {"described": np.frombuffer(described, np.uint8), "codes": codes, **typed}


def from_raw_arrays(arrays: dict[str, np.ndarray]) -> RawCells:
    columns, strings = json.loads(arrays["described"].tobytes())
    values = (arrays[str(n)] if s is None else np.array(s, object) for n, s in enumerate(strings))
    pairs = zip(columns, values, strict=True)
    return arrays["codes"], tuple(RawFeature.of(RawColumn(*fields), v) for fields, v in pairs)


def _file_stamp(table: Table) -> tuple[int, int] | None:
    with suppress(OSError):
        if table.path and table.path.is_file():
            return (status := table.path.stat()).st_size, status.st_mtime_ns
    return None


def _array_stamp(table: Table) -> int | None:
    """A user's array is not copied, since few runs need its exact values."""
    is_users = isinstance(table.matrix, np.ndarray) and not table.path
    return zlib.crc32(np.ravel(table.matrix, "K").view(np.uint8).data) if is_users else None
