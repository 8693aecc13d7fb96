"""The linear algebra of kernel ridge regression, exact or by the Nyström method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils import gen_batches

BLOCK_ROWS = 1024


def solve(system: np.ndarray, Y: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """(system + ridge · I)⁻¹ Y, and the lower Cholesky factor. Overwrites `system`."""
    system.flat[:: len(system) + 1] += ridge
    lower = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve((lower, True), Y, check_finite=False), lower


def leave_one_out(
    kernel: np.ndarray, Y: np.ndarray, alpha: float, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's output had its unit been left out. Overwrites `kernel`."""
    weights, lower = solve(kernel, Y, alpha)
    inverse = linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    errors = weights / np.einsum("ij,ij->j", inverse, inverse)[:, None]
    for unit in np.flatnonzero(np.bincount(units) > 1):
        rows = units == unit
        block = inverse[:, rows]
        errors[rows] = np.linalg.solve(block.T @ block, weights[rows])
    return weights, Y - errors


class Nystrom:
    """The normal equations (α · C + KᵀK) w = KᵀY of a kernel that is centred on a sample.

    `penalty` is α · C, where C is the kernel among the centres. `kernel` gives rows of K.
    """

    def __init__(
        self, penalty: np.ndarray, kernel: Callable[[Any], np.ndarray], X: Any, Y: np.ndarray
    ) -> None:
        self.kernel, self.X, self.Y = kernel, X, Y
        self.system, self.right = penalty, np.zeros((len(penalty), Y.shape[1]))
        self._add(self.system, self.right, np.arange(len(Y)), np.add)

    def solve(self, train: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """As `solve`, on all rows or on those of `train`."""
        system, right = self.system.copy(), self.right.copy()
        if train is not None:
            self._add(system, right, np.delete(np.arange(len(self.Y)), train), np.subtract)
        return solve(system, right, 1e-8 * len(self.Y))

    def _add(self, system: np.ndarray, right: np.ndarray, rows: np.ndarray, add: np.ufunc) -> None:
        for block in gen_batches(len(rows), BLOCK_ROWS):
            kernel = self.kernel(self.X[rows[block]])
            add(system, kernel.T @ kernel, out=system)
            add(right, kernel.T @ self.Y[rows[block]], out=right)
