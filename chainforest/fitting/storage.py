"""Where `fit` keeps finished fits: in memory, or beside the model until that is saved."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from chainforest.errors import InputError
from chainforest.models.file.estimator_file import estimator_bytes, read_estimator
from chainforest.models.saving import FORMAT_VERSION
from reports.store import parquet
from reports.store.location import Location
from reports.store.locking import LOCK, exclusive
from reports.store.pieces import Store

SUFFIX = ".fits"


class FitStore(Store):
    """It also holds refitted estimators. `seconds` adds up the fits that it was given."""

    seconds = 0.0

    def put_fit(self, key: str, columns: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
        self.seconds += facts["fit_seconds"] + facts["predict_seconds"]
        super().put_fit(key, columns, facts)

    def put_estimator(self, key: str, estimator: Any) -> None:
        try:
            content = estimator_bytes(estimator)
        except Exception:  # a user's estimator can hold anything, and saving the model will say so
            return
        self.location.write(_name(key), content)

    def get_estimator(self, key: str, trust_code: bool) -> Any:
        """None if it is missing or damaged."""
        with suppress(Exception):
            content = self.location.read(_name(key))
            return read_estimator(content, Path(key), FORMAT_VERSION, trust_code)
        return None


class MemoryStore(FitStore):
    def __init__(self) -> None:
        self.damaged = set()
        self._pieces: dict[str, dict[str, bytes]] = {}

    def put_estimator(self, key: str, estimator: Any) -> None:
        """The graph holds it."""

    def get_estimator(self, key: str, trust_code: bool) -> None:
        return None

    def keys(self, kind: str) -> set[str]:
        return set(self._pieces.get(kind, ()))

    def _read(self, kind: str, key: str) -> bytes | None:
        return self._pieces.get(kind, {}).get(key)

    def _write(self, kind: str, key: str, table: pa.Table) -> None:
        self._pieces.setdefault(kind, {})[key] = bytes(parquet.with_checksum(table))


def folder_beside(model: Path) -> Path:
    """It will be deleted, so it must be new or one that an earlier `fit` left."""
    folder = model.with_name(model.name + SUFFIX)
    is_folder = folder.is_dir() and not folder.is_symlink()
    names = {path.name for path in folder.iterdir()} if is_folder else set()
    is_ours = is_folder and names in (set(), {LOCK}, {LOCK, "store"})
    if (folder.exists() or folder.is_symlink()) and not is_ours:
        raise InputError(
            f"fit would keep its unfinished work in {folder}, which holds something else. "
            "Choose another --out."
        )
    return folder


@contextmanager
def store_in(folder: Path | None) -> Iterator[FitStore]:
    """The folder is deleted at the end, unless an error or a kill leaves fits to go on from."""
    if folder is None:
        yield MemoryStore()
        return
    location = Location(folder)
    with exclusive(location):
        try:
            yield FitStore(location)
        except BaseException:
            if not location.exists("store"):
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder / "store", ignore_errors=True)  # while the lock marks it as ours
    shutil.rmtree(folder, ignore_errors=True)


def _name(key: str) -> str:
    return f"store/estimators/{key}.skops"
