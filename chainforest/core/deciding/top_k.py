"""For each row, the k likeliest labels, with the k whose expected sample F1 or Jaccard is highest.

Labels are taken as independent. With H hits among the k and R true labels among the rest, F1 is
2H / (k + H + R) and Jaccard is H / (k + R). Since 1 / n = ∫ tⁿ⁻¹ dt over [0, 1], and the mean of
t^y is g = 1 − p + pt for a label of probability p:

    E F1      = ∫ 2 tᵏ · Σ(i ≤ k) pᵢ / gᵢ · Π(all j) gⱼ dt
    E Jaccard = ∫ tᵏ⁻¹ · Σ(i ≤ k) pᵢ · Π(j > k) gⱼ dt

These are polynomials, which Gauss–Legendre quadrature integrates.
"""

import numpy as np

_MOST_NODES = 32


def top_labels(probabilities: np.ndarray, score: str, most: int) -> np.ndarray:
    """From 1 to `most` labels a row. No label at all would score 0, even where it is right."""
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :most]
    top = np.take_along_axis(probabilities, order, axis=1)
    rest = (probabilities.sum(axis=1) - top.sum(axis=1)).clip(0)
    k = 1 + expected_scores(top, rest, score).argmax(axis=1)
    decisions = np.zeros(probabilities.shape, np.uint8)
    np.put_along_axis(decisions, order, np.arange(order.shape[1]) < k[:, None], axis=1)
    return decisions


def expected_scores(top: np.ndarray, rest: np.ndarray, score: str) -> np.ndarray:
    """For k = 1, 2…; `top` falls along each row, and `rest` is the sum of the other probabilities.

    Those are many and small, so the number of them that are true is taken as Poisson.
    """
    k = np.arange(1, top.shape[1] + 1)
    nodes, weights = np.polynomial.legendre.leggauss(min(len(k) + 1, _MOST_NODES))
    expected = np.zeros(top.shape)
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        g = 1 - top * (1 - t)
        tail = np.exp(-rest * (1 - t))[:, None]
        if score == "f1":
            whole = tail * g.prod(axis=1, keepdims=True)
            expected += weight * 2 * t**k * (top / g).cumsum(axis=1) * whole
        else:
            later = np.c_[g[:, 1:], tail][:, ::-1].cumprod(axis=1)[:, ::-1]
            expected += weight * t ** (k - 1) * later
    return expected if score == "f1" else expected * top.cumsum(axis=1)
