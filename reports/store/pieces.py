"""The store: finished pieces of work under their content keys. A damaged one counts as missing."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reports.store import format_1, parquet
from reports.store.background import BackgroundWriter
from reports.store.location import Location
from reports.store.manifest import NotARunError, read_manifest
from reports.store.schemas import RECORDS


class Store:
    """`damaged` names the pieces that were found damaged and have not been stored again."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.damaged: set[str] = set()
        self._keys: dict[str, set[str]] = {}
        self._writer: BackgroundWriter | None = None

    @contextmanager
    def writing_in_background(self) -> Iterator[None]:
        """Within this, `put` returns at once. Others see the piece after `flush`, or at the end."""
        try:
            with closing(BackgroundWriter(self.location)) as self._writer:
                yield
        finally:
            self._writer = None

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def put(self, kind: str, key: str, record: Mapping[str, Any]) -> None:
        """Store one scored task, trial or DAG."""
        schema = RECORDS[kind]
        columns = [_one_cell(record.get(field.name), field.type) for field in schema]
        self._write(kind, key, pa.Table.from_arrays(columns, schema=schema))

    def get(self, kind: str, key: str) -> pa.Table | None:
        if (content := self._read(kind, key)) is None:
            return None
        if parquet.is_intact(content):
            return format_1.completed(_table(content), RECORDS[kind])
        with suppress(*parquet.DAMAGE):
            if not parquet.has_checksum(content) and format_1.is_record(kind, _table(content)):
                return format_1.upgraded_record(kind, _table(content), self._format_1_versions)
        self.damaged.add(_name(kind, key))
        return None

    def put_fit(self, key: str, columns: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
        """Store what a fit says of each row, as Arrow arrays or matrices of floats."""
        arrays = {
            name: parquet.as_lists(values) if isinstance(values, np.ndarray) else values
            for name, values in columns.items()
            if values is not None
        }
        self._write("fits", key, pa.table(arrays, metadata={"facts": json.dumps(facts)}))

    def get_fit(self, key: str) -> tuple[pq.ParquetFile, dict[str, Any]] | None:
        """A fit's rows, not yet decoded, and its facts."""
        if (content := self._read("fits", key)) is None:
            return None
        if not parquet.is_intact(content):
            self.damaged.add(_name("fits", key))
            return None
        file = parquet.reader(pa.BufferReader(content))
        return file, json.loads(file.schema_arrow.metadata[b"facts"])

    def keys(self, kind: str) -> set[str]:
        if kind not in self._keys:
            names = self.location.names(f"store/{kind}")
            self._keys[kind] = {name.removesuffix(".parquet") for name in names}
        return self._keys[kind]

    @cached_property
    def _format_1_versions(self) -> dict[str, str] | None:
        """The libraries of the pieces that format 1 stored, which only its manifest recorded."""
        with suppress(NotARunError):
            manifest = read_manifest(self.location)
            is_format_1 = manifest.get("format_version") == 1
            return manifest.get("versions" if is_format_1 else "format_1_versions")
        return None

    def _read(self, kind: str, key: str) -> bytes | None:
        if self._writer and (content := self._writer.recall(_name(kind, key))):
            return content
        try:
            return self.location.read(_name(kind, key)) if key in self.keys(kind) else None
        except FileNotFoundError:
            return None

    def _write(self, kind: str, key: str, table: pa.Table) -> None:
        (self._writer or self.location).write(_name(kind, key), bytes(parquet.with_checksum(table)))
        self.keys(kind).add(key)
        self.damaged.discard(_name(kind, key))


def _name(kind: str, key: str) -> str:
    return f"store/{kind}/{key}.parquet"


def _table(content: bytes) -> pa.Table:
    return parquet.reader(pa.BufferReader(content)).read(use_threads=False)


def _one_cell(value: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(value, pa.Array):
        return pa.ListArray.from_arrays([0, len(value)], value).cast(kind)
    return pa.array([value], kind)
