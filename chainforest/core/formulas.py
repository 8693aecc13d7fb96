"""The metrics' arithmetic: scikit-learn's values, without its overhead or its copies.

A function returns NaN where its metric is undefined. Matrices are read in blocks, so the memory
needed does not grow with rows times labels. Rows count by their weights, as with `sample_weight`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import cast

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.outputs import Outputs, Truth

# scikit-learn's bound for float64. One certain mistake then costs 36, and not infinity.
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)

ByRow = Callable[[Truth, Outputs], np.ndarray]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Of counts. 0/0 is 0, as with scikit-learn's `zero_division=0`."""
    return above / np.where(below > 0, below, 1)


def remainder(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """`whole` - `part`, and exactly 0 where sums of weights differ only by their rounding."""
    left = whole - part
    return np.where(left > 1e-11 * whole, left, 0)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """Over the last axis, without the NaNs. NaN if there is nothing else."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.count_nonzero(~np.isnan(values), axis=-1)


# One value for each row


def _in_blocks(by_row: ByRow) -> ByRow:
    @wraps(by_row)
    def blockwise(truth: Truth, outputs: Outputs) -> np.ndarray:
        parts = row_blocks((len(truth.y), truth.n_labels))
        return np.concatenate([by_row(truth.rows(rows), outputs.rows(rows)) for rows in parts])

    return blockwise


@_in_blocks
def all_right(truth: Truth, outputs: Outputs) -> np.ndarray:
    right = truth.y == outputs.decisions
    return right.all(axis=1) if right.ndim == 2 else right


@_in_blocks
def wrong_labels(truth: Truth, outputs: Outputs) -> np.ndarray:
    return (truth.y != outputs.decisions).sum(axis=1)


@_in_blocks
def row_f1(truth: Truth, outputs: Outputs) -> np.ndarray:
    hits = np.logical_and(truth.y, outputs.decisions).sum(axis=1)
    return _ratio(2 * hits, truth.y.sum(axis=1) + outputs.decisions.sum(axis=1))


@_in_blocks
def row_jaccard(truth: Truth, outputs: Outputs) -> np.ndarray:
    both, either = (join(truth.y, outputs.decisions) for join in (np.logical_and, np.logical_or))
    return _ratio(both.sum(axis=1), either.sum(axis=1))


@_in_blocks
def row_log_loss(truth: Truth, outputs: Outputs) -> np.ndarray:
    """Minus the log of the probability given to what is true, averaged over the row's labels."""
    probabilities = np.asarray(outputs.probabilities, np.float64)
    if truth.y.ndim == 2:
        given = np.where(truth.y, probabilities, 1 - probabilities)
    else:
        given = np.take_along_axis(probabilities, truth.y[:, None], axis=1)
    logs = np.log(given.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    return -logs.mean(axis=1, dtype=float)


@_in_blocks
def row_brier(truth: Truth, outputs: Outputs) -> np.ndarray:
    """Squared errors: the mean over labels or two classes, and the sum over more classes."""
    actual = truth.y if truth.y.ndim == 2 else truth.y[:, None] == np.arange(truth.n_labels)
    squares = (np.asarray(outputs.probabilities, np.float64) - actual) ** 2
    return squares.mean(axis=1) if truth.y.ndim == 2 or truth.n_labels == 2 else squares.sum(axis=1)


@_in_blocks
def row_ranking_precision(truth: Truth, outputs: Outputs) -> np.ndarray:
    """The mean, over the row's labels, of the share of true labels among those ranked as high."""
    ranking, width = cast(np.ndarray, outputs.ranking), truth.n_labels
    order = np.argsort(ranking, axis=1)[:, ::-1]
    ranked = np.take_along_axis(ranking, order, axis=1)
    ends_tie = np.ones(ranked.shape, bool)
    ends_tie[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
    # Places count through the whole block, row after row.
    ends, true = np.flatnonzero(ends_tie), np.flatnonzero(np.take_along_axis(truth.y, order, 1))
    last, rows = ends[np.searchsorted(ends, true)], true // width
    found = np.searchsorted(true, last, "right") - np.searchsorted(true, rows * width)
    sums = np.bincount(rows, found / (last % width + 1), len(ranked))
    counts = np.bincount(rows, minlength=len(ranked))
    return np.where(counts > 0, _ratio(sums, counts), 1.0)


# From each label's counts


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each label is true, is decided on, and both, in `rows` rows.

    With weights, all four are sums of weights.
    The three are (labels,), or (resamples, labels) with `rows` as (resamples, 1).
    """

    actual: np.ndarray
    decided: np.ndarray
    hits: np.ndarray
    rows: np.ndarray
    multi_label: bool
    positive: int | None


def counts(truth: Truth, outputs: Outputs) -> Counts:
    y, decisions, weights = truth.y, outputs.decisions, truth.effective_weights
    actual, size = truth.label_totals(), np.array(truth.size)
    if y.ndim == 2:
        parts = []
        for rows in row_blocks(y.shape):
            both = np.logical_and(y[rows], decisions[rows])
            parts.append(both.sum(axis=0) if weights is None else weights[rows] @ both)
        return Counts(actual, truth.total(decisions), np.sum(parts, axis=0), size, True, None)
    right = y == decisions
    decided = np.bincount(decisions, weights, truth.n_labels)
    hits = np.bincount(y[right], None if weights is None else weights[right], truth.n_labels)
    return Counts(actual, decided, hits, size, False, truth.positive)


def micro_f1(counts: Counts) -> np.ndarray:
    return _ratio(2 * counts.hits.sum(axis=-1), (counts.actual + counts.decided).sum(axis=-1))


def f_beta(beta: float, counts: Counts) -> np.ndarray:
    """The positive class's, or else the mean over the classes or labels.

    A class that is neither present nor decided on is left out; such a label counts as 0.
    """
    marks = beta**2 * counts.actual + counts.decided
    each = _ratio((1 + beta**2) * counts.hits, marks)
    if counts.positive is not None:
        return each[..., counts.positive]
    counted = marks.shape[-1] if counts.multi_label else np.count_nonzero(marks, axis=-1)
    return each.sum(axis=-1) / counted


def macro_f1(counts: Counts) -> np.ndarray:
    return f_beta(1, replace(counts, positive=None))


def balanced_accuracy(counts: Counts) -> np.ndarray:
    """The mean recall of the classes present, or of both sides of the labels that have two."""
    with np.errstate(invalid="ignore"):
        recall = counts.hits / counts.actual
        if counts.multi_label:
            others = remainder(counts.rows, counts.actual)
            others = np.where(others > 0, others, np.nan)
            recall = (recall + (others - (counts.decided - counts.hits)) / others) / 2
    return mean_of_defined(recall)


def matthews(counts: Counts) -> np.ndarray:
    """The correlation of truth and decisions, or its mean over labels. 0 where one is constant."""
    rows = counts.rows.astype(np.float64)
    covariance = counts.hits * rows - counts.actual * counts.decided.astype(np.float64)
    first, second = (side * remainder(rows, side) for side in (counts.actual, counts.decided))
    if not counts.multi_label:
        covariance, first, second = (
            part.sum(axis=-1, keepdims=True) for part in (covariance, first, second)
        )
    spread = np.sqrt(first * second)
    return _ratio(covariance * (spread > 0), spread).clip(-1, 1).mean(axis=-1)


# Functions of (truth, outputs), in forms for which the bootstrap knows a quick way


@dataclass(frozen=True)
class RowMean:
    """With `per_label`, a row's value counts labels, and the mean is over rows and labels."""

    by_row: ByRow
    per_label: bool = False

    def cells_per_row(self, n_labels: int) -> int:
        return n_labels if self.per_label else 1

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        cells = truth.size * self.cells_per_row(truth.n_labels)
        return float(truth.total(self.by_row(truth, outputs)) / cells)


@dataclass(frozen=True)
class OfCounts:
    """A `pooled` formula needs only the sums over the labels."""

    formula: Callable[[Counts], np.ndarray]
    pooled: bool = False

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        return float(self.formula(counts(truth, outputs)))
