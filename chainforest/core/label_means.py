"""ROC AUC and average precision: how well each label's scores put its rows first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.formulas import mean_of_defined
from chainforest.core.outputs import Outputs, Truth


class Column:
    """One label: which rows have it, and their scores.

    `positives` is the scores of the rows that have it, ascending. For each of those, `lower` counts
    all rows that score less.
    """

    def __init__(self, present: np.ndarray, scores: np.ndarray) -> None:
        self.present, self.scores = present, scores
        self.ordered, self.positives = np.sort(scores), np.sort(scores[present])
        self.lower = self.ordered.searchsorted(self.positives)

    @property
    def negatives(self) -> int:
        return len(self.scores) - len(self.positives)


def _columns(truth: Truth, outputs: Outputs) -> Iterator[Column]:
    """Those of the labels or classes that count, and that some row has."""
    ranking = cast(np.ndarray, outputs.ranking)
    labels = np.arange(truth.n_labels)
    parts = row_blocks(ranking.T.shape)
    for part in parts if truth.positive is None else [slice(truth.positive, truth.positive + 1)]:
        present = truth.y[:, part].T != 0 if truth.y.ndim == 2 else labels[part, None] == truth.y
        scores = np.ascontiguousarray(ranking[:, part].T)
        for label in np.flatnonzero(present.any(axis=1)):
            yield Column(present[label], scores[label])


@dataclass(frozen=True)
class LabelMean:
    """A mean over labels, each of which scores the mean of a value for each of its positive rows.

    `values` gives those in the order of `Column.positives`, or NaN to leave the label out.
    `influence`, given those values, is the derivative of the label's score by each row's weight.
    """

    values: Callable[[Column], np.ndarray]
    influence: Callable[[Column, np.ndarray], np.ndarray]

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        means = [self.values(column).mean() for column in _columns(truth, outputs)]
        return float(mean_of_defined(np.array(means)))

    def influences(self, truth: Truth, outputs: Outputs) -> tuple[np.ndarray, np.ndarray]:
        """How far each row moves the metric, and the same with each label's own score added.

        The second shares that score among the label's positive rows, so it sums to the metric. Its
        differences between two methods show how much of a lead rests on a few rows.
        """
        moves, shares, lone = np.zeros((3, len(truth.y)))
        lone_rows, labels = np.zeros(len(truth.y)), 0
        for column in _columns(truth, outputs):
            values = self.values(column)
            if np.isnan(score := values.mean()):
                continue
            labels += 1
            moves += self.influence(column, values)
            shares[column.present] += score / len(values)
            if len(values) == 1:
                lone[column.present] += score
                lone_rows[column.present] += 1
        # A label's only row cannot differ from its fellows, so it is set against the other labels.
        apart = lone - lone_rows * shares.sum() / labels
        return (moves + apart) / labels, (moves + shares) / labels


def _pairs_in_order(column: Column) -> np.ndarray:
    """The share of the negative rows that each positive one beats. A tie counts half."""
    positives = column.positives
    beaten = column.lower + column.ordered.searchsorted(positives, "right")
    beaten -= positives.searchsorted(positives) + positives.searchsorted(positives, "right")
    return beaten / (2 * column.negatives or np.nan)


def _influence_on_pairs(column: Column, values: np.ndarray) -> np.ndarray:
    """DeLong's placement values, centred and scaled."""
    positives, score = column.positives, values.mean()
    up_to = positives.searchsorted(column.scores, "right")
    is_tied = positives[up_to - 1] == column.scores
    below = np.where(is_tied, positives.searchsorted(positives)[up_to - 1], up_to)
    moves = (1 - (below + up_to) / (2 * len(positives)) - score) / column.negatives
    moves[column.present] = (values[up_to[column.present] - 1] - score) / len(positives)
    return moves


def _precisions(column: Column) -> np.ndarray:
    """The share of positives among the rows that score as high as each positive one."""
    hits = len(column.positives) - column.positives.searchsorted(column.positives)
    return hits / (len(column.scores) - column.lower)


def _influence_on_precisions(column: Column, values: np.ndarray) -> np.ndarray:
    """A row counts in the precision of every positive row that scores no higher."""
    up_to = column.positives.searchsorted(column.scores, "right")
    share = 1 / (len(column.scores) - column.lower)
    moves = -np.append(0, np.cumsum(values * share))[up_to]
    last = up_to[column.present] - 1
    moves[column.present] += np.cumsum(share)[last] + values[last] - values.mean()
    return moves / len(values)


ROC_AUC = LabelMean(_pairs_in_order, _influence_on_pairs)
AVERAGE_PRECISION = LabelMean(_precisions, _influence_on_precisions)
