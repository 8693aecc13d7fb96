"""What metrics and decision rules work on: some rows' labels, and what a method said of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.core.target import Kind
from chainforest.core.weighting.sums import effective, weighted_sum


@dataclass(frozen=True, eq=False)
class Truth:
    """`y` is (rows,) class numbers or (rows, labels) of 0 and 1.

    `n_labels` counts the data set's classes or labels, present in `y` or not. `positive` is the
    positive class's number where there are exactly two classes. `weights` are above 0, and only
    their ratios matter.
    """

    y: np.ndarray
    n_labels: int
    positive: int | None = None
    weights: np.ndarray | None = None

    def rows(self, rows: Any) -> "Truth":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights)

    @property
    def kind(self) -> Kind:
        return "multi-label" if self.y.ndim == 2 else "multi-class"

    @cached_property
    def effective_weights(self) -> np.ndarray | None:
        """The weights, scaled to sum to `size`. Use these wherever a prior counts as some rows."""
        return None if self.weights is None or not len(self.weights) else effective(self.weights)

    @property
    def size(self) -> float:
        """Kish's effective size: how many equal rows would say as much."""
        weights = self.effective_weights
        return len(self.y) if weights is None else float(weights.sum())

    def total(self, by_row: np.ndarray) -> Any:
        """The sum over the rows, by their effective weights."""
        weights = self.effective_weights
        return by_row.sum(axis=0) if weights is None else weighted_sum(by_row, weights)

    def mean(self, by_row: np.ndarray) -> Any:
        return self.total(by_row) / self.size

    def label_totals(self) -> np.ndarray:
        """Each label's or class's part of `size`."""
        if self.y.ndim == 2:
            return self.total(self.y)
        return np.bincount(self.y, self.effective_weights, self.n_labels)

    def rarities(self) -> np.ndarray:
        """The commonest class's total over each one's. It is 1 for a class without rows."""
        totals = self.label_totals()
        return totals.max() / np.where(totals > 0, totals, totals.max())


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Each row's k likeliest sets: (rows × k, labels) of 0 and 1, and (rows, k) probabilities."""

    sets: sparse.csr_array
    probabilities: np.ndarray

    def rows(self, rows: np.ndarray | slice) -> "LabelSets":
        n_rows, count = self.probabilities.shape
        places = np.arange(n_rows)[rows, None] * count + np.arange(count)
        return LabelSets(self.sets[places.ravel()], self.probabilities[rows])


@dataclass(frozen=True, eq=False)
class Outputs:
    """`decisions` has the form of `Truth.y`. The next two are (rows, n_labels) of floats.

    `scores` stands in for the probabilities of a method that has only a decision function: higher
    is likelier, and a class or label that the method never saw has the lowest finite float32.
    """

    decisions: np.ndarray
    probabilities: np.ndarray | None = None
    scores: np.ndarray | None = None
    label_sets: LabelSets | None = None

    def rows(self, rows: np.ndarray | slice) -> "Outputs":
        arrays = (self.probabilities, self.scores)
        probabilities, scores = (None if array is None else array[rows] for array in arrays)
        sets = self.label_sets and self.label_sets.rows(rows)
        return Outputs(self.decisions[rows], probabilities, scores, sets)

    @property
    def ranking(self) -> np.ndarray | None:
        return self.scores if self.probabilities is None else self.probabilities

    @property
    def richest(self) -> str:
        """The most that the method gave: `probabilities`, `scores` or `decisions`."""
        if self.probabilities is not None:
            return "probabilities"
        return "decisions" if self.scores is None else "scores"


def joined(parts: Sequence[Outputs]) -> Outputs:
    """One below the other, with the ranking and the label sets that all of them have."""
    kinds = {part.richest for part in parts}
    names = {"decisions", *(kinds if len(kinds) == 1 else ())}
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return Outputs(**arrays, label_sets=joined_sets(parts))


def joined_sets(parts: Sequence[Outputs]) -> LabelSets | None:
    if len(ranked := [part.label_sets for part in parts if part.label_sets]) < len(parts):
        return None
    sets = sparse.vstack([part.sets for part in ranked], format="csr")
    return LabelSets(sets, np.concatenate([part.probabilities for part in ranked]))


def in_given_precision(probabilities: np.ndarray) -> np.ndarray:
    """Doubles are stored, but `predict` compares the method's singles, in which 0.7 reaches 0.7."""
    single = probabilities.astype(np.float32)
    return single if (single == probabilities).all() else probabilities
