"""Each label's residual after predicting it from the features, out of fold."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from rbcc.scaling import FeatureScaler

RESIDUALS = ("labels", "probability", "error", "error-halves")


def label_residuals(X: Any, Y: np.ndarray, kind: str) -> np.ndarray:
    """A (rows, labels) matrix of residuals. Its rows need not be in the order given."""
    if kind == "labels":
        return Y
    X = FeatureScaler("range").fit(X).transform(X).astype(np.float64)
    if kind != "error-halves":
        order = _order_by_content(X, Y)
        X, Y = X[order], Y[order]
    first, second = np.array_split(np.arange(len(Y)), 2)
    probabilities = np.empty(Y.shape)
    for fit, held in ((first, second), (second, first)):
        X_fit, X_held = X[fit], X[held]
        for label in range(Y.shape[1]):
            probabilities[held, label] = _probability(X_fit, Y[fit, label], X_held)
    return Y - (probabilities if kind == "probability" else (probabilities > 0.5).astype(int))


def _order_by_content(X: Any, Y: np.ndarray) -> np.ndarray:
    """A shuffle that puts the same rows in the same order, however they arrive."""
    random = np.random.default_rng(0)
    projection = X @ random.random(X.shape[1]) + Y @ random.random(Y.shape[1])
    return np.argsort(projection, kind="stable")[random.permutation(len(Y))]


def _probability(X_fit: Any, y: np.ndarray, X_held: Any) -> np.ndarray:
    if y.min() == y.max():
        return np.full(X_held.shape[0], float(y[0]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return LogisticRegression().fit(X_fit, y).predict_proba(X_held)[:, 1]
