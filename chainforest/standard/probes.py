"""A few labels that stand for all, while the penalty that they share is chosen."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import validation_folds

N_FOLDS, ENOUGH_ROWS = 5, 1000
FEWEST_LABELS, MOST_LABELS = 5, 24
CELLS_READ = 2e7  # by the fits that try one penalty, unless the fewest labels need more

Rows = tuple[Any, np.ndarray, np.ndarray | None]  # X, y and the rows' weights


class Probes:
    """Held-out folds of some labels, from the rarest to the most frequent."""

    def __init__(self, X: Any, Y: np.ndarray, seed: int, context: Context | None) -> None:
        counts = Y.sum(axis=0, dtype=np.int64)
        rarest_first = np.argsort(counts, kind="stable")
        # Each row goes by its rarest label, so that rare ones spread over the folds.
        strata = np.where(Y.any(axis=1), Y[:, rarest_first].argmax(axis=1), Y.shape[1])
        self.folds = validation_folds(strata, N_FOLDS, ENOUGH_ROWS, seed, context)
        usable = rarest_first[np.minimum(counts, len(Y) - counts)[rarest_first] > 1]
        affordable = CELLS_READ // max(X.size * len(self.folds), 1)
        n_labels = min(len(usable), int(np.clip(affordable, FEWEST_LABELS, MOST_LABELS)))
        labels = usable[np.linspace(len(usable) - 1, 0, n_labels).round().astype(int)]
        self.X, self.Y, self.context = X, Y, context
        self.labels = [
            [k for k in labels if 0 < Y[train, k].sum() < len(train)] for train, _ in self.folds
        ]

    def __bool__(self) -> bool:
        return any(self.labels)

    def __iter__(self) -> Iterator[list[Rows]]:
        """For each fold and label: the rows to learn from, then those held out."""
        for fold, labels in zip(self.folds, self.labels, strict=True):
            sides = [(self.X[rows], self.Y[rows], weights_of(self.context, rows)) for rows in fold]
            for label in labels:
                yield [(X, Y[:, label], weights) for X, Y, weights in sides]
