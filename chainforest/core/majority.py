"""The baseline that a model's score is held against."""

import numpy as np

from chainforest.core.decisions import decided
from chainforest.core.measures.costs import least_cost
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth


def majority_outputs(truth: Truth, metric: Metric) -> Outputs:
    """These rows' commonest class or label set, with their shares as probabilities.

    It decides by the metric's rule. Or under F1 it would flag nobody, and guessing would beat it.
    """
    y = truth.y
    packed = np.packbits(y, axis=1) if y.ndim == 2 else y
    _, first, kinds = np.unique(packed, axis=0, return_index=True, return_inverse=True)
    counts, shares = np.bincount(kinds.ravel(), truth.weights), truth.label_totals() / truth.size
    outputs = Outputs(y[np.full(len(y), first[counts.argmax()])], np.tile(shares, (len(y), 1)))
    if metric.costs is not None:  # the shares need no calibration, which would shrink them
        return decided(outputs, least_cost(metric.costs, truth, None))
    rule = metric.decision_rule
    return decided(outputs, rule.choose(truth, outputs) if rule else None)


def majority_in_words(metric: Metric) -> str:
    """To follow 'majority, which'."""
    return "ignores the columns" if metric.costs is None else "gives the cheapest constant answer"
