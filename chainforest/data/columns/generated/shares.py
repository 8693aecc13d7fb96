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
    units: np.ndarray | None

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
        units = None if context is None else context.units
        codes = None if units is None else np.unique(units, return_inverse=True)[1]
        return cls(columns, feature_folds(classes, N_FOLDS, random, context), codes)

    @property
    def width(self) -> int:
        return len(self.columns) + 1

    def shares(self, X: np.ndarray, combinations: np.ndarray) -> tuple[Lookup, np.ndarray]:
        """For each combination, the shares, and then the log of its count.

        A training row gets what a new row would: shares from other folds, and a count of the rows
        outside its own group.
        """
        return Lookup.learn(X, combinations, self.width, self._statistic)

    def _statistic(self, _: int, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        table, training = np.empty((size, self.width)), np.empty((len(cells), self.width))
        table[:, :-1] = self._means(cells, size, slice(None))
        training[:] = table[0]  # for the earliest rows, which are in no fold
        for train, held in self.folds:
            training[held, :-1] = self._means(cells, size, train)[cells[held]]
        counts = np.bincount(cells, minlength=size)
        others = counts[cells] - 1
        if self.units is not None:
            _, pairs = np.unique(self.units * size + cells, return_inverse=True)
            others = counts[cells] - np.bincount(pairs)[pairs]
        counts[0] = 0
        table[:, -1], training[:, -1] = np.log1p(counts), np.log1p(others * (cells > 0))
        return table, training

    def _means(self, cells: np.ndarray, size: int, rows: Any) -> np.ndarray:
        """Shifted to the mean of all rows, so that they do not give away a row's fold."""
        cells, columns = cells[rows], self.columns[:, rows]
        counts = np.bincount(cells, minlength=size)[:, None]
        sums = np.column_stack([np.bincount(cells, column, size) for column in columns])
        means = (sums - counts * sums.sum(axis=0) / max(len(cells), 1)) / (counts + SMOOTHING)
        means[0] = 0
        return (means + self._overall).clip(min=0)

    @cached_property
    def _overall(self) -> np.ndarray:
        return self.columns.mean(axis=1, dtype=np.float64)
