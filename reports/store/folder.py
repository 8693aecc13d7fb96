"""The run folder: a store of finished work, and the tables gathered from it."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from reports.store import format_1, format_2, parquet
from reports.store.gathering import TaskName, gathered_rows, prediction_spans, scored_task
from reports.store.location import Location, RunFolderError
from reports.store.locking import LOCK, exclusive
from reports.store.manifest import MANIFEST, NotARunError, manifest_text, read_manifest
from reports.store.pieces import Store
from reports.store.schemas import GATHERED, PLANNED, RANKINGS, WHOLE_PREDICTIONS

REPORT = "report.html"
# A task's probabilities are read with their whole row group, so small tasks share small groups.
BYTES_PER_GROUP = 2**20

Rankings = tuple[np.ndarray | None, np.ndarray | None]  # probabilities and decision scores


class RunFolder(Store):
    def __init__(self, place: str | os.PathLike[str]) -> None:
        super().__init__(Location(place))
        self._spans: dict[TaskName, tuple[str, slice]] = {}
        self._is_gathered = False

    def manifest(self) -> dict[str, Any]:
        return read_manifest(self.location)

    @contextmanager
    def claimed(self, say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        """Hold the folder for writing. It must be new, empty or a run folder."""
        with ExitStack() as stack:
            try:
                self._refuse_foreign_content()
                stack.enter_context(exclusive(self.location, say))
            except OSError as error:
                raise RunFolderError(
                    f"{self.location.shown} cannot be written to: {error}"
                ) from None
            stack.enter_context(self.writing_in_background())
            yield

    def begin(self, description: Mapping[str, Any], planned: Mapping[str, list[Any]]) -> None:
        """Make this the folder's experiment. The earlier tables and report stay until replaced."""
        kept = {"format_1_versions": self._format_1_versions} if self._format_1_versions else {}
        files: dict[str, Any] = {
            f"{name}.parquet": parquet.with_checksum(pa.Table.from_pylist(planned[name], schema))
            for name, schema in PLANNED.items()
        }
        files[MANIFEST] = manifest_text({**description, **kept, "gathered": False}).encode()
        # All are written before any replaces its predecessor, which the manifest does first.
        with ExitStack() as stack:
            for name, content in files.items():
                stream = stack.enter_context(self.location.writing(name))
                stream.write(content)
                stream.flush()
        self._spans = {}

    def gather(self, seconds: float = math.inf) -> None:
        """Write the tables of the planned tasks, holding few of their predictions at once.

        Past `seconds` it raises TimeoutError, and the run is still read from its store.
        """
        end = time.monotonic() + seconds
        self.flush()
        tables: dict[str, list[pa.Table]] = {name: [] for name in GATHERED}
        waiting, size = tables["predictions"], 0
        with (
            self.location.writing("predictions.parquet") as stream,
            parquet.writer(stream, WHOLE_PREDICTIONS) as writer,
        ):
            for name, rows in gathered_rows(self._read_table("plan"), self, with_rankings=True):
                if time.monotonic() > end:
                    raise TimeoutError
                tables[name].append(rows)
                size += rows.nbytes if name == "predictions" else 0
                if waiting and (size >= BYTES_PER_GROUP or name == "results"):
                    writer.write_table(pa.concat_tables(waiting))
                    waiting.clear()
                    size = 0
        for name in GATHERED.keys() - {"predictions"}:
            self.location.write(
                f"{name}.parquet", parquet.with_checksum(_joined(name, tables[name]))
            )
        self.location.write(MANIFEST, manifest_text({**self.manifest(), "gathered": True}))
        self._spans = {}

    def tables(self, *names: str) -> dict[str, pa.Table]:
        """The named tables, or all, without `RANKINGS`. An unfinished run's come from its store."""
        names = names or (*PLANNED, *GATHERED)
        parts: dict[str, list[pa.Table]] = {}
        if not self.manifest()["gathered"]:
            parts = {name: [] for name in names if name in GATHERED}
        if parts:
            for name, rows in gathered_rows(self._read_table("plan"), self, with_rankings=False):
                parts.get(name, []).append(rows)
        return {
            name: _joined(name, parts[name]) if name in parts else self._read_table(name)
            for name in names
        }

    def rankings(self, dataset: str, method: str, split: str, repeat: int) -> Rankings:
        """A finished task's probabilities and decision scores, each as (test rows, labels)."""
        if not self._spans:
            self._is_gathered = self.manifest()["gathered"]
            self._spans = prediction_spans(self.tables("results")["results"])
        key, rows = self._spans[dataset, method, split, repeat]
        if self._is_gathered:
            with self._opened("predictions") as file:
                return _matrices(file, rows.start, rows.stop)
        found = scored_task(self, key)
        return (
            _matrices(found[1], 0, rows.stop - rows.start) if found and found[1] else (None, None)
        )

    def _refuse_foreign_content(self) -> None:
        is_file = self.location.info().type == fs.FileType.File
        if not is_file and set(self.location.names()) <= {LOCK}:
            return
        try:
            self.manifest()
        except NotARunError:
            raise RunFolderError(
                f"{self.location.shown} exists and holds something other than a chainforest run. "
                "Choose another --out."
            ) from None

    def _read_table(self, name: str) -> pa.Table:
        with self._opened(name) as file:
            columns = [column for column in file.schema_arrow.names if column not in RANKINGS]
            table = file.read(columns, use_threads=False)
        if name == "datasets" and "doubts" not in table.column_names:
            return format_2.upgraded_datasets(table, self._read_table("plan"))
        return format_1.completed(table, (PLANNED | GATHERED)[name])

    @contextmanager
    def _opened(self, name: str) -> Iterator[pq.ParquetFile]:
        shown, remedy = f"{self.location.shown}/{name}.parquet", "Repeat the run to restore it."
        try:
            with self.location.opened(f"{name}.parquet") as source:
                # The predictions are too large to read whole, so their pages have the checksums.
                whole = b"" if name == "predictions" else source.read()
                if parquet.has_checksum(whole) and not parquet.is_intact(whole):
                    raise ValueError("its checksum differs")
                yield parquet.reader(pa.BufferReader(whole) if whole else source)
        except FileNotFoundError:
            raise RunFolderError(f"{shown} is missing. {remedy}") from None
        except parquet.DAMAGE as error:
            cause = str(error).strip().rstrip(".")
            raise RunFolderError(f"{shown} cannot be read: {cause}. {remedy}") from None


def _joined(name: str, parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts) if parts else GATHERED[name].empty_table()


def _matrices(file: pq.ParquetFile, start: int, stop: int) -> Rankings:
    probabilities, scores = (parquet.as_matrix(file, name, start, stop) for name in RANKINGS)
    return probabilities, scores
