"""Between the run's objects and the records that the run folder stores."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.data import Dataset
from chainforest.experiment import Experiment
from chainforest.metrics import checked_predictions, scores
from chainforest.running.identity import to_json
from chainforest.running.plan import Skipped, Task, metric_for
from chainforest.running.shipping import signed
from chainforest.sources import Source
from chainforest.versions import library_versions
from cluster.attempts import Attempt
from cluster.fitting import Fitted
from rbcc.graph import Edge
from rbcc.structure import DagRequest
from tuning.search import Trial


def description(experiment: Experiment) -> dict[str, Any]:
    return {
        "experiment": json.loads(to_json(experiment.model_dump(exclude_none=True))),
        "versions": library_versions(),
    }


def planned_tables(
    experiment: Experiment, sources: list[Source], plan: list[Task | Skipped]
) -> dict[str, list[Any]]:
    rows = [_plan_row(task) for task in plan]
    pairs = {(row["dataset"], row["method"]) for row in rows}
    return {
        "plan": rows,
        "datasets": [
            {
                "dataset": source.data.name,
                "kind": source.data.kind,
                "metric": metric_for(experiment, source.data),
                "rows": source.data.X.shape[0],
                "features": source.data.X.shape[1],
                "labels": source.data.labels,
                "warnings": source.data.warnings,
                "credit": source.credit,
                "fingerprint": source.data.fingerprint,
                "groups": source.data.groups,
            }
            for source in sources
        ],
        "published": [
            {"dataset": dataset, "method": method, "metric": metric, "value": value}
            for dataset, methods in experiment.published.items()
            for method, figures in methods.items()
            for metric, value in figures.items()
            if (dataset, method) in pairs
        ],
    }


def task_record(task: Task, params: Mapping[str, Any], outcome: Attempt) -> dict[str, Any]:
    record = {"params": to_json(params), "node": outcome.node, "gpus": outcome.gpus}
    if outcome.error:
        return {
            **record,
            "status": "failed",
            "error": outcome.error,
            "traceback": outcome.traceback,
        }
    fitted: Fitted = outcome.value
    data, rows = task.rows.data, task.rows.held
    actual = data.y[rows]
    try:
        predicted = checked_predictions(fitted.predictions, actual, len(data.labels))
    except ValueError as error:
        return {**record, "status": "failed", "error": str(error)}
    correct = (actual == predicted).reshape(len(rows), -1).all(axis=1)
    predictions = [pa.array(rows), _names(data, actual), _names(data, predicted), pa.array(correct)]
    return {
        **record,
        "scores": scores(actual, predicted),
        "status": "ok",
        "fit_seconds": fitted.fit_seconds,
        "predict_seconds": fitted.predict_seconds,
        "layers": _layers(fitted, actual),
        "predictions": pa.StructArray.from_arrays(
            predictions, ["row", "actual", "predicted", "correct"]
        ),
    }


def trial_record(trial: Trial, metric: str) -> dict[str, Any]:
    return {
        **vars(trial),
        "trial": trial.number,
        "params": to_json(trial.params),
        "metric": metric,
        "score": None if trial.score is None else signed(metric, trial.score),
        "interim_scores": [signed(metric, score) for score in trial.interim_scores],
    }


def stored_trial(record: dict[str, Any]) -> Trial:
    metric, _ = record.pop("metric"), record.pop("libraries")
    record["number"], record["params"] = record.pop("trial"), json.loads(record["params"])
    record["score"] = None if record["score"] is None else signed(metric, record["score"])
    record["interim_scores"] = tuple(signed(metric, score) for score in record["interim_scores"])
    return Trial(**record)


def dag_record(request: DagRequest, data: Dataset, outcome: Attempt) -> dict[str, Any]:
    edges, seconds = outcome.value
    named = [
        {"parent": data.labels[parent], "child": data.labels[child]} for parent, child in edges
    ]
    return {**vars(request), "edges": named, "seconds": seconds, "node": outcome.node}


def stored_dag(record: dict[str, Any], data: Dataset) -> tuple[list[Edge], float]:
    column = {label: place for place, label in enumerate(data.labels)}
    return [(column[e["parent"]], column[e["child"]]) for e in record["edges"]], record["seconds"]


def _plan_row(task: Task | Skipped) -> dict[str, Any]:
    split = task.split
    row = {
        "split": split.name,
        "repeat": split.repeat,
        "train_rows": len(split.train),
        "test_rows": len(split.test),
    }
    if isinstance(task, Skipped):
        return {**row, "dataset": task.dataset, "method": task.method, "skip_reason": task.reason}
    return {
        **row,
        "dataset": task.rows.data.name,
        "method": task.contender.name,
        "key": task.key,
        "search_key": task.search_key,
        "trials": task.trials,
        "dags": [
            {"key": rows.dag_key(request), "rows": purpose}
            for purpose, rows in (("train", task.rows), ("search", task.validation))
            for request in task.dag_requests
            if rows
        ],
    }


def _names(data: Dataset, y: np.ndarray) -> pa.Array:
    """Each row's positive labels, or its one class, as a list of names."""
    counts = y.sum(axis=1) if y.ndim == 2 else np.ones(len(y))
    offsets = np.append(0, np.cumsum(counts)).astype(np.int32)
    codes = np.nonzero(y)[1] if y.ndim == 2 else y
    return pa.ListArray.from_arrays(offsets, pa.array(data.labels).take(codes))


def _layers(fitted: Fitted, actual: np.ndarray) -> list[dict[str, Any]]:
    if fitted.layer_predictions is None:
        return []
    validation = dict(enumerate(fitted.layer_scores, 1))
    accuracies = (fitted.layer_predictions == actual[:, None]).mean(axis=0)
    return [
        {
            "layer": layer,
            "validation_accuracy": validation.get(layer),
            "test_accuracy": accuracy,
            "chosen": layer == fitted.depth,
        }
        for layer, accuracy in enumerate(accuracies, 1)
    ]
