"""Each label's residual after predicting it from the features, out of fold."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from chainforest.core.context import Context, context_of_rows, weights_of
from chainforest.core.folds import block_folds
from chainforest.portable.checks import quiet_fit
from rbcc.scaling import FeatureScaler

RESIDUALS = ("labels", "probability", "error", "error-halves")


def label_residuals(
    X: Any, Y: np.ndarray, kind: str, context: Context | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A (rows, labels) matrix in any order, and those rows' weights.

    In time order, only the later half has residuals.
    """
    if kind == "labels":
        return Y, weights_of(context)
    X = FeatureScaler("range").fit(X).transform(X).astype(np.float64)
    if kind == "error-halves":
        context = Context(weights=weights_of(context))  # the paper's folds
    else:
        order = _order_by_content(X, Y)
        X, Y, context = X[order], Y[order], context_of_rows(context, order)
    residuals, folds = [], block_folds(np.arange(len(Y)), (len(Y) + 1) // 2, 2, context)
    for fit, held in folds:
        X_fit, X_held, weights = X[fit], X[held], weights_of(context, fit)
        found = np.column_stack([_probability(X_fit, y, weights, X_held) for y in Y[fit].T])
        residuals.append(Y[held] - (found if kind == "probability" else (found > 0.5).astype(int)))
    return np.concatenate(residuals), weights_of(context, np.hstack([held for _, held in folds]))


def _order_by_content(X: Any, Y: np.ndarray) -> np.ndarray:
    """A shuffle that puts the same rows in the same order, however they arrive."""
    random = np.random.default_rng(0)
    projection = X @ random.random(X.shape[1]) + Y @ random.random(Y.shape[1])
    return np.argsort(projection, kind="stable")[random.permutation(len(Y))]


def _probability(X_fit: Any, y: np.ndarray, weights: np.ndarray | None, X_held: Any) -> np.ndarray:
    if y.min() == y.max():
        return np.full(X_held.shape[0], float(y[0]))
    with quiet_fit():
        return LogisticRegression().fit(X_fit, y, weights).predict_proba(X_held)[:, 1]
