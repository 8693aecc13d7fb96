"""A support vector classifier as the weights of its one-against-one duels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


@dataclass(frozen=True, eq=False)
class Duels:
    """One duel for each pair of classes, in the order of `np.triu_indices`.

    `weights` is (duels, support vectors) and sparse. A positive margin favours the first class.
    """

    n_classes: int
    weights: Any
    intercepts: np.ndarray

    @classmethod
    def of(cls, svc: Any) -> Self:
        """From the attributes that scikit-learn documents for a fitted `SVC`."""
        n_classes = len(svc.n_support_)
        owners = np.repeat(np.arange(n_classes), svc.n_support_)
        sign = -1 if n_classes == 2 else 1  # there, scikit-learn's margins favour the second
        coefficients = sparse.coo_array(svc.dual_coef_)
        # A vector has a coefficient against each class but its own.
        owner = owners[coefficients.col]
        other = coefficients.row + (coefficients.row >= owner)
        first, second = np.minimum(owner, other), np.maximum(owner, other)
        duels = first * (2 * n_classes - first - 1) // 2 + second - first - 1
        weights = sparse.csr_array(
            (sign * coefficients.data, (duels, coefficients.col)),
            shape=(len(svc.intercept_), len(owners)),
        )
        weights.eliminate_zeros()
        weights.indices, weights.indptr = sparse.safely_cast_index_arrays(weights, np.int32)
        return cls(n_classes, weights, sign * svc.intercept_)

    def margins(self, kernel: np.ndarray) -> np.ndarray:
        """(rows, duels), from the (rows, support vectors) kernel."""
        return np.add((self.weights @ kernel.T).T, self.intercepts, order="C")

    def class_scores(self, kernel: np.ndarray) -> np.ndarray:
        """(rows, classes): duels won, plus a lead within ±1/3. Two classes get ± their margin."""
        margins = self.margins(kernel)
        if self.n_classes == 2:
            return margins * [1, -1]
        wins, leads = np.zeros((2, self.n_classes, len(kernel)))
        for margin, first, second in zip(
            margins.T, *np.triu_indices(self.n_classes, k=1), strict=True
        ):
            wins[first] += margin >= 0
            wins[second] += margin < 0
            leads[first] += margin
            leads[second] -= margin
        return np.ascontiguousarray((wins + leads / (3 * (np.abs(leads) + 1))).T)


def rbf_kernel(X: Any, vectors: Any, gamma: float) -> np.ndarray:
    """In double precision. Equal vectors get equal values, so a tied duel stays tied.

    A product of dense matrices would not ensure that: its rounding depends on a row's place.
    """
    if sparse.issparse(vectors):
        return quick_rbf_kernel(X, vectors, gamma)
    return np.exp(-gamma * cdist(X, vectors, "sqeuclidean"))


def quick_rbf_kernel(X: Any, vectors: Any, gamma: float) -> np.ndarray:
    """By a product of matrices, for scaled columns whose margins are not counted as votes."""
    if sparse.issparse(vectors):
        X = sparse.csr_array(X, dtype=np.float64)
        squares = X.power(2).sum(axis=1)[:, None] + vectors.power(2).sum(axis=1)
        squares -= 2 * (vectors @ X.T).T.toarray()
    else:
        X = np.asarray(X, np.float64)
        squares = (vectors @ (-2 * X.T)).T  # in the order that `Duels.margins` reads
        squares += np.vecdot(X, X)[:, None]
        squares += np.vecdot(vectors, vectors)
    np.maximum(squares, 0, out=squares)
    squares *= -gamma
    return np.exp(squares, out=squares)


def support_vectors(svc: Any) -> Any:
    """As `rbf_kernel` takes them."""
    vectors = svc.support_vectors_
    return sparse.csr_array(vectors) if sparse.issparse(vectors) else vectors
