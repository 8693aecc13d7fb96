"""What the next learner gets from a forest's (rows, classes, trees) votes.

New rows have (rows, classes, folds, trees) votes, and get the mean of each fold's features: for
`log`, the log-Euclidean mean. Averaging the votes first would give values that no training row had.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from stacking.geometry import cppm, log_cppm, triangle

CELLS_AT_ONCE = 2**19


def mean_votes(votes: np.ndarray) -> np.ndarray:
    """The forest's (rows, classes) probabilities."""
    return votes.reshape(*votes.shape[:2], -1).mean(axis=2)


@dataclass(frozen=True)
class VoteFeatures:
    """`mean`: the forest's probabilities. `trees`: every vote. `linear`, `log`: CPPM entries."""

    kind: str
    epsilon: float

    def width(self, n_classes: int, n_trees: int) -> int:
        n_entries = n_trees * (n_trees + 1) // 2
        return n_classes * {"mean": 1, "trees": n_trees}.get(self.kind, n_entries)

    def matrices(self, votes: np.ndarray) -> np.ndarray:
        """(rows, classes, trees, trees)."""
        if votes.ndim == 4:
            total = self.matrices(votes[:, :, 0])
            for fold in range(1, votes.shape[2]):
                total += self.matrices(votes[:, :, fold])
            return np.divide(total, votes.shape[2], out=total)
        return log_cppm(votes, self.epsilon) if self.kind == "log" else cppm(votes)

    def vectors(
        self, votes: np.ndarray, columns: np.ndarray | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """(rows, width), or only the given `columns` of that; written to `out` if given."""
        n_rows, n_classes, n_trees = *votes.shape[:2], votes.shape[-1]
        if columns is None:
            columns = np.arange(self.width(n_classes, n_trees))
        if out is None:
            out = np.empty((n_rows, len(columns)), np.float32)
        if self.kind in ("mean", "trees"):
            by_tree = votes.mean(axis=2) if votes.ndim == 4 else votes
            whole = mean_votes(votes) if self.kind == "mean" else by_tree.reshape(n_rows, -1)
            out[...] = whole[:, columns]
            return out
        first, second, factors = triangle(n_trees)
        classes, entries = np.divmod(columns, len(first))
        cells = (classes * n_trees + first[entries]) * n_trees + second[entries]
        factors = factors[entries].astype(np.float32)
        for rows in gen_batches(n_rows, max(1, CELLS_AT_ONCE // (n_classes * n_trees**2))):
            matrices = self.matrices(votes[rows])
            chosen = matrices.reshape(len(matrices), -1).take(cells, axis=1, mode="clip")
            chosen *= factors
            out[rows] = chosen
        return out
