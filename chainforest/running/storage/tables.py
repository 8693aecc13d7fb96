"""What a run folder holds before any work starts: the experiment, the plan and the data sets."""

import json
from collections.abc import Sequence
from typing import Any

from chainforest.data import Dataset
from chainforest.data.diagnostics.doubts import given_split_doubts, order_doubts, repeat_doubts
from chainforest.experiment import Experiment
from chainforest.methods import revisions
from chainforest.running.estimators.identity import to_json
from chainforest.running.plan.goals import Goal
from chainforest.running.plan.tasks import Plan, Skipped, Task
from chainforest.sources import Source
from chainforest.versions import library_versions

_POOLED = (
    "The training and test rows were pooled and split anew, so these are not the test file's "
    "scores. To score on it, give neither --folds nor --holdout."
)


def doubts(data: Dataset, plan: Plan) -> list[str]:
    """Why the scores may be too good on the splits of this plan."""
    splits = list(dict.fromkeys(row.split for row in plan if row.goal.data is data))
    if any(split.name == "test" for split in splits):
        return [*data.doubts, *given_split_doubts(data)]
    pooled = [_POOLED] if data.train_rows else []
    is_ordered = any(row.goal.splitter.is_ordered for row in plan if row.goal.data is data)
    repeats = repeat_doubts(data, [(split.train, split.test) for split in splits])
    return [*data.doubts, *pooled, *(order_doubts(data) if is_ordered else []), *repeats]


def data_warnings(data: Dataset) -> list[str]:
    """Without the doubts, which depend on the splits."""
    doubted = {*data.doubts, *given_split_doubts(data)}
    return [warning for warning in data.warnings if warning not in doubted]


def description(experiment: Experiment, sources: list[Source]) -> dict[str, Any]:
    return {
        "experiment": json.loads(to_json(experiment.model_dump(exclude_none=True))),
        "splits": {s.data.name: s.splitting(experiment).model_dump() for s in sources},
        "versions": library_versions(),
        "revisions": revisions(),
    }


def planned_tables(
    experiment: Experiment, sources: list[Source], plan: Plan, notes: Sequence[str]
) -> dict[str, list[Any]]:
    """`notes` join each data set's warnings."""
    rows = [_plan_row(task) for task in plan]
    pairs = {(row["dataset"], row["method"]) for row in rows}
    goals = {task.goal.data.name: task.goal for task in plan}
    return {
        "plan": rows,
        "datasets": [
            _dataset_row(goals[source.data.name], source.credit, plan, notes)
            for source in sources
            if source.data.name in goals
        ],
        "published": [
            {"dataset": dataset, "method": method, "metric": metric, "value": value}
            for dataset, methods in experiment.published.items()
            for method, figures in methods.items()
            for metric, value in figures.items()
            if (dataset, method) in pairs
        ],
    }


def _dataset_row(
    goal: Goal, credit: str | None, plan: Plan, notes: Sequence[str]
) -> dict[str, Any]:
    data, splitter = goal.data, goal.splitter
    return {
        "dataset": data.name,
        "kind": data.kind,
        "metric": goal.metric.name,
        "metric_settings": json.dumps(goal.metric.settings) if goal.metric.settings else None,
        "positive": None if goal.positive is None else data.labels[goal.positive],
        "rows": data.X.shape[0],
        "features": data.X.shape[1],
        "labels": data.labels,
        "warnings": [*data_warnings(data), *goal.advice(), *notes],
        "doubts": doubts(data, plan),
        "credit": credit,
        "fingerprint": data.fingerprint,
        "groups": splitter.units,
        "kept_together": [n for n in ("groups", "copies") if getattr(splitter, n) is not None],
        "time_ranks": goal.time_ranks,
        "time": data.time_column,
        "weights": data.weights,
        "weights_column": data.weights_column,
        "folds_from": data.folds and data.folds.origin,
        "id_columns": data.id_columns,
        "ids_column": data.ids and data.ids.name,
        "ids": data.ids and data.ids.values.to_pylist(),
        "dropped_rows": data.dropped_rows,
        "first_test_row": data.first_test_row or data.train_rows,
    }


def _plan_row(task: Task | Skipped) -> dict[str, Any]:
    split = task.split
    row = {
        "split": split.name,
        "repeat": split.repeat,
        "train_rows": len(split.train),
        "test_rows": len(split.test),
    }
    if isinstance(task, Skipped):
        return {
            **row,
            "dataset": task.goal.data.name,
            "method": task.method,
            "skip_reason": task.reason,
        }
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
