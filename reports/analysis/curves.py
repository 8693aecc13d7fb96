"""ROC, precision-recall and calibration curves."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from chainforest.core.label_means import AVERAGE_PRECISION, ROC_AUC, Column
from chainforest.core.outputs import Outputs, Truth

BINS = 10


@dataclass(frozen=True, eq=False)
class Curves:
    """`roc` is points of (false, true) positive rate, and `precision_recall` of (recall,
    precision), where a precision holds back to the recall before it. `share` is of positives."""

    roc: np.ndarray
    precision_recall: np.ndarray
    roc_auc: float
    average_precision: float
    share: float


def curves(truth: Truth, outputs: Outputs) -> Curves | None:
    """Of the positive class, or of all cells of rows by labels. None where they are undefined."""
    if outputs.ranking is None:
        return None
    column = Column(*_cells(truth, outputs.ranking))
    positives, negatives = column.positives, column.negatives
    if not positives.total or not negatives.total:
        return None
    cuts = np.unique(positives.scores)[::-1]
    # The rows above each cut, then those at it too. Between cuts the curve is level.
    found, false = (
        np.column_stack([side.above(cuts), side.at_least(cuts)]) for side in (positives, negatives)
    )
    rates = np.column_stack([false.ravel() / negatives.total, found.ravel() / positives.total])
    return Curves(
        np.vstack([(0, 0), rates, (1, 1)]),
        np.column_stack([found[:, 1] / positives.total, found[:, 1] / (found + false)[:, 1]]),
        ROC_AUC.of_column(column),
        AVERAGE_PRECISION.of_column(column),
        positives.total / (positives.total + negatives.total),
    )


def calibration(truth: Truth, probabilities: np.ndarray) -> pd.DataFrame:
    """For each tenth that has cases: their mean probability, and the share that came true.

    The cases are those of `curves`, but with more than two classes each row's likeliest class.
    """
    if truth.kind == "multi-class" and truth.positive is None:
        came_true, given = probabilities.argmax(axis=1) == truth.y, probabilities.max(axis=1)
        weights = truth.effective_weights
    else:
        came_true, given, weights = _cells(truth, probabilities)
    bins = np.linspace(0, 1, BINS + 1)[1:-1].searchsorted(given)
    cases, each = np.bincount(bins, minlength=BINS), 1 if weights is None else weights
    used = cases > 0
    totals, sums, hits = (
        np.bincount(bins, part, BINS)[used] for part in (weights, each * given, each * came_true)
    )
    means = {"probability": sums / totals, "observed": hits / totals}
    shares = {} if weights is None else {"weight_share": totals / totals.sum()}
    return pd.DataFrame({**means, "cases": cases[used], **shares})


def precision_recall_f1(hits: Any, actual: Any, predicted: Any) -> dict[str, Any]:
    """From NumPy counts, or arrays of them. A ratio of 0 to 0 is NaN, and shows as a gap."""
    with np.errstate(invalid="ignore"):
        f1 = 2 * hits / (actual + predicted)
        return {"precision": hits / predicted, "recall": hits / actual, "f1": f1}


def _cells(truth: Truth, ranking: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """For each case: whether it is true, its score and its weight."""
    weights = truth.effective_weights
    if truth.kind == "multi-class" and truth.positive is not None:
        return truth.y == truth.positive, ranking[:, truth.positive], weights
    true = truth.y != 0 if truth.y.ndim == 2 else truth.y[:, None] == np.arange(truth.n_labels)
    weights = None if weights is None else weights.repeat(truth.n_labels)
    return cast(np.ndarray, true).ravel(), ranking.ravel(), weights
