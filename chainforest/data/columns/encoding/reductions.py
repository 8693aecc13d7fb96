"""Fewer columns for a text than it has n-grams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

_ROWS_FOR_DIRECTIONS = 20_000


@dataclass(frozen=True, eq=False)
class Selection:
    """The n-grams that tell most about the labels, or without labels the weightiest."""

    columns: np.ndarray

    @classmethod
    def learn(
        cls, tfidf: Any, Y: np.ndarray | None, limit: int, weights: np.ndarray | None = None
    ) -> Self:
        """Each label in turn takes its next best n-gram, so that rare labels get theirs.

        `Y` is (rows, labels) of 0 and 1, and the rows' `weights` count with it.
        """
        if Y is not None and weights is not None:
            tfidf = sparse.diags_array(weights) @ tfidf
        mass = tfidf.sum(axis=0, dtype=np.float64)
        turn = np.full(len(mass), len(mass))
        if Y is not None and len(mass) > limit:
            members = sparse.csr_array(Y).astype(np.float32)
            observed = sparse.csr_array((tfidf.T @ members).T)
            totals = members.sum(axis=0) if weights is None else weights @ members
            for label, share in enumerate(totals / tfidf.shape[0]):
                cells = slice(*observed.indptr[label : label + 2])
                columns, found = observed.indices[cells], observed.data[cells]
                expected = mass[columns] * share
                deviance = found * np.log(found / expected) - found + expected
                best = columns[np.argsort(-deviance, kind="stable")[:limit]]
                turn[best] = np.minimum(turn[best], np.arange(len(best)))
        return cls(np.sort(np.lexsort((-mass, turn))[:limit]))

    def transform(self, tfidf: Any) -> Any:
        return tfidf[:, self.columns]


@dataclass(frozen=True, eq=False)
class Projection:
    """Latent semantic analysis. `directions` (n-grams, columns) are singular vectors."""

    directions: np.ndarray

    @classmethod
    def learn(cls, tfidf: Any, limit: int) -> Self:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and only text needs it

        if not tfidf.nnz:
            return cls(np.zeros((tfidf.shape[1], 1), np.float32))
        if tfidf.shape[0] > _ROWS_FOR_DIRECTIONS:
            rows = np.random.default_rng(0).permutation(tfidf.shape[0])[:_ROWS_FOR_DIRECTIONS]
            tfidf = tfidf[np.sort(rows)]
        _, values, directions = randomized_svd(
            tfidf,
            min(limit, *tfidf.shape),
            n_iter=2,
            power_iteration_normalizer="LU",
            random_state=0,
        )
        # Past the rank a direction is rounding error, which a method's scaler would blow up.
        return cls(np.ascontiguousarray(directions[values > 1e-3 * values[0]].T, np.float32))

    def transform(self, tfidf: Any) -> np.ndarray:
        return tfidf @ self.directions
