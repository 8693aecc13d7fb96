"""Learn the label DAG from what the features leave unexplained."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_consistent_length

from chainforest.core.context import Context, check_context, weighted_rows
from chainforest.portable.checks import quiet_checks
from rbcc.base import check_labels, varying_labels
from rbcc.graph import Edge
from rbcc.structure.residuals import RESIDUALS, label_residuals
from rbcc.structure.statistics import DiscreteStatistics, GaussianStatistics

LEARNERS = ("hill-climb", "pc", "chow-liu")


@dataclass(frozen=True)
class DagRequest:
    """All that, with the training rows, decides a DAG. Equal requests can share one result."""

    learner: str
    residual: str
    max_parents: int

    def learn(self, X: Any, Y: Any, context: Context | None = None) -> list[Edge]:
        return learn_dag(X, Y, **vars(self), context=context)


def learn_dag(
    X: Any,
    Y: Any,
    learner: str = "hill-climb",
    *,
    residual: str = "labels",
    max_parents: int = 4,
    sample_weight: Any = None,
    context: Context | None = None,
) -> list[Edge]:
    """Learn the DAG of the labels `Y`, as sorted (parent, child) pairs of columns.

    `learner` is `hill-climb`, `pc` or `chow-liu`. `residual` is what the learner sees:

    - `labels`: the labels themselves;
    - `probability`: y minus its out-of-fold probability given `X`;
    - `error`: y minus its out-of-fold prediction, so -1, 0 or 1;
    - `error-halves`: the same with the first and second half of the rows as folds, as the
      paper's authors do. It is the only kind that depends on the order of the rows.

    The folds of `probability` and `error` keep to the `context`. With weights it is the DAG of the
    weighted rows, whose evidence is that of Kish's effective number of rows.
    """
    if learner not in LEARNERS:
        raise ValueError(f"Unknown DAG learner {learner!r}. Choose from {', '.join(LEARNERS)}.")
    if residual not in RESIDUALS:
        raise ValueError(f"Unknown residual {residual!r}. Choose from {', '.join(RESIDUALS)}.")
    X, Y, context = weighted_rows(X, Y, sample_weight, context)
    with quiet_checks():
        X, Y = check_array(X, accept_sparse="csr", dtype=np.float32), check_labels(Y)
    check_consistent_length(X, Y)
    check_context(context, len(Y))
    labels = varying_labels(Y)
    if len(labels) < 2 or max_parents < 1:
        return []
    values, weights = label_residuals(X, Y[:, labels], residual, context)
    informative = np.ptp(values, axis=0) > 0
    if informative.sum() < 2:
        return []
    labels, values = labels[informative], values[:, informative]

    from rbcc.structure import learners  # pgmpy takes seconds to import

    kind = GaussianStatistics if residual == "probability" else DiscreteStatistics
    edges = learners.BY_NAME[learner](kind(values, weights), max_parents)
    return sorted((int(labels[parent]), int(labels[child])) for parent, child in edges)
