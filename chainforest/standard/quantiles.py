"""Columns as their ranks among the training rows, which no outlier or skew can distort."""

from dataclasses import dataclass
from typing import Self

import numpy as np

N_KNOTS = 65
MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Quantiles:
    """`knots` is (columns, knots). Equal knots share the mean of their `ranks`."""

    knots: np.ndarray
    ranks: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray) -> Self:
        sample = X[:: 1 + len(X) // MOST_ROWS].astype(np.float64)
        knots = np.quantile(sample, np.linspace(0, 1, N_KNOTS), axis=0).T
        ranks = [row.searchsorted(row) + row.searchsorted(row, "right") - 1 for row in knots]
        return cls(knots, np.array(ranks) / (2 * (N_KNOTS - 1)))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """From 0 to 1, and straight between the knots."""
        ranked = np.empty(X.shape, np.float32)
        for column, (knots, ranks) in enumerate(zip(self.knots, self.ranks, strict=True)):
            ranked[:, column] = np.interp(X[:, column], knots, ranks)
        return ranked
