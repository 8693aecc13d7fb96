"""Columns of one value and gaps, such as a tick or a blank, in which the gap is the other value."""

from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.dataset import Feature, TextFeature


def count_blanks_as_values(
    X: Any, features: list[Feature], constant: np.ndarray
) -> dict[int, float]:
    """In the `constant` columns, the gaps become a number or a category, in place."""
    fills: dict[int, float] = {}
    for index, values in zip(constant.tolist(), dense_columns(X, constant), strict=True):
        if not 1 < np.isnan(values).sum() < len(values) - 1:  # one row alone shows nothing
            continue
        name, categories = features[index]
        if categories is None:
            fills[index] = 0.0 if np.nanmax(values) else 1.0
        elif not isinstance(features[index], TextFeature):
            categories = tuple(dict.fromkeys([*categories, ""]))
            features[index], fills[index] = Feature(name, categories), float(categories.index(""))
    fill_blanks(X, fills)
    return fills


def fill_blanks(X: Any, fills: dict[int, float]) -> None:
    if not sparse.issparse(X):
        for index, fill in fills.items():
            np.nan_to_num(X[:, index], copy=False, nan=fill)
    elif fills:
        is_gap = np.isnan(X.data)
        X.data[is_gap] = [fills.get(index, np.nan) for index in X.indices[is_gap].tolist()]
        X.eliminate_zeros()
