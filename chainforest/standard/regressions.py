"""Logistic regressions, with the penalty that gives the least log loss on held-out rows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn import config_context

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import validation_folds
from chainforest.core.weighting.sums import weighted
from chainforest.portable.checks import quiet_fit
from chainforest.portable.logistic import Logistic, logistic_regression
from chainforest.standard.lines import Lines
from chainforest.standard.probes import ENOUGH_ROWS, N_FOLDS, Probes, Rows
from chainforest.standard.search import descend

FIRST_C, FACTOR, STEPS = 0.3, 4.0, 5
MOST_ITERATIONS = 300


def multinomial_regression(
    X: Any, y: np.ndarray, C: float | None, seed: int, context: Context | None
) -> tuple[Lines, float]:
    """The fitted lines, and their `C`. `y` holds each of the classes 0, 1, … at least once."""
    if C is None:
        folds = validation_folds(y, N_FOLDS, ENOUGH_ROWS, seed, context)
        C = _best_penalty(
            lambda: ([(X[rows], y[rows], weights_of(context, rows)) for rows in f] for f in folds)
        )
    return _joined([_fitted(X, y, weights_of(context), C)]), C


def label_regressions(
    X: Any, Y: np.ndarray, C: float | None, seed: int, context: Context | None
) -> tuple[Lines, float]:
    """A line for each label, and the `C` of them all."""
    if C is None:
        C = _best_penalty(Probes(X, Y, seed, context).__iter__)
    return _joined([_fitted(X, y, weights_of(context), C) for y in Y.T]), C


def _joined(regressions: list[Logistic]) -> Lines:
    weights = np.hstack([fit.coefficients.T for fit in regressions], dtype=np.float32)
    return Lines(np.ascontiguousarray(weights), np.hstack([fit.intercepts for fit in regressions]))


def _best_penalty(problems: Callable[[], Iterable[list[Rows]]]) -> float:
    latest: dict[int, Logistic] = {}

    def log_loss(C: float) -> float:
        total = 0.0
        for place, ((X, y, weights), (X_held, y_held, held_weights)) in enumerate(problems()):
            latest[place] = _fitted(X, y, weights, C, latest.get(place))
            columns = np.searchsorted(np.unique(y), y_held)  # a fold may lack a class
            given = latest[place].predict_proba(X_held)[np.arange(len(y_held)), columns]
            total -= weighted(np.log(given + 1e-6).clip(max=0), held_weights).sum()
        return total

    return descend(log_loss, FIRST_C, FACTOR, STEPS)


def _fitted(
    X: Any, y: np.ndarray, weights: Any, C: float, start: Logistic | None = None
) -> Logistic:
    regression = logistic_regression(C, max_iter=MOST_ITERATIONS, warm_start=True)
    if start:
        regression.coef_, regression.intercept_ = start.coefficients, start.intercepts
    with quiet_fit(), config_context(assume_finite=True):
        return Logistic.of(regression.fit(X, y, sample_weight=weights))
