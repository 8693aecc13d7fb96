"""The metric `cost`, and its rule: the decision of least expected cost."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.deciding.calibration import Calibration
from chainforest.core.deciding.forms import ClassWeights, Decision, LeastCost, Thresholds
from chainforest.core.decisions import Rule
from chainforest.core.formulas import RowMean
from chainforest.core.measures.cost_reading import cost_matrix
from chainforest.core.metrics import BOTH, Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target

COST = "cost"


def cost_metric(entries: Sequence[Sequence[Any]], target: Target) -> Metric:
    """The mean cost of a row, which for labels is the sum over them."""
    matrix, cells = cost_matrix(entries, target), target.size if target.is_multi_label else 1
    return Metric(
        COST,
        "mean cost",
        BOTH,
        True,
        "decisions",
        RowMean(partial(_row_costs, matrix)),
        # Its threshold often lies in a tail, where one slope for both classes fits badly.
        Rule("least-cost", BOTH, partial(_decide, matrix), beta_calibration=True),
        bounds=(cells * matrix.min(initial=0), cells * matrix.max(initial=0)),
        unit=float(np.ptp(matrix, axis=1).max()) if matrix.size else 1.0,
        settings={"costs": [list(entry) for entry in entries]},
        costs=matrix,
    )


def costs_in_words(metric: Metric, is_multi_label: bool, most: int = 6) -> str:
    """To follow 'Costs: '. Empty for any other metric."""
    if metric.costs is None:
        return ""
    given = {(truth, said): cost for truth, said, cost in metric.settings["costs"]}
    if is_multi_label:
        (no, alarm), (miss, yes) = metric.costs
        right = f", a right yes {yes:g} and a right no {no:g}" if yes or no else ""
        return f"a missed label costs {miss:g}, a false alarm {alarm:g}{right}."
    parts = [f"'{truth}' predicted as '{said}' costs {c:g}" for (truth, said), c in given.items()]
    if len(parts) > most:
        return f"{'; '.join(parts[:most])}; and {len(parts) - most:,} more costs are given."
    if sum(truth != said for truth, said in given) < len(metric.costs) * (len(metric.costs) - 1):
        parts.append("any other mistake costs 1" if parts else "every mistake costs 1")
    return f"{'; '.join(parts)}."


def least_cost(matrix: np.ndarray, truth: Truth, calibration: Calibration | None) -> Decision:
    """Between two answers it is a threshold: a false alarm's share of both mistakes' costs."""
    if len(matrix) > 2:
        return LeastCost(calibration, matrix)
    false_alarm, miss = matrix[0, 1] - matrix[0, 0], matrix[1, 0] - matrix[1, 1]
    if truth.kind == "multi-label":
        return Thresholds(calibration, np.full(truth.n_labels, false_alarm / (false_alarm + miss)))
    return ClassWeights(calibration, np.array([false_alarm, miss]) / (false_alarm + miss))


def _decide(matrix: np.ndarray, truth: Truth, _: np.ndarray, calibration: Calibration) -> Decision:
    return least_cost(matrix, truth, calibration)


def _row_costs(matrix: np.ndarray, truth: Truth, outputs: Outputs) -> np.ndarray:
    y, decisions = (cells.reshape(len(cells), -1) for cells in (truth.y, outputs.decisions))
    blocks = ((y[rows].astype(int), decisions[rows].astype(int)) for rows in row_blocks(y.shape))
    return np.concatenate([matrix[block].sum(axis=1) for block in blocks])
