"""Putting columns of numbers together as the matrix X."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from chainforest.data.columns.parsing.markers import missing_numbers
from chainforest.data.columns.parsing.offsets import find_offset, suspect_columns
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.errors import InputError

_BLOCK_CELLS = 1 << 22
_HEAD_ROWS = 256


@dataclass
class Columns:
    """A table's feature columns as numbers, with all their digits. An index is a place in X."""

    table: Table
    columns: Sequence[int]
    options: ReadOptions
    # By the table's column, the numbers that replace its cells.
    converted: dict[int, pa.ChunkedArray] = field(default_factory=dict)
    # The indices of codes and times, to which the numbers in --missing do not apply.
    unmarked: set[int] = field(default_factory=set)

    def put(self, index: int, cells: np.ndarray) -> None:
        self.converted[self.columns[index]] = pa.chunked_array([cells])
        self.unmarked.add(index)

    def exact(self, index: int) -> np.ndarray:
        cells = self._cells(self.columns[index]).to_numpy().astype(np.float64)
        if index not in self.unmarked:
            cells[np.isin(cells, missing_numbers(self.options, self.table))] = np.nan
        return cells

    def training_matrix(self, given: dict[int, float]) -> tuple[Any, dict[int, float]]:
        """X and its offsets: the `given` ones, and those that keep values from running together."""
        X = self._narrowed()
        if not (offsets := self._needed_offsets(X) | given):
            return self._finished(X), {}
        del X  # or two would be in memory at once
        return self.matrix(offsets), offsets

    def matrix(self, offsets: Mapping[int, float]) -> Any:
        shifted = replace(self, converted={**self.converted}, unmarked={*self.unmarked})
        for index, offset in offsets.items():
            shifted.put(index, self.exact(index) - offset)
        return shifted._finished(shifted._narrowed())

    def _narrowed(self) -> Any:
        # Overflow shows as an infinity, which is reported later with its place.
        with np.errstate(over="ignore"):
            return self._sparse() if sparse.issparse(self.table.matrix) else self._dense()

    def _finished(self, X: Any) -> Any:
        with np.errstate(over="ignore"):
            markers = np.array(missing_numbers(self.options, self.table), dtype=np.float32)
        if len(markers):
            is_marked = np.ones(len(self.columns), dtype=bool)
            is_marked[list(self.unmarked)] = False
            if sparse.issparse(X):
                X.data[np.isin(X.data, markers) & is_marked[X.indices]] = np.nan
            else:
                X[np.isin(X, markers) & is_marked] = np.nan
        _require_finite(self.table, self.columns, X)
        return X

    def _needed_offsets(self, X: Any) -> dict[int, float]:
        head = np.empty(0) if sparse.issparse(X) else self._block(0, _HEAD_ROWS)
        if head.dtype == np.float32:
            return {}
        with np.errstate(over="ignore", invalid="ignore"):
            found = {i: find_offset(self.exact(i)) for i in suspect_columns(X, head).tolist()}
        if crowded := [self.columns[i] for i, (_, is_crowded) in found.items() if is_crowded]:
            names = [self.table.names[column] or str(column + 1) for column in crowded]
            self.table.warnings.append(
                f"Values in column {listed(names)} differ only in digits that a 32-bit float "
                "rounds off. Subtract an offset or rescale them, or use --drop."
            )
        return {index: offset for index, (offset, _) in found.items() if offset}

    def _cells(self, column: int) -> pa.ChunkedArray:
        return self.converted[column] if column in self.converted else self.table.cells(column)

    def _dense(self) -> np.ndarray:
        X = np.empty((self.table.rows, len(self.columns)), dtype=np.float32)
        # By blocks, because writing whole columns into rows would miss the cache at every cell.
        step = max(_BLOCK_CELLS // len(self.columns), 1024)
        for start in range(0, len(X), step):
            X[start : start + step] = self._block(start, step)
        return X

    def _block(self, start: int, rows: int) -> np.ndarray:
        if self.table.matrix is None:
            return np.stack([self._cells(c).slice(start, rows).to_numpy() for c in self.columns]).T
        block = self.table.matrix[start : start + rows]
        block = block if isinstance(self.columns, range) else block[:, self.columns]
        if self.converted:
            block = block.astype(np.float64)
            for index, column in enumerate(self.columns):
                if column in self.converted:
                    block[:, index] = self.converted[column].slice(start, rows).to_numpy()
        return block

    def _sparse(self) -> Any:
        table, columns, converted = self.table, self.columns, self.converted
        X = table.matrix if isinstance(columns, range) else table.matrix[:, columns]
        if converted:
            changed = [index for index, column in enumerate(columns) if column in converted]
            kept = np.delete(np.arange(len(columns)), changed)
            replacements = [
                sparse.csc_array(converted[columns[index]].to_numpy()[:, None]) for index in changed
            ]
            X = sparse.hstack([X[:, kept].tocsc(), *replacements], format="csc")
            X = X[:, np.argsort(np.concatenate([kept, changed]))]
        return _canonical(X)


def as_codes(positions: np.ndarray) -> np.ndarray:
    """Positions among categories as cells of X, with NaN for -1."""
    return np.where(positions < 0, np.nan, positions).astype(np.float32)


def stack_rows(first: Any, second: Any) -> Any:
    """Both matrices' rows, sparse if the first is."""
    if sparse.issparse(first):
        return _canonical(sparse.vstack([first, sparse.csr_array(second)]))
    return np.concatenate([first, second.toarray() if sparse.issparse(second) else second])


def with_columns(X: Any, blocks: Sequence[np.ndarray]) -> Any:
    if not blocks:
        return X
    if sparse.issparse(X):
        return _canonical(sparse.hstack([X, *map(sparse.csr_array, blocks)]))
    return np.hstack([X, *blocks])


def _canonical(X: Any) -> Any:
    """A CSR copy in one fixed form, so that equal data has equal bytes."""
    X = sparse.csr_array(X, dtype=np.float32, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    if X.nnz > np.iinfo(np.int32).max:
        raise InputError("The data has more than 2 billion non-zero cells. Use a sample.")
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def _require_finite(table: Table, columns: Sequence[int], X: Any) -> None:
    cells = X.data if sparse.issparse(X) else X.reshape(-1)
    # By the extremes, because a mask of the whole would add a quarter of the matrix to the peak.
    if not any(np.isinf(end.reduce(cells, initial=0)) for end in (np.fmin, np.fmax)):
        return
    first = int(np.isinf(cells).argmax())
    if sparse.issparse(X):
        row, index = int(np.searchsorted(X.indptr, first, side="right")) - 1, X.indices[first]
    else:
        row, index = divmod(first, X.shape[1])
    raise table.error(
        row,
        columns[index],
        "the value is infinite, or beyond ±3.4e38, the range of a 32-bit float. "
        "Rescale the column, or list the value as missing, as in --missing inf,-inf.",
    )
