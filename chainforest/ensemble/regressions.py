"""The two small regressions that combiners are made of, each by Newton's method."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_softmax

from chainforest.core.outputs import Truth

MOST_STEPS, MOST_HALVINGS = 30, 20
LEAST_GAIN = 1e-3  # of a summed log loss

# From (problems, d) weights to each problem's loss, and a function for its gradient and Hessian.
Slopes = Callable[[], tuple[np.ndarray, np.ndarray]]
Loss = Callable[[np.ndarray], tuple[np.ndarray, Slopes]]


def choice_weights(
    features: np.ndarray,
    chosen: np.ndarray,
    usual: np.ndarray,
    penalty: np.ndarray,
    offsets: np.ndarray | float = 0.0,
    row_weights: np.ndarray | None = None,
) -> np.ndarray:
    """The w for which softmax(features · w + offsets) makes each row's `chosen` option likeliest.

    `features` is (rows, options, d). The penalty is Σ `penalty` · (w − `usual`)².
    """
    rows, flat = np.arange(len(chosen)), features.reshape(-1, len(usual)).astype(np.float64)
    shaped = flat.reshape(features.shape)
    each = np.ones((len(rows), 1)) if row_weights is None else row_weights[:, None]
    wanted = (each * shaped[rows, chosen]).sum(axis=0)

    def loss(weights: np.ndarray) -> tuple[np.ndarray, Slopes]:
        logs = log_softmax((flat @ weights[0]).reshape(features.shape[:2]) + offsets, axis=1)

        def slopes() -> tuple[np.ndarray, np.ndarray]:
            chances = np.exp(logs)
            means = (chances[:, None] @ shaped)[:, 0]
            rooted = np.sqrt(each) * means
            hessian = (flat.T * (each * chances).ravel()) @ flat - rooted.T @ rooted
            return ((each * means).sum(axis=0) - wanted)[None], hessian[None]

        return -(each[:, 0] * logs[rows, chosen]).sum(keepdims=True), slopes

    return _minimised(loss, usual[None], penalty)[0] if len(chosen) else usual


def logistic_weights(
    features: np.ndarray,
    y: np.ndarray,
    usual: np.ndarray,
    penalty: np.ndarray,
    offsets: np.ndarray | float = 0.0,
    row_weights: np.ndarray | None = None,
) -> np.ndarray:
    """As `choice_weights`, for many logistic regressions at once.

    `features` is (problems, rows, d), `y` is (problems, rows), and the result (problems, d).
    """

    def weighed(by_row: np.ndarray) -> np.ndarray:
        return by_row if row_weights is None else by_row * row_weights.astype(by_row.dtype)

    def loss(weights: np.ndarray) -> tuple[np.ndarray, Slopes]:
        logits = (features @ weights[:, :, None].astype(features.dtype))[:, :, 0] + offsets

        def slopes() -> tuple[np.ndarray, np.ndarray]:
            chances, across = expit(logits), features.transpose(0, 2, 1)
            hessians = (across * weighed(chances * (1 - chances))[:, None]) @ features
            return (across @ weighed(chances - y)[:, :, None])[:, :, 0], hessians

        return weighed(np.logaddexp(0, logits) - y * logits).sum(axis=1, dtype=np.float64), slopes

    return _minimised(loss, np.tile(usual, (len(y), 1)), penalty)


def pooled_logistic_weights(
    features: np.ndarray,
    truth: Truth,
    usual: np.ndarray,
    penalty: np.ndarray,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """One regression for all the labels. `features` is (rows, labels, d)."""
    weights, cells = truth.effective_weights, features.reshape(1, -1, len(usual))
    each = None if weights is None else weights.repeat(truth.y.shape[1])
    offsets = offsets.reshape(1, -1) if isinstance(offsets, np.ndarray) else offsets
    return logistic_weights(cells, truth.y.reshape(1, -1), usual, penalty, offsets, each)[0]


def _minimised(loss: Loss, usual: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    def penalised(weights: np.ndarray) -> tuple[np.ndarray, Slopes]:
        values, slopes = loss(weights)
        return values + np.square(weights - usual) @ penalty, slopes

    weights = usual.astype(np.float64)
    values, slopes = penalised(weights)
    for _ in range(MOST_STEPS):
        gradients, hessians = slopes()
        gradients = gradients + 2 * penalty * (weights - usual)
        steps = np.linalg.solve(hessians + np.diag(2 * penalty), gradients[:, :, None])[:, :, 0]
        is_done = (steps * gradients).sum(axis=1) < LEAST_GAIN + 1e-6 * values
        if is_done.all():
            break
        steps[is_done] = 0
        for _ in range(MOST_HALVINGS):
            found, slopes = penalised(weights - steps)
            if not (is_worse := found > values).any():
                break
            steps[is_worse] /= 2
        else:
            break
        weights, values = weights - steps, found
    return weights
