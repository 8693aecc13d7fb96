"""NumPy's .npz archives, and SciPy's sparse ones. Nothing in them is ever unpickled."""

import math
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from chainforest.data import limits
from chainforest.data.formats.binary_file import open_binary, require_unpacked_size
from chainforest.data.formats.objects import read_object, read_vector
from chainforest.data.spelling import listed, quoted, tidy
from chainforest.data.table import StoredOutcome, Table, repeated_name
from chainforest.errors import InputError

_X_NAMES = ("x", "features", "data", "arr_0")
_Y_NAMES = ("y", "labels", "target", "targets", "label", "arr_1")
_SPARSE_PARTS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets")


def read_npz(path: Path) -> Table:
    with open_binary(path, ".npz archive") as stream:
        require_unpacked_size(path, stream, limits.MAX_FILE_BYTES)
        with np.load(stream, allow_pickle=False) as archive:
            return _Reader(path, archive).read(stream)


class _Reader:
    def __init__(self, path: Path, archive: Any) -> None:
        self.path = path
        self.archive = archive
        self.unused = set(archive.files)

    def read(self, stream: IO[bytes]) -> Table:
        y_key = self._key(_Y_NAMES)
        if {"format", "shape"} <= self.unused:
            self.unused -= {*_SPARSE_PARTS, "_is_array"}
            table = self._table(self._sparse_matrix(stream), y_key)
        elif x_key := self._key(("x_train", "train_x")):
            table = self._table(self._array(x_key), self._key(("y_train", "train_y")))
            if x_key := self._key(("x_test", "test_x")):
                table.test = self._table(self._array(x_key), self._key(("y_test", "test_y")))
        elif (x_key := self._key(_X_NAMES)) or len(others := self.unused - {y_key}) == 1:
            table = self._table(self._array(x_key or others.pop()), y_key)
        else:
            raise InputError(
                f"{self.path} holds {listed(self.archive.files) or 'no arrays'}, and none is "
                "named as the features. Save it as np.savez(file, X=X, y=y)."
            )
        if self.unused:
            table.warnings.append(
                f"In {self.path.name}, the array {listed(sorted(self.unused))} was not read."
            )
        return table

    def _key(self, names: tuple[str, ...]) -> str | None:
        found = [key for key in self.archive.files if key.lower() in names]
        if len(found) > 1:
            raise InputError(f"{self.path} holds both {listed(found)}. Remove or rename one.")
        return found[0] if found else None

    def _array(self, key: str) -> np.ndarray:
        self.unused.discard(key)
        try:
            array = np.asarray(self.archive[key])
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError(
                f"{self.path}: {quoted(key)} holds pickled objects, which are not read because "
                "they can run code. Save it as numbers or text, as with array.astype(str)."
            ) from None
        self._require_room(array.shape)
        return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array

    def _sparse_matrix(self, stream: IO[bytes]) -> Any:
        self._require_room(tuple(self.archive["shape"].tolist()))
        stream.seek(0)
        matrix = sparse.load_npz(stream)
        if hasattr(matrix, "check_format"):
            # SciPy trusts the stored indices, and would read outside its arrays.
            matrix.check_format(full_check=True)
            if (np.diff(matrix.indptr) < 0).any():
                raise ValueError("the index pointers decrease")
        return matrix

    def _require_room(self, shape: tuple[int, ...]) -> None:
        rows, width = shape[0] if shape else 1, math.prod(shape[1:])
        if rows > limits.MAX_ROWS or width > limits.MAX_SPARSE_COLUMNS:
            raise InputError(
                f"{self.path} holds an array of shape {shape}, past the limit of "
                f"{limits.MAX_ROWS:,} rows and {limits.MAX_SPARSE_COLUMNS:,} columns."
            )

    def _table(self, X: Any, y_key: str | None) -> Table:
        if X.ndim > 2 and X.size:  # images
            X = X.reshape(len(X), -1)
        table = read_object(X, str(self.path))
        table.path = self.path
        if names := self._names(("feature_names", "columns"), len(table.names)):
            table = replace(table, names=names)
        if y_key is None:
            return table
        source = f"{self.path}, array {quoted(y_key)}"
        given, shape = read_vector(self._array(y_key), source, table.rows)
        name_keys = ("label_names", "target_names", "class_names")
        key = self._key(name_keys) if shape == "matrix" else None
        if len(given.names) > 1 or (key and self._array(key).size == 1):
            given = replace(given, names=self._names(name_keys, len(given.names)) or given.names)
        table.outcome = StoredOutcome(y_key, given, shape)
        return table

    def _names(self, keys: tuple[str, ...], count: int) -> list[str] | None:
        if (key := self._key(keys)) is None:
            return None
        names = [tidy(str(name)) for name in self._array(key).ravel()]
        if len(names) != count or not all(names) or repeated_name(names):
            raise InputError(
                f"{self.path}: {quoted(key)} must hold {count} different names, one for each "
                "column. Correct or remove it."
            )
        return names
