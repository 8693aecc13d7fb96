"""Classifiers that choose among the label sets seen in training."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from rbcc.base import CHUNK_ROWS, MultiLabelClassifier, chunk_of


class SeenSetsClassifier(MultiLabelClassifier):
    """Predicts the best seen set. A label's probability is the sum over the sets that hold it."""

    seen_sets_: np.ndarray

    def predict_with_sets(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In one pass: `predict_proba`, and each row's k best sets with their probabilities.

        The sets are (rows, k, labels), and the first is `predict`'s. Where fewer than k were seen,
        the rest have probability 0.
        """
        X = self._check_features(X)
        marginals = np.tile(self.constants_.astype(np.float32), (X.shape[0], 1))
        sets = np.tile(self.constants_.astype(np.uint8), (X.shape[0], k, 1))
        chances = np.tile(np.eye(1, k), (X.shape[0], 1))
        for rows in gen_batches(X.shape[0], CHUNK_ROWS) if len(self.varying_) else ():
            found = self._set_probabilities(chunk_of(X, rows))
            best = np.argsort(-found, axis=1, kind="stable")[:, :k]
            marginals[rows, self.varying_] = self._marginals(found)
            sets[rows, : best.shape[1], self.varying_] = self.seen_sets_[best]
            chances[rows, : best.shape[1]] = np.take_along_axis(found, best, axis=1)
        return marginals, sets, chances

    def _set_probabilities(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        return self.seen_sets_[self._set_probabilities(X).argmax(axis=1)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self._marginals(self._set_probabilities(X))

    def _marginals(self, set_probabilities: np.ndarray) -> np.ndarray:
        return (set_probabilities @ self.seen_sets_).clip(0, 1)
