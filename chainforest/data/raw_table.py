"""A data set's own values, which are read only once a method asks for the `raw` form."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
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
    # For a large text file, whose numbers were narrowed when read: how to read it again.
    request: Request | None
    stamp: tuple[int, int] | None

    @classmethod
    def of(cls, table: Table, others: Sequence[int], options: ReadOptions, asked: Request) -> Self:
        is_narrowed = table.line_of and any(pa.types.is_floating(c.type) for c in table.columns)
        stamp = _stamp(table.path) if is_narrowed and table.is_free_text else None
        # What a text file declares as categories is text.
        textual = table.textual.union(table.declared if table.line_of else ())
        bare = replace(table, line_of=None, outcome=None, test=None, textual=textual, warnings=[])
        request = asked._replace(text_columns=None, keeps_given=True) if stamp else None
        return cls(replace(bare, columns=[]) if stamp else bare, others, options, request, stamp)

    def exact(self) -> Table:
        if not (self.request and (path := self.table.path)):
            return self.table
        if _stamp(path) != self.stamp:
            raise InputError(f"{path} has changed or gone since it was loaded. Load it again.")
        table = read_table(path, self.options, "X", self.request)
        kept = self.table.kept
        return replace(
            self.table, columns=(table if kept is None else table.only_rows(kept)).columns
        )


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


def _stamp(path: Path | None) -> tuple[int, int] | None:
    with suppress(OSError):
        if path and path.is_file():
            return (status := path.stat()).st_size, status.st_mtime_ns
    return None
