"""A task's stored record: its scores on the test rows, and when those are out of date."""

import json
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.core.abstaining.confidence import confidence
from chainforest.core.abstaining.curve import answered
from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.decisions import Decision
from chainforest.core.formulas import all_right
from chainforest.core.metrics import METRICS, MetricError, all_scores
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.prediction import Layers, Prediction
from chainforest.data import Dataset
from chainforest.running.estimators.identity import content_key, to_json
from chainforest.running.execute.scoring import Decided, resamples
from chainforest.running.plan.tasks import Task
from cluster.attempts import PLACE, Attempt
from reports.store.pieces import Store
from reports.wording.notes import UNWEIGHTED

FACTS = ("status", "params", "outputs", "scoring", "libraries", "fit")


def scoring_key(task: Task) -> str:
    """Changes when a task's stored scores must be derived again from its fits."""
    cut = [task.min_accuracy, *(f.key for f in task.fitted_folds)] if task.min_accuracy else []
    return content_key(list(METRICS), task.goal.positive, *cut, *task.goal.resampling_key)


def finished_facts(store: Store, key: str) -> dict[str, Any]:
    """Those of a task's stored record. There are none if it is missing or failed."""
    record = store.get("tasks", key)
    facts = record.select(FACTS).to_pylist()[0] if record else {}
    return facts if facts.get("status") == "ok" else {}


def scored_record(
    task: Task,
    params: Mapping[str, Any],
    fit_key: str,
    predictions: Sequence[Prediction],
    covered: np.ndarray | None = None,
) -> dict[str, Any]:
    """`predictions` are those of `task.fits(params)`, or of the test and the `covered` rows.

    A user's metric that fails makes a failed row, which a later run scores from its fits.
    """
    final, *folds = predictions
    truth, old = task.goal.truth(task.rows.held), final.origin.get("format_1", {})
    try:
        outputs, decision, evidence = Decided.of(task, final, folds, covered)
        scores = all_scores(truth, outputs, task.goal.metric)
        resampled = resamples(task.goal, task.rows.held, outputs) if task.goal.is_users else None
    except MetricError as error:
        lost = f"{error} The fits are stored: mend the metric, and run again."
        return failed_record(params, Attempt(error=lost, traceback=traceback.format_exc()))
    sure, is_right = confidence(outputs), all_right(truth, outputs)
    return {
        **{name: final.origin.get(name) for name in (*PLACE, "libraries")},
        "status": "ok",
        # A result of format 1 keeps its scores to the last digit.
        "scores": dict.fromkeys(METRICS) | scores | old.get("scores", {}),
        "fit_seconds": final.fit_seconds,
        "predict_seconds": final.predict_seconds,
        "total_seconds": sum(prediction.fit_seconds for prediction in predictions),
        "params": to_json(params),
        "outputs": None if old else outputs.richest,
        "rule": decision and decision.describe(task.rows.data.labels),
        "decision": decision and json.dumps(decision.to_json()),
        "note": _note(task, params, predictions, decision),
        "resamples": resampled,
        "fit": fit_key,
        "scoring": scoring_key(task),
        "layers": _layer_rows(final.layers, truth) if final.layers else old.get("layers", []),
        "predictions": _prediction_rows(task, outputs, sure, is_right),
        **_abstaining_facts(task, evidence, sure, is_right),
    }


def failed_record(params: Mapping[str, Any], outcome: Attempt) -> dict[str, Any]:
    facts = {name: getattr(outcome, name) for name in ("error", "traceback", *PLACE)}
    return {
        "status": "failed",
        "params": to_json(params),
        "scores": dict.fromkeys(METRICS),
        **facts,
    }


def _note(
    task: Task,
    params: Mapping[str, Any],
    predictions: Sequence[Prediction],
    decision: Decision | None,
) -> str | None:
    note = next((prediction.note for prediction in predictions if prediction.note), None)
    if not note and task.rule and not decision and not task.rule.is_optional:
        note = f"its {predictions[0].richest} allowed no decision rule"
    if task.ignores_weights(params):
        return f"{UNWEIGHTED}; {note}" if note else UNWEIGHTED
    return note


def _prediction_rows(
    task: Task, outputs: Outputs, sure: np.ndarray | None, is_right: np.ndarray
) -> pa.StructArray:
    data, rows = task.rows.data, task.rows.held
    columns = {
        "row": rows,
        "actual": _names(data, data.y[rows]),
        "predicted": _names(data, outputs.decisions),
        "correct": is_right,
        "confidence": pa.nulls(len(rows)) if sure is None else sure,
    }
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def _abstaining_facts(
    task: Task, evidence: Evidence | None, sure: np.ndarray | None, is_right: np.ndarray
) -> dict[str, Any]:
    """The cut that the training rows chose, and what it answers of the test rows."""
    facts: dict[str, Any] = {"min_accuracy": task.min_accuracy}
    if evidence is None or sure is None:
        return facts
    facts["evidence"] = json.dumps(evidence.to_json())
    if not task.min_accuracy:
        return facts
    facts |= {"best_accuracy": evidence.best(), "answered": 0.0}
    if point := evidence.keeping(task.min_accuracy):
        weights = task.goal.truth(task.rows.held).weights
        found = answered(point.cut, sure >= point.cut, is_right, weights)
        accuracy = found.accuracy if found.share else None
        facts |= {"cut": found.cut, "answered": found.share, "answered_accuracy": accuracy}
    return facts


def _names(data: Dataset, y: np.ndarray) -> pa.Array:
    """Each row's positive labels, or its one class, as a list of names."""
    counts = y.sum(axis=1) if y.ndim == 2 else np.ones(len(y))
    offsets = np.append(0, np.cumsum(counts)).astype(np.int32)
    codes = np.nonzero(y)[1] if y.ndim == 2 else y
    return pa.ListArray.from_arrays(offsets, pa.array(data.labels).take(codes))


def _layer_rows(layers: Layers, truth: Truth) -> list[dict[str, Any]]:
    validation = dict(enumerate(layers.accuracies, 1))
    accuracies = truth.mean(layers.decisions == truth.y[:, None])
    return [
        {
            "layer": layer,
            "validation_accuracy": validation.get(layer),
            "test_accuracy": accuracy,
            "chosen": layer == layers.depth,
        }
        for layer, accuracy in enumerate(accuracies, 1)
    ]
