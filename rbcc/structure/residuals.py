"""Each label's residual after predicting it from the features, out of fold."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from chainforest.core.context import Context, context_of_rows
from chainforest.core.folds import block_folds
from chainforest.portable.checks import quiet_fit
from rbcc.scaling import FeatureScaler

RESIDUALS = ("labels", "probability", "error", "error-halves")


def label_residuals(X: Any, Y: np.ndarray, kind: str, context: Context | None = None) -> np.ndarray:
    """A (rows, labels) matrix, in any order. In time order, only the later half has residuals."""
    if kind == "labels":
        return Y
    X = FeatureScaler("range").fit(X).transform(X).astype(np.float64)
    if kind == "error-halves":
        context = None  # the paper's folds
    else:
        order = _order_by_content(X, Y)
        X, Y, context = X[order], Y[order], context_of_rows(context, order)
    residuals = []
    for fit, held in block_folds(np.arange(len(Y)), (len(Y) + 1) // 2, 2, context):
        X_fit, X_held = X[fit], X[held]
        found = np.column_stack([_probability(X_fit, y, X_held) for y in Y[fit].T])
        residuals.append(Y[held] - (found if kind == "probability" else (found > 0.5).astype(int)))
    return np.concatenate(residuals)


def _order_by_content(X: Any, Y: np.ndarray) -> np.ndarray:
    """A shuffle that puts the same rows in the same order, however they arrive."""
    random = np.random.default_rng(0)
    projection = X @ random.random(X.shape[1]) + Y @ random.random(Y.shape[1])
    return np.argsort(projection, kind="stable")[random.permutation(len(Y))]


def _probability(X_fit: Any, y: np.ndarray, X_held: Any) -> np.ndarray:
    if y.min() == y.max():
        return np.full(X_held.shape[0], float(y[0]))
    with quiet_fit():
        return LogisticRegression().fit(X_fit, y).predict_proba(X_held)[:, 1]
