"""Columns that were constant in training, and so must have no effect on later rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.plain import text_columns
from chainforest.data.dataset import Feature
from chainforest.portable.cells import storing_zeros


@dataclass(frozen=True, eq=False)
class Constants:
    """The `columns` with at most one value in training. They stay, so no other column moves.

    Anything but a column's one value becomes its `others`: that value, or a gap where training had
    gaps. Both are NaN for an empty column, and for a constant text, which so counts as blank.
    """

    columns: np.ndarray
    values: np.ndarray
    others: np.ndarray

    @classmethod
    def learn(cls, X: Any, features: Sequence[Feature]) -> Self:
        low, high, has_gaps = ranges(X)
        is_constant, texts = ~(low < high), text_columns(features)
        is_constant[texts] &= ~has_gaps[texts]
        low[texts] = np.nan
        columns = np.flatnonzero(is_constant)
        return cls(columns, low[columns], np.where(has_gaps, np.nan, low)[columns])

    def transform(self, X: Any) -> Any:
        """This is X itself when X needs no change."""
        if not len(self.columns):
            return X
        if not sparse.issparse(X):
            new = np.where((old := X[:, self.columns]) == self.values, old, self.others)
            if not np.array_equal(old, new, equal_nan=True):
                X = X.copy()
                X[:, self.columns] = new
            return X
        full = storing_zeros(X, self.columns[self.values != 0])
        cells = np.flatnonzero(np.isin(full.indices, self.columns))
        old, places = full.data[cells], self.columns.searchsorted(full.indices[cells])
        full.data[cells] = new = np.where(old == self.values[places], old, self.others[places])
        full.eliminate_zeros()
        return X if np.array_equal(old, new, equal_nan=True) else full


def ranges(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's least and greatest value, or NaN if it has none, and whether it has gaps."""
    if not sparse.issparse(X):
        low, high = (end.reduce(X, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
        return low, high, np.isnan(X.min(axis=0, initial=0))
    has_zeros = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    low, high = np.tile(np.where(has_zeros, 0, np.nan).astype(np.float32), (2, 1))
    with np.errstate(invalid="ignore"):
        np.fmin.at(low, X.indices, X.data)
        np.fmax.at(high, X.indices, X.data)
    return low, high, np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1]) > 0
