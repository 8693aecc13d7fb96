"""How many rows and columns to measure, so that long and wide files take a bounded time.

Work is counted and not timed, so that the same command gives the same table on any machine. Its
unit is the prediction of one narrow row.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from chainforest.data import Feature
from chainforest.data.columns.encoding.plain import dense_columns, text_columns
from chainforest.models.explaining.shuffling import differences

WORK, SCREENING_WORK = 600_000, 300_000
MOST_ROWS, FEWEST_ROWS = 5000, 400
SHORTLIST, FEWEST_SCREENED_ROWS = 100, 100
# These many cells, or letters of text, cost as much again as a narrow row.
CELLS_PER_UNIT, LETTERS_PER_UNIT = 1000, 50
# What a shuffle costs for each row, changed or not, and for each of its labels.
SCORING, SCORING_A_LABEL = 0.03, 0.001


@dataclass(frozen=True, eq=False)
class Effort:
    """`shares` has, for each of the user's columns, the share of rows that a shuffle changes."""

    shares: np.ndarray
    predicting: float
    scoring: float

    @classmethod
    def of(cls, X: Any, features: Sequence[Feature], owners: np.ndarray, n_labels: int) -> Self:
        """The rows are in random order. A share is 0 only where a column has one value."""
        changes = differences(X, X[np.roll(np.arange(X.shape[0]), 1)]).sum(axis=0)
        shares = np.zeros(owners.max() + 1)
        np.maximum.at(shares, owners, changes / X.shape[0])
        letters, texts = 0.0, text_columns(features)
        for column, codes in zip(texts, dense_columns(X, np.array(texts, int)), strict=True):
            known = features[column].categories or ()
            letters += sum(len(known[int(code)]) for code in codes[~np.isnan(codes)])
        width = (X.size / CELLS_PER_UNIT + letters / LETTERS_PER_UNIT) / X.shape[0]
        return cls(shares, 1 + width, SCORING + SCORING_A_LABEL * n_labels)

    def rows(self, groups: Collection[Any], work: float) -> int:
        """How many rows `work` allows, if each group of columns is shuffled once."""
        changed = sum(min(1.0, self.shares[group].sum()) for group in groups)
        return int(work / max(changed * self.predicting + len(groups) * self.scoring, 1e-9))


def shortlisted(
    columns: np.ndarray, count: int, harms: Callable[[list[np.ndarray]], np.ndarray]
) -> np.ndarray:
    """`count` of the columns, found by shuffling whole groups and splitting the most harmful half.

    The work grows with the logarithm of the width.
    """
    while len(columns) > count:
        groups = np.array_split(columns, min(2 * count, len(columns)))
        best = np.argsort(-harms(groups), kind="stable")[:count]
        # Dealt out anew, so that a column does not go on by its neighbours' merit twice.
        columns = np.random.default_rng(0).permutation(np.concatenate([groups[n] for n in best]))
    return np.sort(columns)


def screening_rounds(width: int, count: int) -> int:
    return int(np.ceil(np.log2(max(width / count, 1))))
