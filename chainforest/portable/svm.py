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
    if not sparse.issparse(vectors):
        return np.exp(-gamma * cdist(X, vectors, "sqeuclidean"))
    X = sparse.csr_array(X, dtype=np.float64)
    squares = X.power(2).sum(axis=1)[:, None] + vectors.power(2).sum(axis=1)
    squares -= 2 * (vectors @ X.T).T.toarray()
    return np.exp(-gamma * np.maximum(squares, 0))


def support_vectors(svc: Any) -> Any:
    """As `rbf_kernel` takes them."""
    vectors = svc.support_vectors_
    return sparse.csr_array(vectors) if sparse.issparse(vectors) else vectors
