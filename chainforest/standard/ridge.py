"""The linear algebra of kernel ridge regression, exact or by the Nyström method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches

from chainforest.core.weighting.sums import weighted

BLOCK_ROWS = 1024


def ridges(alpha: float, sample_weight: np.ndarray | None) -> Any:
    """Each row's entry on the diagonal. A heavy row is fitted as one with less noise is."""
    return alpha if sample_weight is None else alpha / sample_weight


def solve(system: np.ndarray, Y: np.ndarray, ridge: Any) -> tuple[np.ndarray, np.ndarray]:
    """(system + diag(ridge))⁻¹ Y, and the lower Cholesky factor. Overwrites `system`."""
    system.flat[:: len(system) + 1] += ridge
    lower = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve((lower, True), Y, check_finite=False), lower


def leave_one_out(
    kernel: np.ndarray, Y: np.ndarray, ridge: Any, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's output had its unit been left out. Overwrites `kernel`."""
    weights, lower = solve(kernel, Y, ridge)
    inverse = linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    errors = weights / np.einsum("ij,ij->j", inverse, inverse)[:, None]
    for unit in np.flatnonzero(np.bincount(units) > 1):
        rows = units == unit
        block = inverse[:, rows]
        errors[rows] = np.linalg.solve(block.T @ block, weights[rows])
    return weights, Y - errors


class Nystrom:
    """The normal equations (α · C + KᵀSK) w = KᵀSY of a kernel that is centred on a sample.

    `penalty` is α · C, where C is the kernel among the centres. `kernel` gives rows of K.
    S has `sample_weight` on its diagonal.
    """

    def __init__(
        self,
        penalty: np.ndarray,
        kernel: Callable[[Any], np.ndarray],
        X: Any,
        Y: np.ndarray,
        sample_weight: np.ndarray | None,
    ) -> None:
        self.kernel, self.X, self.Y = kernel, X, Y
        self.roots = None if sample_weight is None else np.sqrt(sample_weight)
        self.system, self.right = penalty, np.zeros((len(penalty), Y.shape[1]))
        self._add(self.system, self.right, np.arange(len(Y)), np.add)

    def solve(self, train: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """As `solve`, on all rows or on those of `train`."""
        system, right = self.system.copy(), self.right.copy()
        if train is not None:
            self._add(system, right, np.delete(np.arange(len(self.Y)), train), np.subtract)
        return solve(system, right, 1e-8 * len(self.Y))

    def scaled(self, values: np.ndarray, rows: Any) -> np.ndarray:
        """The `values` of those rows, times the roots of their weights."""
        return weighted(values, None if self.roots is None else self.roots[rows])

    def _add(self, system: np.ndarray, right: np.ndarray, rows: np.ndarray, add: np.ufunc) -> None:
        for block in (rows[part] for part in gen_batches(len(rows), BLOCK_ROWS)):
            kernel = self.scaled(self.kernel(self.X[block]), block)
            add(system, kernel.T @ kernel, out=system)
            add(right, kernel.T @ self.scaled(self.Y[block], block), out=right)
