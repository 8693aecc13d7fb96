"""From stored predictions to decisions and scores. Only here do test labels meet a prediction."""

import json
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.core.abstaining.confidence import confidence
from chainforest.core.decisions import Decision, Rule
from chainforest.core.metrics import METRICS, Metric, MetricError, all_scores
from chainforest.core.outputs import Outputs, Truth, joined
from chainforest.core.prediction import Layers, Prediction
from chainforest.core.statistics.bootstrap import Bootstrap
from chainforest.core.statistics.one_sample import ScoredOutputs
from chainforest.core.statistics.unseen import unseen_effects
from chainforest.core.target import Target
from chainforest.data import Dataset
from chainforest.running.estimators.identity import content_key, to_json
from chainforest.running.execute.abstaining import abstaining_facts, evidence_of
from chainforest.running.plan.goals import Goal
from chainforest.running.plan.tasks import Task
from cluster.attempts import PLACE, Attempt
from reports.analysis.chance import shuffled_scores
from reports.store.pieces import Store
from reports.wording.notes import UNWEIGHTED

FACTS = ("status", "params", "outputs", "scoring", "libraries", "fit")


@dataclass(frozen=True, eq=False)
class TrialScorer:
    """Rates a prediction of the validation rows, higher for better.

    It holds labels of training rows only, so it may go to a worker. A rule is chosen on the
    validation rows themselves, which flatters every trial alike.
    """

    metric: Metric
    rule: Rule | None
    truth: Truth

    def __call__(self, prediction: Prediction) -> float:
        outputs = prediction
        if self.rule and outputs.ranking is not None:
            seen = outputs if self.rule.needs_folds(outputs.scores is None) else None
            if decision := self.rule.choose(self.truth, seen):
                outputs = replace(outputs, decisions=decision.apply(outputs))
        if (score := self.metric.score(self.truth, outputs)) is None:
            raise ValueError(f"it has no {self.metric.title}: {prediction.note or 'undefined'}")
        return self.metric.sign * score


def scoring_key(task: Task) -> str:
    """Changes when a task's stored scores must be derived again from its fits."""
    cut = [task.min_accuracy, *(f.key for f in task.fitted_folds)] if task.min_accuracy else []
    return content_key(list(METRICS), task.goal.positive, *cut)


def finished_facts(store: Store, key: str) -> dict[str, Any]:
    """Those of a task's stored record. There are none if it is missing or failed."""
    record = store.get("tasks", key)
    facts = record.select(FACTS).to_pylist()[0] if record else {}
    return facts if facts.get("status") == "ok" else {}


def scored_record(task: Task, params: Mapping[str, Any], *fitted: Any) -> dict[str, Any]:
    """A user's metric that fails makes a failed row, which a later run scores from its fits."""
    try:
        return _scored_record(task, params, *fitted)
    except MetricError as error:
        lost = f"{error} The fits are stored: mend the metric, and run again."
        return failed_record(params, Attempt(error=lost, traceback=traceback.format_exc()))


def _scored_record(
    task: Task,
    params: Mapping[str, Any],
    fit_key: str,
    predictions: Sequence[Prediction],
    covered: np.ndarray | None = None,
) -> dict[str, Any]:
    """`predictions` are those of `task.fits(params)`, or of the test and the `covered` rows."""
    final, *folds = predictions
    data, rows, outputs = task.rows.data, task.rows.held, final
    seen, evidence = joined(folds) if folds else None, None
    if covered is None:
        covered = np.concatenate([fold.held for fold in task.fitted_folds] or [rows[:0]])
    if decision := _decision(task, outputs, seen if task.folds else None, covered):
        outputs = replace(outputs, decisions=decision.apply(outputs))
    if seen and seen.richest == final.richest:
        decided = decision.apply(seen) if decision else seen.decisions
        evidence = evidence_of(task, covered, replace(seen, decisions=decided))
    notes = [prediction.note for prediction in predictions]
    if task.rule and not decision and not task.rule.is_optional:
        notes.append(f"its {outputs.richest} allowed no decision rule")
    note = next(filter(None, notes), None)
    if task.ignores_weights(params):
        note = f"{UNWEIGHTED}; {note}" if note else UNWEIGHTED
    truth = task.goal.truth(rows)
    correct = (truth.y == outputs.decisions).reshape(len(rows), -1).all(axis=1)
    columns = [rows, _names(data, truth.y), _names(data, outputs.decisions), correct]
    columns.append(pa.nulls(len(rows)) if (sure := confidence(outputs)) is None else sure)
    old = final.origin.get("format_1", {})  # such a result keeps its scores to the last digit
    scores = all_scores(truth, outputs, task.goal.metric) | old.get("scores", {})
    return {
        **{name: final.origin.get(name) for name in (*PLACE, "libraries")},
        "status": "ok",
        "scores": dict.fromkeys(METRICS) | scores,
        "fit_seconds": final.fit_seconds,
        "predict_seconds": final.predict_seconds,
        "total_seconds": sum(prediction.fit_seconds for prediction in predictions),
        "params": to_json(params),
        "outputs": None if old else outputs.richest,
        "rule": decision and decision.describe(data.labels),
        "decision": decision and json.dumps(decision.to_json()),
        "note": note,
        "resamples": _resamples(task.goal, rows, outputs) if task.goal.is_users else None,
        "fit": fit_key,
        "scoring": scoring_key(task),
        "layers": _layer_rows(final.layers, truth) if final.layers else old.get("layers", []),
        "predictions": pa.StructArray.from_arrays(
            columns, ["row", "actual", "predicted", "correct", "confidence"]
        ),
        **abstaining_facts(task, evidence, sure, correct),
    }


def failed_record(params: Mapping[str, Any], outcome: Attempt) -> dict[str, Any]:
    facts = {name: getattr(outcome, name) for name in ("error", "traceback", *PLACE)}
    return {
        "status": "failed",
        "params": to_json(params),
        "scores": dict.fromkeys(METRICS),
        **facts,
    }


def _decision(
    task: Task, final: Outputs, seen: Outputs | None, covered: np.ndarray
) -> Decision | None:
    """Chosen from training rows alone. `seen` is what the folds said of the `covered` ones."""
    if not task.rule or final.ranking is None or (seen and seen.richest != final.richest):
        return None
    if not seen and task.rule.needs_folds(final.scores is None):
        return None
    return task.rule.choose(task.goal.truth(covered if seen else task.rows.train), seen)


def _resamples(goal: Goal, rows: np.ndarray, outputs: Outputs) -> str | None:
    """All that the report's intervals and tests need of a user's metric, which it never calls."""
    truth, metric, units, times = (
        goal.truth(rows),
        goal.metric,
        goal.splitter.units,
        goal.time_ranks,
    )
    if (score := metric.score(truth, outputs)) is None:
        return None
    target = Target(goal.data.labels, truth.kind == "multi-label", goal.positive)
    by_row = rows if units is None else units[rows], None if times is None else times[rows]
    sampler = Bootstrap(by_row[0], metric, target, by_row[1])
    drawn = np.asarray(sampler.scores(ScoredOutputs(score, truth, outputs)))
    shuffled = shuffled_scores(truth, outputs, metric, rows, units, times)
    bootstrap, unseen = np.ma.masked_invalid(drawn), unseen_effects(metric, truth, outputs, score)
    return json.dumps(
        {"bootstrap": bootstrap.tolist(), "shuffled": shuffled, "unseen": unseen.tolist()}
    )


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
