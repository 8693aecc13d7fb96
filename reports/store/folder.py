"""The run folder: a store of finished work under content keys, and the tables gathered from it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from reports.store.gathering import gathered_rows
from reports.store.location import Location, RunFolderError
from reports.store.locking import LOCK, exclusive
from reports.store.schemas import FORMAT_VERSION, GATHERED, PLANNED, RECORDS

MANIFEST = "manifest.json"
REPORT = "report.html"
FORMAT = "chainforest run"
ROWS_PER_GROUP = 2**17


class RunFolder:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        self.location = Location(place)
        self._keys: dict[str, set[str]] = {}

    def manifest(self) -> dict[str, Any]:
        shown = self.location.shown
        try:
            manifest = json.loads(self.location.read(MANIFEST))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            manifest = None
        except OSError as error:
            raise RunFolderError(f"{shown} cannot be read: {error}") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise RunFolderError(f"{shown} is not a run folder: it has no chainforest {MANIFEST}.")
        if manifest["format_version"] > FORMAT_VERSION:
            raise RunFolderError(
                f"{shown} has format {manifest['format_version']}, but this chainforest reads up "
                f"to {FORMAT_VERSION}. Upgrade chainforest."
            )
        return manifest

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for writing. It must be new, empty or a run folder."""
        with ExitStack() as stack:
            try:
                self._refuse_foreign_content()
                stack.enter_context(exclusive(self.location))
            except OSError as error:
                raise RunFolderError(
                    f"{self.location.shown} cannot be written to: {error}"
                ) from None
            yield

    def begin(self, description: Mapping[str, Any], planned: Mapping[str, list[Any]]) -> None:
        """Make this the folder's experiment. Work that earlier ones stored stays in the store."""
        self._write_manifest({**description, "gathered": False})
        for name in (REPORT, *(f"{table}.parquet" for table in GATHERED)):
            self.location.delete(name)
        for name, schema in PLANNED.items():
            self._write(f"{name}.parquet", pa.Table.from_pylist(planned[name], schema))

    def put(self, kind: str, key: str, record: Mapping[str, Any]) -> None:
        """Store one finished task, trial or DAG."""
        schema = RECORDS[kind]
        columns = [_one_cell(record.get(field.name), field.type) for field in schema]
        self._write(f"store/{kind}/{key}.parquet", pa.Table.from_arrays(columns, schema=schema))
        self.keys(kind).add(key)

    def get(self, kind: str, key: str) -> pa.Table | None:
        """A stored record. One that is damaged counts as missing, so its work is done again."""
        if key not in self.keys(kind):
            return None
        try:
            return self._read(f"store/{kind}/{key}.parquet")
        except RunFolderError:
            return None

    def keys(self, kind: str) -> set[str]:
        if kind not in self._keys:
            names = self.location.names(f"store/{kind}")
            self._keys[kind] = {name.removesuffix(".parquet") for name in names}
        return self._keys[kind]

    def gather(self) -> None:
        """Write the tables of the planned tasks, holding few of their rows in memory at once."""
        with ExitStack() as stack:
            writers, waiting = (
                {},
                {name: [schema.empty_table()] for name, schema in GATHERED.items()},
            )
            sizes = dict.fromkeys(GATHERED, 0)
            for name, schema in GATHERED.items():
                stream = stack.enter_context(self.location.writing(f"{name}.parquet"))
                writers[name] = stack.enter_context(pq.ParquetWriter(stream, schema))
            for name, rows in gathered_rows(self._read("plan.parquet"), self.get):
                waiting[name].append(rows)
                sizes[name] += len(rows)
                if sizes[name] >= ROWS_PER_GROUP:
                    writers[name].write_table(pa.concat_tables(waiting[name]))
                    waiting[name], sizes[name] = [rows.slice(0, 0)], 0
            for name, writer in writers.items():
                writer.write_table(pa.concat_tables(waiting[name]))
        self._write_manifest({**self.manifest(), "gathered": True})

    def tables(self, *names: str) -> dict[str, pa.Table]:
        """The named tables, or all. A running or killed run's are gathered from its store."""
        names = names or (*PLANNED, *GATHERED)
        if self.manifest()["gathered"]:
            return {name: self._read(f"{name}.parquet") for name in names}
        parts = {name: [schema.empty_table()] for name, schema in GATHERED.items()}
        for name, rows in gathered_rows(self._read("plan.parquet"), self.get):
            if name in names:
                parts[name].append(rows)
        return {
            name: pa.concat_tables(parts[name]) if name in parts else self._read(f"{name}.parquet")
            for name in names
        }

    def _refuse_foreign_content(self) -> None:
        is_file = self.location.info().type == fs.FileType.File
        if not is_file and set(self.location.names()) <= {LOCK}:
            return
        try:
            self.manifest()
        except RunFolderError as error:
            if "not a run folder" not in str(error):
                raise
            raise RunFolderError(
                f"{self.location.shown} exists and holds something other than a chainforest run. "
                "Choose another --out."
            ) from None

    def _write_manifest(self, content: Mapping[str, Any]) -> None:
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **content}
        self.location.write(MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False) + "\n")

    def _write(self, name: str, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer)
        self.location.write(name, buffer.getvalue())

    def _read(self, name: str) -> pa.Table:
        """Raises RunFolderError for a missing or damaged file, and OSError if storage fails."""
        try:
            content = self.location.read(name)
        except FileNotFoundError:
            raise RunFolderError(f"{self.location.shown}/{name} is missing.") from None
        try:
            return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise RunFolderError(f"{self.location.shown}/{name} cannot be read: {error}") from None


def _one_cell(value: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(value, pa.Array):
        return pa.ListArray.from_arrays([0, len(value)], value).cast(kind)
    return pa.array([value], kind)
