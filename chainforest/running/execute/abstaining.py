"""A task's cut, from its out-of-fold rows, and what that cut answers of its test rows."""

import json
from typing import Any

import numpy as np

from chainforest.core.abstaining.curve import answered
from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.outputs import Outputs
from chainforest.running.plan.tasks import Task


def evidence_of(task: Task, rows: np.ndarray, outputs: Outputs) -> Evidence | None:
    """`outputs` are the folds' of these training rows, with the decisions as they were made."""
    sizes = [(len(fold.train), len(fold.held)) for fold in task.fitted_folds]
    learned, held = np.transpose(sizes)
    fold_share = float(np.average(learned, weights=held)) / len(task.rows.train)
    units = None if (every := task.goal.splitter.units) is None else every[rows]
    return Evidence.of(task.goal.truth(rows), outputs, fold_share, units)


def abstaining_facts(
    task: Task, evidence: Evidence | None, confidence: np.ndarray | None, is_right: np.ndarray
) -> dict[str, Any]:
    """For its record. The arrays are of the test rows."""
    facts: dict[str, Any] = {"min_accuracy": task.min_accuracy}
    if evidence is None or confidence is None:
        return facts
    facts["evidence"] = json.dumps(evidence.to_json())
    if not task.min_accuracy:
        return facts
    facts |= {"best_accuracy": evidence.best(), "answered": 0.0}
    if point := evidence.keeping(task.min_accuracy):
        weights = task.goal.truth(task.rows.held).weights
        found = answered(point.cut, confidence >= point.cut, is_right, weights)
        accuracy = found.accuracy if found.share else None
        facts |= {"cut": found.cut, "answered": found.share, "answered_accuracy": accuracy}
    return facts
