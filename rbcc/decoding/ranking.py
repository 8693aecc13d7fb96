"""Label sets with their log-probabilities, for many rows at once."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Candidates:
    """Candidate i is the label set `sets[i]` for row `rows[i]`."""

    rows: np.ndarray
    sets: np.ndarray
    scores: np.ndarray

    def best(self, n_rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """(rows, k, labels) sets and (rows, k) scores, best first and padded with -inf."""
        kept, places = best_per_row(self.rows, self.scores, k)
        sets = np.zeros((n_rows, k, self.sets.shape[1]), np.uint8)
        scores = np.full((n_rows, k), -np.inf)
        sets[self.rows[kept], places] = self.sets[kept]
        scores[self.rows[kept], places] = self.scores[kept]
        return sets, scores


def best_per_row(rows: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions of each row's k best finite scores, by row and then by rank, and those ranks."""
    order = np.flatnonzero(scores > -np.inf)
    order = order[np.lexsort((-scores[order], rows[order]))]
    places = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    return order[places < k], places[places < k]
