"""Label sets with their log-probabilities, for many rows at once."""

from dataclasses import dataclass

import numpy as np

Ranked = tuple[np.ndarray, np.ndarray]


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


def best_of(sets: np.ndarray, scores: np.ndarray, k: int) -> Ranked:
    """Each row's k best of the same `sets`, from (rows, sets) scores; padded with -inf."""
    best = scores.argmax(axis=1)[:, None] if k == 1 else np.argsort(-scores, kind="stable")[:, :k]
    found = sets[best], np.take_along_axis(scores, best, axis=1)
    if k <= len(sets):
        return found
    rest = [(0, 0), (0, k - len(sets))]
    return np.pad(found[0], [*rest, (0, 0)]), np.pad(found[1], rest, constant_values=-np.inf)


def unseen_weight(novelty: float) -> float:
    """The odds that a new row has an unseen set, or 1 if they are higher."""
    return novelty / max(1 - novelty, novelty)


def prefer_seen(seen: Ranked, free: Ranked, known: set[bytes], novelty: float) -> Ranked:
    """Merge two rankings, weighing each unseen set by the odds that a new row has one.

    A network in doubt says no to every label, so the empty set counts only if it was seen.
    """
    is_new = np.array([[bytes(labels) not in known for labels in row] for row in free[0]])
    is_new &= free[0].any(axis=2)
    sets = np.concatenate([seen[0], free[0]], axis=1)
    scores = np.hstack([seen[1], np.where(is_new, free[1], -np.inf)])
    weighed, k = scores.copy(), seen[1].shape[1]
    weighed[:, k:] += np.log(unseen_weight(novelty))
    rows, best = np.arange(len(sets))[:, None], np.argsort(-weighed, axis=1, kind="stable")[:, :k]
    return sets[rows, best], scores[rows, best]
