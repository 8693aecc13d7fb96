"""Feature scaling that depends on a matrix's values alone, never on how it is stored."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from scipy import sparse

from chainforest.portable.cells import SPARSE_BELOW_DENSITY, dense
from chainforest.portable.tails import Tails, flat

# Single precision ends at 3.4e38. This leaves room for a weighted sum of a row's features.
LARGEST = np.float32(1e30)
HALF = np.float32(0.5)


class FeatureScaler:
    """Drop constant columns, centre the mostly non-zero ones, and bring all to a similar size.

    Mostly zero columns and 0/1 columns are only divided by their largest magnitude: that keeps
    sparse data sparse, and does not blow up rare words. The output is CSR or dense according to
    the training data's density, so sparse and dense inputs give the same model. A new value
    that scaling would take past ±`LARGEST` stops there.

    A `robust` one first draws in far values and skewed columns, with `Tails`. With `text`, columns
    within [0, 1] are weights of n-grams, and are treated as mostly zero however full they are.
    """

    tails: Tails | None = None

    def __init__(
        self,
        spread: Literal["deviation", "range", "none"],
        robust: bool = False,
        text: bool | None = None,
    ) -> None:
        self.spread, self.robust, self.text = spread, robust, text

    def fit(self, X: Any) -> "FeatureScaler":
        low, high = flat(X.min(axis=0)), flat(X.max(axis=0))
        self.columns = np.flatnonzero(low < high) if (low < high).any() else np.array([0])
        X, is_term = X[:, self.columns], ((low >= 0) & (high <= 1))[self.columns] & bool(self.text)
        if self.robust:
            self.tails = Tails.learn(X, is_term)
            X = self.tails.transform(X)
        filled = flat((X != 0).sum(axis=0)) / X.shape[0]
        self.keep_sparse = bool(filled.mean() < SPARSE_BELOW_DENSITY)
        centre, scale = np.zeros(len(filled)), np.ones(len(filled))
        if self.spread != "none":
            ones = flat((X == 1).sum(axis=0)) / X.shape[0]
            measured = np.flatnonzero((filled > 0.5) & (ones < filled) & ~is_term)
            scale = np.maximum(-flat(X.min(axis=0)), flat(X.max(axis=0)))
            for block, values in dense_blocks(X, measured):
                centre[block] = values.mean(axis=0)
                scale[block] = (
                    values.std(axis=0) if self.spread == "deviation" else np.ptp(values, 0)
                )
        self.centre = centre.astype(np.float32)
        scale = np.minimum(scale, np.finfo(np.float32).max)  # a range can be twice that
        self.scale = np.where(scale > 1e-30, scale, 1).astype(np.float32)
        return self

    def transform(self, X: Any) -> Any:
        X, centre, scale = X[:, self.columns], self.centre, self.scale
        if self.tails:
            X = self.tails.transform(X)
        if np.abs(centre).max() > LARGEST:  # the difference of two halves cannot overflow
            X, centre, scale = X * HALF, centre * HALF, scale * HALF
        with np.errstate(over="ignore"):
            if self.keep_sparse:
                X = _sparse_scaled(X, centre, scale)
            else:
                X = np.ascontiguousarray((dense(X) - centre) / scale)
        return X if self.spread == "none" else bounded(X)


def dense_blocks(X: Any, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A few of the `columns` at a time, with their values in double precision."""
    for block in np.array_split(columns, 1 + len(columns) // 32):
        yield block, np.array(dense(X[:, block]), dtype=np.float64, order="C")


def bounded(X: Any) -> Any:
    """Clip the values to ±`LARGEST`, in place."""
    values = X.data if sparse.issparse(X) else X
    np.clip(values, -LARGEST, LARGEST, out=values)
    return X


def _sparse_scaled(X: Any, centre: np.ndarray, scale: np.ndarray) -> Any:
    X = sparse.csr_array(X)
    if centre.any():
        every_row = sparse.csr_array(np.ones((X.shape[0], 1), np.float32))
        X = X - every_row @ sparse.csr_array(centre[None])
    X.sort_indices()
    X.data = X.data / scale[X.indices]
    X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return X
