"""ROC AUC and average precision: how well each label's scores put its rows first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.formulas import mean_of_defined
from chainforest.core.outputs import Outputs, Truth


class Ranked:
    """Some rows' `scores`, ascending, with their `weights` and the `total` of those."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray | None) -> None:
        self.weights: Any = 1
        self._tails = None
        if weights is None:
            self.scores = np.sort(scores)
        else:
            order = np.argsort(scores)
            self.scores, self.weights = scores[order], weights[order]
            self._tails = np.append(self.weights[::-1].cumsum()[::-1], 0)
        self.total = self.from_place(0)

    def from_place(self, places: Any) -> Any:
        """The weight of the rows at each place and after it."""
        return len(self.scores) - places if self._tails is None else self._tails[places]

    def at_least(self, cuts: np.ndarray) -> np.ndarray:
        return self.from_place(self.scores.searchsorted(cuts))

    def above(self, cuts: np.ndarray) -> np.ndarray:
        return self.from_place(self.scores.searchsorted(cuts, "right"))

    def mean(self, values: np.ndarray) -> float:
        return np.average(values, weights=None if self._tails is None else self.weights)


class Column:
    """One label: which rows have it, and the scores of those, the `positives`, and of the rest."""

    def __init__(self, present: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> None:
        self.present, self.scores = present, scores
        self.positives, self.negatives = (
            Ranked(scores[rows], None if weights is None else weights[rows])
            for rows in (present, ~present)
        )


def _columns(truth: Truth, outputs: Outputs) -> Iterator[Column]:
    """Those of the labels or classes that count, and that some row has."""
    ranking = cast(np.ndarray, outputs.ranking)
    labels = np.arange(truth.n_labels)
    parts = row_blocks(ranking.T.shape)
    for part in parts if truth.positive is None else [slice(truth.positive, truth.positive + 1)]:
        present = truth.y[:, part].T != 0 if truth.y.ndim == 2 else labels[part, None] == truth.y
        scores = np.ascontiguousarray(ranking[:, part].T)
        for label in np.flatnonzero(present.any(axis=1)):
            yield Column(present[label], scores[label], truth.effective_weights)


@dataclass(frozen=True)
class LabelMean:
    """A mean over labels, each of which scores the mean of a value for each of its positive rows.

    `values` gives those in the order of `Column.positives`, or NaN to leave the label out.
    `influence`, given those values, is the derivative of the label's score by each row's weight.
    """

    values: Callable[[Column], np.ndarray]
    influence: Callable[[Column, np.ndarray], np.ndarray]

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        means = [self.of_column(column) for column in _columns(truth, outputs)]
        return float(mean_of_defined(np.array(means)))

    def of_column(self, column: Column) -> float:
        return float(column.positives.mean(self.values(column)))

    def influences(self, truth: Truth, outputs: Outputs) -> tuple[np.ndarray, np.ndarray]:
        """How far each row moves the metric, and the same with each label's own score added.

        The second shares that score among the label's positive rows, so it sums to the metric. Its
        differences between two methods show how much of a lead rests on a few rows.
        """
        moves, shares, lone = np.zeros((3, len(truth.y)))
        lone_rows, labels = np.zeros(len(truth.y)), 0
        for column in _columns(truth, outputs):
            values = self.values(column)
            if np.isnan(score := column.positives.mean(values)):
                continue
            labels += 1
            moves += self.influence(column, values)
            shares[column.present] += score / column.positives.total
            if len(values) == 1:
                lone[column.present] += score
                lone_rows[column.present] += 1
        if truth.effective_weights is not None:
            moves, shares = moves * truth.effective_weights, shares * truth.effective_weights
        # A label's only row cannot differ from its fellows, so it is set against the other labels.
        apart = lone - lone_rows * shares.sum() / labels
        return (moves + apart) / labels, (moves + shares) / labels


def _pairs_in_order(column: Column) -> np.ndarray:
    """The share of the negative rows that each positive one beats. A tie counts half."""
    negatives, scores = column.negatives, column.positives.scores
    beaten = 2 * negatives.total - negatives.at_least(scores) - negatives.above(scores)
    return beaten / (2 * negatives.total or np.nan)


def _influence_on_pairs(column: Column, values: np.ndarray) -> np.ndarray:
    """DeLong's placement values, centred and scaled."""
    positives, score = column.positives, column.positives.mean(values)
    scores, twice = positives.scores, 2 * positives.total
    up_to = scores.searchsorted(column.scores, "right")
    is_tied = scores[up_to - 1] == column.scores
    below = np.where(is_tied, scores.searchsorted(scores)[up_to - 1], up_to)
    beaten = twice - positives.from_place(below) - positives.from_place(up_to)
    moves = (1 - beaten / twice - score) / column.negatives.total
    moves[column.present] = (values[up_to[column.present] - 1] - score) / positives.total
    return moves


def _precisions(column: Column) -> np.ndarray:
    """The share of positives among the rows that score as high as each positive one."""
    hits = column.positives.at_least(column.positives.scores)
    return hits / (hits + column.negatives.at_least(column.positives.scores))


def _influence_on_precisions(column: Column, values: np.ndarray) -> np.ndarray:
    """A row counts in the precision of every positive row that scores no higher."""
    positives, scores = column.positives, column.positives.scores
    up_to = scores.searchsorted(column.scores, "right")
    share = positives.weights / (positives.at_least(scores) + column.negatives.at_least(scores))
    moves = -np.append(0, np.cumsum(values * share))[up_to]
    last = up_to[column.present] - 1
    moves[column.present] += np.cumsum(share)[last] + values[last] - positives.mean(values)
    return moves / positives.total


ROC_AUC = LabelMean(_pairs_in_order, _influence_on_pairs)
AVERAGE_PRECISION = LabelMean(_precisions, _influence_on_precisions)
