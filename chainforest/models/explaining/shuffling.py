"""Shuffle some columns of X among its rows, and ask the model about the rows that changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

ROWS_AT_ONCE, CELLS_AT_ONCE = 2**13, 2**23

# Columns of X, and for each row the row whose values it takes in those columns.
Shuffle = tuple[np.ndarray, np.ndarray]


class Shuffler:
    """`ask` gives the model's answers to rows, each of which depends on one row alone."""

    def __init__(self, X: Any, ask: Callable[[Any], np.ndarray]) -> None:
        self.X, self.ask = X, ask

    @cached_property
    def before(self) -> np.ndarray:
        return self.ask(self.X.copy())  # an estimator may write to its input

    def answers(self, shuffles: Iterable[Shuffle]) -> Iterator[np.ndarray]:
        """For each shuffle, the answers to all the rows."""
        for batch in self._batches(shuffles):
            blocks = [block for rows, block in batch if len(rows)]
            found, start = self.ask(self._stacked(blocks)) if blocks else self.before[:0], 0
            for rows, _ in batch:
                after = self.before.copy()
                after[rows] = found[start : (start := start + len(rows))]
                yield after

    def _batches(self, shuffles: Iterable[Shuffle]) -> Iterator[list[tuple[np.ndarray, Any]]]:
        """A shuffle may change a few rows only, and each call of a model has its cost."""
        batch, rows, cells = [], 0, 0
        for shuffle in shuffles:
            changed, block = (self._sparse if sparse.issparse(self.X) else self._dense)(*shuffle)
            batch.append((changed, block))
            rows, cells = rows + len(changed) + 1, cells + block.size
            if rows >= ROWS_AT_ONCE or cells >= CELLS_AT_ONCE:
                yield batch
                batch, rows, cells = [], 0, 0
        yield batch

    def _dense(self, columns: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, Any]:
        cells = self.X[:, columns]
        changed = np.flatnonzero(differences(cells, cells[order]).any(axis=1))
        block = self.X[changed]
        block[:, columns] = cells[order[changed]]
        return changed, block

    def _sparse(self, columns: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, Any]:
        cells = self._by_column[:, columns].tocsr()
        changed = np.flatnonzero(np.diff(differences(cells, cells[order]).indptr))
        block, taken = self.X[changed], cells[order[changed]]
        block.data[np.isin(block.indices, columns)] = 0
        places = columns[taken.indices].astype(taken.indices.dtype)
        return changed, block + sparse.csr_array((taken.data, places, taken.indptr), block.shape)

    @cached_property
    def _by_column(self) -> Any:
        return self.X.tocsc()

    def _stacked(self, blocks: Sequence[Any]) -> Any:
        if not sparse.issparse(self.X):
            return np.concatenate(blocks)
        stacked = sparse.vstack(blocks, format="csr")
        stacked.sort_indices()
        return stacked


def differences(first: Any, second: Any) -> Any:
    """Which cells differ. In dense rows, a gap equals a gap."""
    if sparse.issparse(first):
        return first != second
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
