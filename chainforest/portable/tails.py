"""The step before scaling, after which no far value can swamp a column, or a column the others."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from chainforest.portable.cells import storing_zeros

# The root mean square of the distances from the median, over their median. A normal column has 1.5.
SKEWED_FROM = 2.0
FEWEST_VALUES = 10  # other than the median, to judge that by
FARTHEST = 6  # median distances, up to which a distance counts beside the rank
LEVELS = np.linspace(0, 1, 65)


@dataclass(frozen=True, eq=False)
class Tails:
    """Changes each column by a function that never falls, and leaves most training values alone.

    - A value outside the training range, from `low` to `high`, stops at its end.
    - The `skewed` columns become bell-shaped: each one's row of `knots` is mapped to `LEVELS`.
    - Then `usual` is subtracted: the value that most rows have, if one does. Standardised, a rare
      other value would be huge, while scalers are gentle with a column that is mostly zero.

    Only the values decide, not how they are stored. A mostly zero column keeps its zeros.
    """

    low: np.ndarray
    high: np.ndarray
    skewed: np.ndarray
    knots: np.ndarray
    usual: np.ndarray

    @classmethod
    def learn(cls, X: Any, shares: np.ndarray | None = None) -> Self:
        """`X` is finite. The columns that `shares` marks may lie anywhere from 0 to 1."""
        n_rows, width = X.shape
        X = sparse.csc_array(X) if sparse.issparse(X) else X
        low, high = (flat(end).astype(np.float32) for end in (X.min(axis=0), X.max(axis=0)))
        filled, ones = flat((X != 0).sum(axis=0)), flat((X == 1).sum(axis=0))
        is_open = (ones < filled) & (filled >= min(FEWEST_VALUES, n_rows / 2))
        if shares is not None:
            low[shares], high[shares], is_open[shares] = 0, 1, False
        knots, usual = {}, np.zeros(width, np.float32)
        for column in np.flatnonzero(is_open).tolist():
            values, counts = _distinct(X, column)
            common = values[counts.argmax()]
            if (found := _knots(values, counts)) is not None:
                knots[column], common = found, np.interp(common, found, LEVELS)
            usual[column] = common if counts.max() > n_rows / 2 else 0
        usual[high.astype(np.float64) - low > np.finfo(np.float32).max] = 0  # it would overflow
        stacked = np.reshape(list(knots.values()), (-1, len(LEVELS)))
        return cls(low, high, np.array(list(knots), np.int64), stacked, usual)

    def transform(self, X: Any) -> Any:
        """A float32 copy, which is CSR if `X` is sparse."""
        if not sparse.issparse(X):
            X = np.clip(X, self.low, self.high).astype(np.float32, copy=False)
            for column, knots in zip(self.skewed.tolist(), self.knots, strict=True):
                X[:, column] = np.interp(X[:, column], knots, LEVELS)
            return np.subtract(X, self.usual, out=X)
        X = storing_zeros(X.tocsr().astype(np.float32, copy=False), self._moving_zero())
        np.clip(X.data, self.low[X.indices], self.high[X.indices], out=X.data)
        cells = np.flatnonzero(np.isin(X.indices, self.skewed))
        cells = cells[np.argsort(X.indices[cells])]
        # A row of word counts has few of its thousands of skewed columns.
        filled, starts = np.unique(X.indices[cells], return_index=True)
        places = self.skewed.searchsorted(filled)
        for column, place in zip(np.split(cells, starts)[1:], places, strict=True):
            X.data[column] = np.interp(X.data[column], self.knots[place], LEVELS)
        X.data -= self.usual[X.indices]
        X.eliminate_zeros()
        return X

    def _moving_zero(self) -> np.ndarray:
        """The columns in which 0 becomes another value."""
        zeros = np.zeros_like(self.low).clip(self.low, self.high)
        zeros[self.skewed] = 0
        for place in np.flatnonzero(self.knots[:, 0] < 0):
            zeros[self.skewed[place]] = np.interp(0, self.knots[place], LEVELS)
        return np.flatnonzero(zeros != self.usual)


def flat(row: Any) -> np.ndarray:
    """A sum or an extreme of each column, however the matrix was stored."""
    return (row.toarray() if sparse.issparse(row) else np.asarray(row)).ravel().astype(np.float64)


def _distinct(X: Any, column: int) -> tuple[np.ndarray, np.ndarray]:
    """A column's values in order, and how many rows have each."""
    if not sparse.issparse(X):
        values, counts = np.unique(X[:, column], return_counts=True)
        return values.astype(np.float64), counts
    stored = X.data[X.indptr[column] : X.indptr[column + 1]]
    values, counts = np.unique(np.append(stored, 0), return_counts=True)
    counts[values == 0] += X.shape[0] - len(stored) - 1
    return values[counts > 0].astype(np.float64), counts[counts > 0]


def _knots(values: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """For a skewed column, the values at even steps of its new scale.

    That scale is the normal score of a value's rank, plus a little of its bounded distance from
    the median. Ranks alone would close the gap between two clusters.
    """
    below = counts.cumsum()
    away = values - values[below.searchsorted(below[-1] / 2)]
    distances = np.abs(away[away != 0]).repeat(counts[away != 0])
    if len(distances) < FEWEST_VALUES:
        return None
    typical = np.median(distances)
    if np.sqrt(np.square(distances).mean()) < SKEWED_FROM * typical:
        return None
    scores = ndtri((below - counts / 2) / below[-1])
    scores += (away / typical).clip(-FARTHEST, FARTHEST) / 3
    return np.interp(scores[0] + LEVELS * (scores[-1] - scores[0]), scores, values)
