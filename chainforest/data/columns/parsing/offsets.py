"""Keeping apart large numbers that differ only in digits which a 32-bit float rounds off."""

from typing import Any

import numpy as np
from scipy import sparse

# Up to here, a 32-bit float holds every whole number.
_EXACT_WHOLES = 2**24
_FEW_STEPS = 1000


def suspect_columns(X: Any, exact_head: np.ndarray) -> np.ndarray:
    """The columns that need a closer look: large ones, and those whose first rows are crowded."""
    if sparse.issparse(X):
        # An offset fills in the zeros, so it is for columns that have few.
        large = np.bincount(X.indices[np.abs(X.data) >= _EXACT_WHOLES])
        return np.flatnonzero(2 * large >= X.shape[0])
    is_large = np.fmax(np.fmax.reduce(X), -np.fmin.reduce(X)) >= _EXACT_WHOLES
    rounded = np.flatnonzero((np.abs(exact_head - X[: len(exact_head)]) > 0).any(axis=0))
    # Without zeros, which often stand for 'no reading'. Sorting puts the gaps last.
    ordered = np.sort(np.where(exact_head == 0, np.nan, exact_head)[:, rounded], axis=0)
    counts = (~np.isnan(ordered)).sum(axis=0)
    low, high = (ordered[counts * quarter // 4, range(len(rounded))] for quarter in (1, 3))
    return np.union1d(np.flatnonzero(is_large), rounded[high - low < _FEW_STEPS * _step(high)])


def find_offset(cells: np.ndarray) -> tuple[float, bool]:
    """What to subtract, 0 for nothing; and whether values that matter still fall together."""
    distinct = np.unique(cells[np.isfinite(cells)])
    if not (merged := _merged(distinct)):
        return 0, False
    middle = float(distinct[len(distinct) // 2])
    spread = np.median(np.abs(distinct - middle))
    # Among many measurements some always agree in seven digits, and nothing is lost by it.
    loses_wholes = abs(middle) >= _EXACT_WHOLES and spread < abs(middle) / 4
    if not loses_wholes and spread >= _FEW_STEPS * _step(middle):
        return 0, False
    offset, remaining = middle, _merged(distinct - middle)
    if distinct[0] >= 0:
        # Some estimators refuse negative values. Converted rows are known by lying nearer to 0
        # than to the offset, which rules out a lowest value far below the others.
        lowest = float(distinct[0]) if middle < 1.5 * distinct[0] else 0
        if (above := _merged(distinct - lowest)) <= remaining + len(distinct) // 100:
            offset, remaining = lowest, above
    is_still_crowded = 4 * remaining > len(distinct)
    return (offset if remaining < merged else 0), is_still_crowded


def _merged(distinct: np.ndarray) -> int:
    return int((np.diff(distinct.astype(np.float32)) == 0).sum())


def _step(values: Any) -> Any:
    """The distance to the next 32-bit float."""
    return np.spacing(np.abs(values).astype(np.float32)).astype(np.float64)
