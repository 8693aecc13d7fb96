"""Meta-learners that work on distances between vote features: the RBF SVM and kNN.

Both keep their training rows as votes, which are about T/2 times smaller than matrix entries.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from chainforest.portable.checks import quiet_fit
from chainforest.portable.svm import Duels, rbf_kernel
from stacking.features import VoteFeatures

# libsvm computes one kernel value at a time. Up to this many rows, BLAS computes them all first.
MOST_KERNEL_ROWS = 16_000
KERNEL_BLOCK_ROWS = 512


class SvmLearner:
    """Probabilities are a softmax of the decision values: they rank well, but are uncalibrated."""

    def __init__(self, features: VoteFeatures, C: float, gamma_factor: float) -> None:
        self.features, self.C, self.gamma_factor = features, C, gamma_factor

    def bytes_needed(self, n_rows: int, n_classes: int, n_trees: int) -> float:
        cells = n_rows * self.features.width(n_classes, n_trees)
        return 4 * cells + 8 * n_rows**2 if n_rows <= MOST_KERNEL_ROWS else 16 * cells

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None) -> None:
        vectors = self.features.vectors(votes)
        self.centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        vectors -= self.centre  # distances from inner products lose less to rounding
        variance = np.einsum("ij,ij->i", vectors, vectors).mean(dtype=np.float64)
        self.gamma = self.gamma_factor / max(float(variance), 1e-12)
        precomputed = len(y) <= MOST_KERNEL_ROWS
        inputs = _rbf(vectors, vectors, self.gamma) if precomputed else vectors
        del vectors
        svm = SVC(C=self.C, kernel="precomputed" if precomputed else "rbf", gamma=self.gamma)
        with quiet_fit():
            svm.fit(inputs, y, sample_weight)
        self.duels = Duels.of(svm)
        self.support_votes = votes[svm.support_] if precomputed else None
        self.support_vectors = None if precomputed else svm.support_vectors_

    def predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        support = None if self.support_votes is None else self._centred(self.support_votes)

        def decide(vectors: np.ndarray) -> np.ndarray:
            if support is None:
                kernel = rbf_kernel(vectors, self.support_vectors, self.gamma)
            else:
                kernel = _rbf(vectors, support, self.gamma)
            return self.duels.class_scores(kernel)

        def probabilities(votes: np.ndarray) -> np.ndarray:
            blocks = gen_batches(len(votes), KERNEL_BLOCK_ROWS)
            scores = np.concatenate([decide(self._centred(votes[rows])) for rows in blocks])
            return softmax(scores, axis=1)

        return probabilities

    def _centred(self, votes: np.ndarray) -> np.ndarray:
        vectors = self.features.vectors(votes)
        vectors -= self.centre
        return vectors


class KnnLearner:
    """On `log` features its distance is the geodesic one. A neighbour votes with its weight."""

    sample_weight: np.ndarray | None = None  # for models that were saved before it existed

    def __init__(self, features: VoteFeatures, n_neighbors: int) -> None:
        self.features, self.n_neighbors = features, n_neighbors

    def bytes_needed(self, n_rows: int, n_classes: int, n_trees: int) -> float:
        return 4 * n_rows * self.features.width(n_classes, n_trees)

    def fit(self, votes: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None) -> None:
        self.votes, self.y, self.sample_weight = votes, y, sample_weight

    def predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        neighbours = KNeighborsClassifier(min(self.n_neighbors, len(self.y)), algorithm="brute")
        with quiet_fit():
            neighbours.fit(self.features.vectors(self.votes), self.y)
        weights = np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

        def probabilities(votes: np.ndarray) -> np.ndarray:
            nearest = neighbours.kneighbors(self.features.vectors(votes), return_distance=False)
            totals = np.zeros((len(votes), len(neighbours.classes_)))
            np.add.at(totals, (np.arange(len(votes))[:, None], self.y[nearest]), weights[nearest])
            return totals / totals.sum(axis=1, keepdims=True)

        return probabilities


def _rbf(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    """In single precision, unlike scikit-learn's, and half the work when the two are the same."""
    kernel = np.empty((len(first), len(second)))
    norms = np.einsum("ij,ij->i", second, second)
    for rows in gen_batches(len(first), KERNEL_BLOCK_ROWS):
        part, end = first[rows], rows.stop if first is second else len(second)
        squares = np.einsum("ij,ij->i", part, part)[:, None] + norms[:end]
        squares -= 2 * (part @ second[:end].T)
        kernel[rows, :end] = block = np.exp(-gamma * np.maximum(squares, 0))
        if first is second:
            kernel[:end, rows] = block.T
    return kernel
