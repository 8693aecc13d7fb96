"""Scores and independence tests on residuals, in NumPy.

They equal pgmpy's `bic-d`, `bic-g`, `chi_square` and `fisher_z`, which go through pandas or
statsmodels for every call and so spend nearly all of a structure search on overhead.

Weighted rows count as Kish's effective number, (Σw)² / Σw². Counted in full, a few heavy rows
would pass for strong evidence, and chance would make edges.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr, xlogy


class DiscreteStatistics:
    def __init__(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.n_rows, self.n_labels = _effective_rows(len(values), weights), values.shape[1]
        distinct, places = np.unique(values, axis=0, return_inverse=True)
        totals = np.bincount(places, weights)
        self.weights = totals * (self.n_rows / totals.sum())
        self.codes = np.array([np.unique(column, return_inverse=True)[1] for column in distinct.T])
        self.sizes = self.codes.max(axis=1) + 1
        states = np.arange(self.sizes.max())
        self.indicators = (self.codes.T[:, :, None] == states).reshape(len(distinct), -1) * 1.0

    def score(self, child: int, parents: Sequence[int]) -> float:
        """The BIC of one label given its parents."""
        counts = self._counts([*parents, child]).reshape(-1, self.sizes[child])
        likelihood = _n_log_n(counts).sum() - _n_log_n(counts.sum(axis=1)).sum()
        return float(likelihood - self._penalty(child, parents))

    def scores_with_one_more(self, child: int, parents: Sequence[int]) -> np.ndarray:
        """For every label, the child's BIC once that label joins `parents`."""
        penalties = self._penalty(child, parents) * self.sizes
        return self._likelihoods_with_one_more(child, parents) - penalties

    def p_value(self, first: int, second: int, given: Sequence[int]) -> float:
        """Of the hypothesis that two labels are independent given others."""
        shape = (-1, self.sizes[first], self.sizes[second])
        counts = self._counts([*given, first, second]).reshape(shape)
        rows, columns = counts.sum(axis=2), counts.sum(axis=1)
        totals = rows.sum(axis=1)
        freedom = (((rows > 0).sum(axis=1) - 1) * ((columns > 0).sum(axis=1) - 1))[totals > 0].sum()
        if freedom == 0:
            return 1.0
        expected = (
            rows[:, :, None] * (columns / np.where(totals > 0, totals, 1)[:, None])[:, None, :]
        )
        possible = expected > 0
        return float(
            chdtrc(freedom, ((counts - expected)[possible] ** 2 / expected[possible]).sum())
        )

    def mutual_information(self) -> np.ndarray:
        """Between all pairs of labels."""
        gains = [
            self._likelihoods_with_one_more(k, ()) - self.score(k, ()) - self._penalty(k, ())
            for k in range(self.n_labels)
        ]
        return np.array(gains) / self.n_rows

    def _cells(self, labels: Sequence[int]) -> tuple[np.ndarray, int]:
        cells, n_cells = self.codes[labels[0]], self.sizes[labels[0]]
        for label in labels[1:]:
            cells = cells * self.sizes[label] + self.codes[label]
            n_cells = n_cells * self.sizes[label]
        return cells, int(n_cells)

    def _counts(self, labels: Sequence[int]) -> np.ndarray:
        cells, n_cells = self._cells(labels)
        return np.bincount(cells, self.weights, n_cells)

    def _likelihoods_with_one_more(self, child: int, parents: Sequence[int]) -> np.ndarray:
        cells, n_cells = self._cells([*parents, child])
        members = sparse.csc_array(
            (self.weights, cells, np.arange(len(cells) + 1)), shape=(n_cells, len(cells))
        )
        shape = (-1, self.sizes[child], self.n_labels, self.sizes.max())
        counts = (members @ self.indicators).reshape(shape)
        return _n_log_n(counts).sum(axis=(0, 1, 3)) - _n_log_n(counts.sum(axis=1)).sum(axis=(0, 2))

    def _penalty(self, child: int, parents: Sequence[int]) -> float:
        parameters = (self.sizes[child] - 1) * np.prod(self.sizes[list(parents)])
        return float(0.5 * np.log(self.n_rows) * parameters)


class GaussianStatistics:
    def __init__(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.n_rows, self.n_labels = _effective_rows(len(values), weights), values.shape[1]
        covariance = np.cov(values, rowvar=False, bias=True, aweights=weights)
        # The ridge keeps identical labels from making a singular system.
        self.covariance = covariance + np.diag(1e-10 * np.diag(covariance))

    def score(self, child: int, parents: Sequence[int]) -> float:
        return float(self._bic(self._given([child], parents)[0, 0], len(parents)))

    def scores_with_one_more(self, child: int, parents: Sequence[int]) -> np.ndarray:
        left = self._given(range(self.n_labels), parents)
        variances = left[child, child] - left[child] ** 2 / np.maximum(np.diag(left), 1e-300)
        return self._bic(variances, len(parents) + 1)

    def p_value(self, first: int, second: int, given: Sequence[int]) -> float:
        left = self._given([first, second], given)
        correlation = abs(left[0, 1]) / np.sqrt(max(left[0, 0] * left[1, 1], 1e-300))
        freedom = max(self.n_rows - len(given) - 3, 0)
        return float(2 * ndtr(-np.sqrt(freedom) * np.arctanh(min(correlation, 1 - 1e-12))))

    def mutual_information(self) -> np.ndarray:
        variances = np.diag(self.covariance)
        explained = self.covariance**2 / np.outer(variances, variances)
        return -0.5 * np.log1p(-np.minimum(explained, 1 - 1e-12))

    def _given(self, labels: Sequence[int], given: Sequence[int]) -> np.ndarray:
        """The covariance of `labels` that is left after regressing them on `given`."""
        chosen = np.array([*labels, *given])
        block, size = self.covariance[chosen[:, None], chosen], len(labels)
        if not len(given):
            return block
        slopes = np.linalg.solve(block[size:, size:], block[size:, :size])
        return block[:size, :size] - block[:size, size:] @ slopes

    def _bic(self, variances: np.ndarray, n_parents: int) -> np.ndarray:
        likelihood = -0.5 * self.n_rows * (np.log(2 * np.pi * np.maximum(variances, 1e-300)) + 1)
        return likelihood - 0.5 * (n_parents + 2) * np.log(self.n_rows)


Statistics = DiscreteStatistics | GaussianStatistics


def _effective_rows(n_rows: int, weights: np.ndarray | None) -> float:
    return n_rows if weights is None else float(weights.sum() ** 2 / (weights @ weights))


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    return xlogy(counts, counts)
