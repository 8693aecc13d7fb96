"""Columns of one value and gaps, such as a tick or a blank, in which the gap is the other value."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.plain import dense_columns


def lone_values(X: Any, candidates: np.ndarray) -> Iterator[tuple[int, float]]:
    """Among constant columns, those with gaps, and their value. One row alone shows nothing."""
    for index, values in zip(candidates.tolist(), dense_columns(X, candidates), strict=True):
        if 1 < np.isnan(values).sum() < len(values) - 1:
            yield index, float(np.nanmax(values))


def fill_blanks(X: Any, fills: dict[int, float]) -> None:
    if not sparse.issparse(X):
        for index, fill in fills.items():
            np.nan_to_num(X[:, index], copy=False, nan=fill)
    elif fills:
        is_gap = np.isnan(X.data)
        X.data[is_gap] = [fills.get(index, np.nan) for index in X.indices[is_gap].tolist()]
        X.eliminate_zeros()
