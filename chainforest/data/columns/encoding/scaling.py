"""Bringing encoded columns to a common scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.core.blocks import row_blocks

# A new value stops here, where its square is still finite in single precision.
_LARGEST = 1e15
# Double precision cannot overflow, but all the rows at once would treble the memory.
_CELLS_AT_ONCE = 2**22
# The variance of a text's columns together, unless the other columns have more.
_TEXT_VARIANCE = 16
# A rarer value than this is scaled as if it were this common, or it would swamp the other columns.
_RARE = 0.1


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x - centre) / scale. Sparse training rows are not centred, so such input stays sparse."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def standard(cls, X: Any, texts: Sequence[int]) -> Self:
        """Mean 0 and variance 1. X ends in blocks of text, whose widths are `texts`.

        The columns of a block share one scale. Apart, a text's hundreds of faint columns would
        drown both its strong ones and the rest of the table.
        """
        mean, variance, filled = _moments(X)
        others = start = X.shape[1] - sum(texts)
        variance[:others] /= np.where(filled > 0, filled / _RARE, 1).clip(max=1)[:others]
        for width in texts:
            block = variance[start : start + width]
            block[:] = block.sum() / max(others, _TEXT_VARIANCE)
            start += width
        return cls(np.zeros_like(mean) if sparse.issparse(X) else mean, _root(variance))

    @classmethod
    def beside_ngrams(cls, X: Any) -> Self:
        """As large as a text's TF-IDF, so that one penalty or one kernel suits both.

        The columns that are mostly filled are centred, and have a variance of 1 together. In the
        others, zero stays zero and the rest have a mean square of 1, as an indicator has already.
        """
        mean, variance, filled = _moments(X)
        is_full = filled > 0.5
        squares = (variance + mean**2) / np.where(filled > 0, filled, 1)
        if sparse.issparse(X):
            return cls(np.zeros_like(mean), _root(squares * np.where(is_full, is_full.sum(), 1)))
        return cls(mean * is_full, _root(np.where(is_full, variance * is_full.sum(), squares)))

    def transform(self, X: Any) -> Any:
        if sparse.issparse(X):
            if self.centre.any():
                return self.transform(X.toarray())
            values = _bounded(X.data / self.scale[X.indices])
            return type(X)((values, X.indices.copy(), X.indptr.copy()), shape=X.shape)
        scaled = np.empty(X.shape, np.float32)
        for rows in row_blocks(X.shape, _CELLS_AT_ONCE):
            scaled[rows] = _bounded((X[rows] - self.centre) / self.scale)
        return scaled


def _moments(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, variance, and share of values that are not 0."""
    rows, width = max(X.shape[0], 1), X.shape[1]
    if sparse.issparse(X):
        mean = np.bincount(X.indices, X.data, width) / rows
        absent = rows - np.bincount(X.indices, minlength=width)
        squares = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, width) + absent * mean**2
        filled = np.bincount(X.indices[X.data != 0], minlength=width)
    else:
        mean = X.sum(axis=0, dtype=np.float64) / rows
        squares = np.zeros(width)
        for part in row_blocks(X.shape, _CELLS_AT_ONCE):
            squares += ((X[part] - mean) ** 2).sum(axis=0)
        filled = np.count_nonzero(X, axis=0)
    # A constant column's variance is rounding error.
    variance = np.where(squares / rows > (1e-9 * mean) ** 2, squares / rows, 0)
    return mean, variance, filled / rows


def _root(variance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variance > 0, variance, 1))


def _bounded(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -_LARGEST, _LARGEST, out=values).astype(np.float32)
