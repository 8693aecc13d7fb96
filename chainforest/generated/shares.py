"""Class shares and counts of categories, and of combinations of values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from chainforest.core.context import Context, context_of_rows, weights_of
from chainforest.core.folds import Fold, feature_folds
from chainforest.core.weighting.sums import weighted
from chainforest.generated.lookup import Lookup

N_PARTS, N_FOLDS = 16, 5
SMOOTHING = 5.0  # as many rows with the overall shares are added to each cell
MOST_TARGETS = 12


@dataclass(frozen=True, eq=False)
class Targets:
    """The training labels as a few columns. `classes` are zeros for labels.

    The held-out rows of each of the `folds` get their shares from its training rows.
    """

    columns: np.ndarray  # (targets, rows)
    classes: np.ndarray
    context: Context | None
    folds: Sequence[Fold] = ()

    @classmethod
    def of(cls, y: Any, context: Context | None) -> Self:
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
        return cls(columns, classes, context)

    def of_rows(self, rows: np.ndarray) -> Self:
        context = context_of_rows(self.context, rows)
        return type(self)(self.columns[:, rows], self.classes[rows], context)

    def in_order(self, random: np.random.Generator, outer: Fold | None = None) -> Self:
        """A row's shares come from the parts before its own, in a random order or that of time.

        Then no label has a path back to its own row. Rows that `outer` holds out come last.
        """
        folds = self._folds(N_PARTS, random, outer)
        parts = [held for _, held in folds]
        # Folds in time order leave the first rows out. Rows that share one time get no such folds.
        if sum(map(len, parts)) == len(outer[0] if outer else self.classes):
            folds = [(np.concatenate(parts[:n]), parts[n]) for n in range(1, len(parts))]
        return replace(self, folds=[*folds, outer] if outer else folds)

    def in_folds(self, random: np.random.Generator, outer: Fold | None = None) -> Self:
        """A row's shares come from all other folds, so trees can come to work its label out.

        Only rows that `outer` holds out, whose labels are in no share, show when that begins.
        """
        folds = self._folds(N_FOLDS, random, outer)
        return replace(self, folds=[*folds, outer] if outer else folds)

    def _folds(self, count: int, random: np.random.Generator, outer: Fold | None) -> list[Fold]:
        rows = outer[0] if outer else np.arange(len(self.classes))
        found = feature_folds(
            self.classes[rows], count, random, context_of_rows(self.context, rows)
        )
        return [(rows[train], rows[held]) for train, held in found]

    @property
    def width(self) -> int:
        return len(self.columns) + 1

    def shares(self, X: np.ndarray, combinations: np.ndarray) -> tuple[Lookup, np.ndarray]:
        """For each combination, the shares, and then the log of its count."""
        return Lookup.learn(X, combinations, self.width, self._statistic)

    def _statistic(self, _: int, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        table = self._table(cells, size, slice(None))
        training = np.tile(table[0], (len(cells), 1))  # the first rows are in no fold
        for train, held in self.folds:
            training[held] = self._table(cells, size, train)[cells[held]]
        return table, training

    def _table(self, cells: np.ndarray, size: int, rows: Any) -> np.ndarray:
        """Of some rows, but at the mean and the number of all, so that folds are alike."""
        n_rows, cells, columns = len(cells), cells[rows], self.columns[:, rows]
        counts, n_taken = np.bincount(cells, minlength=size)[:, None], max(len(cells), 1)
        masses, usual = counts, np.ones((size, 1))
        if (weights := weights_of(self.context, rows)) is not None:
            # The added rows weigh as the cell's own do, so one heavy row is still only one row.
            masses = np.bincount(cells, weights, size)[:, None]
            np.divide(
                np.bincount(cells, weights**2, size)[:, None], masses, usual, where=counts > 0
            )
        sums = np.column_stack([np.bincount(cells, weighted(c, weights), size) for c in columns])
        expected = masses * sums.sum(axis=0) / (masses.sum() or 1)
        excess = (sums - expected) / (masses + SMOOTHING * usual)
        excess[0] = counts[0] = 0
        shares = (self._overall + excess).clip(min=0)
        return np.hstack([shares, np.log1p(counts * n_rows / n_taken)])

    @cached_property
    def _overall(self) -> np.ndarray:
        if (weights := weights_of(self.context)) is None:
            return self.columns.mean(axis=1, dtype=np.float64)
        return self.columns @ weights / weights.sum()
