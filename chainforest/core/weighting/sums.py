"""Scaling weights, and summing rows by them. Weights of None are equal."""

from typing import Any

import numpy as np

from chainforest.core.blocks import row_blocks


def mean_one(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Scaled to a mean of 1. Equal ones are whole numbers, so that their sums are counts."""
    return np.ones(n_rows, np.int64) if weights is None else weights / weights.mean()


def effective(weights: np.ndarray) -> np.ndarray:
    """Scaled so that their sum is `effective_size`."""
    relative = weights / np.float64(weights.max())
    return relative * (relative.sum() / (relative @ relative))


def effective_size(weights: np.ndarray) -> float:
    """Kish's, (Σw)² / Σw²: how many equal rows would say as much."""
    return float(effective(weights).sum())


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each row of `values` times its weight."""
    return values if weights is None else (values.T * weights).T


def weighted_sum(by_row: np.ndarray, weights: np.ndarray) -> Any:
    """Over the rows of a vector or a matrix, which is never copied whole."""
    if by_row.ndim == 1:
        return (weights * by_row).sum()  # in the order of `size`, so that a mean of ones is 1
    return np.sum([weights[rows] @ by_row[rows] for rows in row_blocks(by_row.shape)], axis=0)
