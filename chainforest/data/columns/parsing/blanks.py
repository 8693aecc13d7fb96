"""Columns of one value and gaps, such as a tick or a blank, in which the gap is the other value."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_CELLS = 1 << 22


def lone_values(X: Any) -> Iterator[tuple[int, float]]:
    """Each column that has gaps and one value, with that value. One row alone shows nothing."""
    gapped = _columns_with_gaps(X)
    if not len(gapped):
        return
    if sparse.issparse(X):
        part = X[:, gapped].tocsc()
        low = np.fmin.reduceat(part.data, part.indptr[:-1])
        high = np.fmax.reduceat(part.data, part.indptr[:-1])
        zeros = np.where(np.diff(part.indptr) < X.shape[0], 0, np.nan)
        low, high = np.fmin(low, zeros), np.fmax(high, zeros)
    else:
        low, high = np.fmin.reduce(X)[gapped], np.fmax.reduce(X)[gapped]
    for index in np.flatnonzero(low == high).tolist():
        cells = part[:, [index]].data if sparse.issparse(X) else X[:, gapped[index]]
        if 1 < np.isnan(cells).sum() < X.shape[0] - 1:
            yield int(gapped[index]), float(low[index])


def empty_columns(X: Any) -> list[int]:
    if sparse.issparse(X):
        return np.flatnonzero(np.bincount(X.indices[np.isnan(X.data)]) == X.shape[0]).tolist()
    return [
        index for index in np.flatnonzero(np.isnan(X[0])).tolist() if np.isnan(X[:, index]).all()
    ]


def _columns_with_gaps(X: Any) -> np.ndarray:
    if sparse.issparse(X):
        return np.unique(X.indices[np.isnan(X.data)])
    return np.flatnonzero(np.isnan(X.min(axis=0)))


def fill_blanks(X: Any, fills: dict[int, float]) -> None:
    if not fills:
        return
    by_column = np.full(X.shape[1], np.nan, dtype=np.float32)
    by_column[list(fills)] = list(fills.values())
    if sparse.issparse(X):
        is_gap = np.isnan(X.data)
        X.data[is_gap] = by_column[X.indices[is_gap]]
        X.eliminate_zeros()
        return
    step = max(_BLOCK_CELLS // X.shape[1], 1)
    for start in range(0, len(X), step):
        block = X[start : start + step]
        np.copyto(block, by_column, where=np.isnan(block))
