"""Linear SVMs, one for each label, with margins turned into log odds."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn import config_context
from sklearn.svm import LinearSVC

from chainforest.core.calibrator import FREE, RISING, Calibrator
from chainforest.core.context import Context, weights_of
from chainforest.portable.checks import quiet_fit
from chainforest.standard.lines import Lines, pieces
from chainforest.standard.probes import Probes, Rows
from chainforest.standard.search import descend

FACTOR, STEPS = 3.0, 4
# The best C falls as the rows and their length grow. The search starts at this sum of C·‖x‖².
FIRST_WEIGHT = 6000.0
CALIBRATOR = Calibrator((8, 4, 4, 0, 0), 1 / 8, (RISING, RISING, RISING, FREE, FREE))


def calibrated_machines(
    X: Any, Y: np.ndarray, C: float | None, seed: int, context: Context | None
) -> tuple[Lines, float]:
    """A line for each label, and the `C` of them all.

    All labels share one curve from the margin and the label's frequency to the log odds. It is
    fitted on held-out rows of a few, so a rare label borrows from the rest and many labels cost
    no more than a few.
    """
    probes, sample_weight = Probes(X, Y, seed, context), weights_of(context)

    @cache
    def calibration(C: float) -> tuple[np.ndarray, float]:
        terms, truth = [np.empty((0, len(CALIBRATOR.bounds)))], [np.empty(0)]
        held_weights = [np.empty(0)]
        for train, (X_held, y_held, of_held) in probes:
            weights, intercept = _machine(train, C, seed)
            terms.append(_terms(X_held @ weights + intercept, _odds(*train[1:])))
            truth.append(y_held)
            held_weights.append(np.ones(len(y_held)) if of_held is None else of_held)
        columns = list(np.concatenate(terms).T)
        evidence = columns, np.concatenate(truth), 0, np.concatenate(held_weights)
        return CALIBRATOR.fit([evidence], multi_class=False)

    if C is None:
        values = X.data if sparse.issparse(X) else X.ravel()
        first = min(1.0, FIRST_WEIGHT / (values @ values + 1))
        C = descend(lambda C: calibration(C)[1], first, FACTOR, STEPS) if probes else first
    weights, intercepts = np.empty((X.shape[1], Y.shape[1]), np.float32), np.empty(Y.shape[1])
    for label, y in enumerate(Y.T):
        weights[:, label], intercepts[label] = _machine((X, y, sample_weight), C, seed)
    *slopes, by_odds, offset = calibration(C)[0]
    return Lines(
        weights, intercepts, np.array(slopes), by_odds * _odds(Y, sample_weight) + offset
    ), C


def _odds(Y: np.ndarray, sample_weight: np.ndarray | None) -> Any:
    return logit(np.average(Y, axis=0, weights=sample_weight))


def _machine(rows: Rows, C: float, seed: int) -> tuple[np.ndarray, float]:
    X, y, sample_weight = rows
    # The dual solver suits sparse rows, and is then as accurate as it gets within a few passes.
    is_dual = sparse.issparse(X) or X.shape[0] < X.shape[1]
    machine = LinearSVC(
        C=C, dual=is_dual, tol=0.3 if is_dual else 1e-3, max_iter=200, random_state=seed
    )
    with quiet_fit(), config_context(assume_finite=True):
        machine.fit(X, y, sample_weight=sample_weight)
    return machine.coef_[0], machine.intercept_[0]


def _terms(margins: np.ndarray, odds: float) -> np.ndarray:
    """The log odds are a weighted sum of these. `odds` are those of the label among all rows."""
    return np.column_stack([pieces(margins), np.tile([odds, 1], (len(margins), 1))])
