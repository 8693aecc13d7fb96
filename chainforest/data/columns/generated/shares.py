"""Class shares and counts of categories, and of combinations of values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from chainforest.core.context import Context
from chainforest.core.folds import Fold, feature_folds
from chainforest.data.columns.generated.lookup import Lookup

N_FOLDS = 5
SMOOTHING = 5.0  # as many rows with the overall shares are added to each cell
MOST_TARGETS = 12


@dataclass(frozen=True, eq=False)
class Targets:
    """The training labels as a few columns, and the folds that hide a row's own."""

    columns: np.ndarray  # (targets, rows)
    folds: list[Fold]

    @classmethod
    def of(cls, y: Any, context: Context | None, random: np.random.Generator) -> Self:
        """Many classes or labels are projected on their leading directions."""
        y = np.asarray(y)
        classes = np.zeros(len(y), np.int64)
        if y.ndim == 1:
            names, classes = np.unique(y, return_inverse=True)
            y = classes[:, None] == np.arange(len(names) == 2, len(names))
        columns = y.T.astype(np.float32)
        if len(columns) > MOST_TARGETS:
            from sklearn.utils.extmath import randomized_svd

            # With no power iterations, the directions mix all the classes, and so tell each apart.
            columns -= columns.mean(axis=1, keepdims=True)
            _, sizes, directions = randomized_svd(columns, MOST_TARGETS, n_iter=0, random_state=0)
            columns = sizes[:, None] * (directions - directions.min(axis=1, keepdims=True))
        return cls(columns, feature_folds(classes, N_FOLDS, random, context))

    @property
    def width(self) -> int:
        return len(self.columns) + 1

    def shares(self, X: np.ndarray, combinations: np.ndarray) -> tuple[Lookup, np.ndarray]:
        """For each combination, the shares, and then the log of its count.

        A training row gets both from the other folds. A count of all rows would name its cell
        exactly, and a model could then read the row's own label from how its share differs.
        """
        return Lookup.learn(X, combinations, self.width, self._statistic)

    def _statistic(self, _: int, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        table = self._table(cells, size, slice(None))
        training = np.tile(table[0], (len(cells), 1))  # for the earliest rows, which are in no fold
        for train, held in self.folds:
            training[held] = self._table(cells, size, train)[cells[held]]
        return table, training

    def _table(self, cells: np.ndarray, size: int, rows: Any) -> np.ndarray:
        """Of some rows, but at the mean and the number of all, so that folds are alike."""
        n_rows, cells, columns = len(cells), cells[rows], self.columns[:, rows]
        counts, n_taken = np.bincount(cells, minlength=size)[:, None], max(len(cells), 1)
        sums = np.column_stack([np.bincount(cells, column, size) for column in columns])
        excess = (sums - counts * sums.sum(axis=0) / n_taken) / (counts + SMOOTHING)
        excess[0] = counts[0] = 0
        shares = (self._overall + excess).clip(min=0)
        return np.hstack([shares, np.log1p(counts * n_rows / n_taken)])

    @cached_property
    def _overall(self) -> np.ndarray:
        return self.columns.mean(axis=1, dtype=np.float64)
