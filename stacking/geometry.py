"""Classifier prediction pairwise matrices (CPPMs) and their log-Euclidean geometry.

Every function is pure, and batched over any leading axes.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

SMALLEST_EPSILON = 1e-12  # below it, squares of 1/ε overflow single precision
QUADRATURE_STEP = 1.1
QUADRATURE_MARGIN = 7.0
CACHED_CELLS = 2**16


def cppm(h: ArrayLike) -> np.ndarray:
    """Aᵢⱼ = hᵢhⱼ and Aᵢᵢ = hᵢ, from (..., T) probabilities to (..., T, T)."""
    h = _probabilities(h)
    matrices = h[..., :, None] * h[..., None, :]
    np.einsum("...ii->...i", matrices)[...] = h
    return matrices


def log_cppm(h: ArrayLike, epsilon: float = 1.0) -> np.ndarray:
    """log(A + εI) for the CPPM A, from (..., T) probabilities to (..., T, T) in float32.

    A + εI = D + hhᵀ with D = diag(h(1 − h) + ε), so no eigendecomposition is needed:

        log(D + hhᵀ) = log D + ∫₀^∞ vvᵀ / (1 + hᵀv) dt,   v(t) = (D + tI)⁻¹h.

    The trapezoid rule in log t turns the integral into one small matrix product. The relative
    Frobenius error is below 1e-5.
    """
    h = _probabilities(h)
    if not SMALLEST_EPSILON <= epsilon <= 1 / SMALLEST_EPSILON:
        raise ValueError(f"epsilon must be between {SMALLEST_EPSILON} and 1e12, not {epsilon}.")
    size = h.shape[-1]
    rows: np.ndarray = h.reshape(-1, size).astype(np.float64)
    if size == 1:  # the two terms below would cancel where h + ε is near 1
        return np.log(rows + epsilon).astype(np.float32).reshape(*h.shape, 1)
    spread: np.ndarray = rows * (1 - rows) + epsilon
    log_spread, spread, rows = (a.astype(np.float32) for a in (np.log(spread), spread, rows))
    nodes, weights = _quadrature(size, float(epsilon))
    logs = np.empty((len(rows), size, size), np.float32)
    step = max(1, CACHED_CELLS // (size * max(size, len(nodes))))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        v = spread[part, None, :] + nodes
        np.divide(rows[part, None, :], v, out=v)
        weighted = v * (weights / (1 + v @ rows[part, :, None]))
        np.matmul(weighted.transpose(0, 2, 1), v, out=logs[part])
        logs[part].reshape(len(v), -1)[:, :: size + 1] += log_spread[part]
    return logs.reshape(*h.shape, size)


def vec(matrices: ArrayLike) -> np.ndarray:
    """The upper triangle by rows, times √2 off the diagonal, so that ‖vec(S)‖₂ = ‖S‖_F.

    From (..., T, T) to (..., T(T + 1)/2).
    """
    matrices = _square(matrices)
    first, second, factors = triangle(matrices.shape[-1])
    return matrices[..., first, second] * factors.astype(matrices.dtype)


def log_map(base: ArrayLike, point: ArrayLike) -> np.ndarray:
    """log Q − log P: the tangent vector at `base` P that leads to `point` Q."""
    return _spd_log(point) - _spd_log(base)


def exp_map(base: ArrayLike, tangent: ArrayLike) -> np.ndarray:
    """exp(log P + Δ): where `tangent` Δ leads from `base` P. The inverse of `log_map`."""
    return _on_eigenvalues(_spd_log(base) + _symmetric(tangent), np.exp)


def geodesic_distance(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """‖log Q − log P‖_F between positive definite matrices, from (..., T, T) to (...)."""
    return np.linalg.norm(log_map(first, second), axis=(-2, -1))


@cache
def triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and factor of each entry of `vec`."""
    first, second = np.triu_indices(size)
    return first, second, np.where(first == second, 1, np.sqrt(2))


@cache
def _quadrature(size: int, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes t and their weights, as columns, spanning the eigenvalues from ε to T + ε."""
    low, high = np.log(epsilon) - QUADRATURE_MARGIN, np.log(size + epsilon) + QUADRATURE_MARGIN
    nodes = np.exp(np.arange(low, high + QUADRATURE_STEP, QUADRATURE_STEP))
    weights = QUADRATURE_STEP * nodes
    # Past either end the terms fall geometrically, so the end nodes can stand for the whole tails.
    weights[[0, -1]] /= 1 - np.exp(-QUADRATURE_STEP)
    return nodes.astype(np.float32)[:, None], weights.astype(np.float32)[:, None]


def _floats(values: ArrayLike) -> np.ndarray:
    values = np.asarray(values)
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)


def _probabilities(h: ArrayLike) -> np.ndarray:
    h = _floats(h)
    if h.ndim == 0 or h.shape[-1] == 0:
        raise ValueError(f"h must have shape (..., T) with T of 1 or more, not {h.shape}.")
    if h.size and not (h.min() >= 0 and h.max() <= 1):
        bad = h[~((h >= 0) & (h <= 1))][0]
        raise ValueError(f"h must hold probabilities in [0, 1] and no NaN, but it holds {bad}.")
    return h


def _square(matrices: ArrayLike) -> np.ndarray:
    matrices = _floats(matrices)
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2]:
        raise ValueError(f"Expected matrices of shape (..., T, T), not {matrices.shape}.")
    return matrices


def _symmetric(matrices: ArrayLike) -> np.ndarray:
    matrices = _square(matrices).astype(np.float64)
    slack = 1e-5 * np.abs(matrices).max(axis=(-2, -1), keepdims=True)
    if not (np.abs(matrices - matrices.swapaxes(-1, -2)) <= slack).all():
        raise ValueError("The matrices must be symmetric and finite.")
    return matrices


def _on_eigenvalues(matrices: np.ndarray, function: Callable[..., np.ndarray]) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _spd_log(matrices: ArrayLike) -> np.ndarray:
    def log(values: np.ndarray) -> np.ndarray:
        if (values <= 0).any():
            raise ValueError("The matrices must be positive definite; add εI to a singular CPPM.")
        return np.log(values)

    return _on_eigenvalues(_symmetric(matrices), log)
