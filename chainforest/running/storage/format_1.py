"""A format 1 result as a fit. It kept the method's own decisions, in the task's record."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.core.metrics import all_scores
from chainforest.core.outputs import Outputs
from chainforest.core.prediction import Prediction
from chainforest.running.plan.tasks import Task
from chainforest.running.storage.fits import get_prediction, put_prediction
from reports.analysis.fits import indicators
from reports.store.gathering import unnested
from reports.store.pieces import Store


def format_1_prediction(store: Store, task: Task) -> Prediction | None:
    """It moves to the fits, under the result's key, before the task's record can be replaced."""
    key = task.key_without_rule
    if moved := get_prediction(store, key, task.rows.target):
        return moved
    record = store.get("tasks", key)
    if not record or record["scoring"][0].is_valid or record["status"][0].as_py() != "ok":
        return None
    if prediction := _prediction(task, record):
        put_prediction(store, key, prediction)
    else:
        store.damaged.add(f"store/tasks/{key}.parquet")
    return prediction


def has_format_1_result(store: Store, task: Task) -> bool:
    return task.key_without_rule in store.keys("fits")


def _prediction(task: Task, record: pa.Table) -> Prediction | None:
    """None if the predictions and the scores disagree, which is how damage shows in format 1."""
    rows, facts = unnested(record, "predictions"), record.drop_columns("predictions").to_pylist()[0]
    named = {name for names in rows["predicted"].to_pylist() for name in names or ()}
    if rows["row"].to_pylist() != task.rows.held.tolist() or named - set(task.rows.data.labels):
        return None
    cells = indicators(rows["predicted"], pa.array(task.rows.data.labels, pa.string()))
    is_multi_label = task.rows.target.is_multi_label
    decisions = cells.astype(np.uint8).toarray() if is_multi_label else cells.argmax(axis=1)
    scores: dict[str, Any] = all_scores(task.goal.truth(task.rows.held), Outputs(decisions))
    kept = {name: value for name, value in facts["scores"] if name in scores}
    if not all(
        math.isclose(scores[name], value or 0, abs_tol=1e-9) for name, value in kept.items()
    ):
        return None
    origin = {name: facts[name] for name in ("node", "gpus", "libraries")}
    return Prediction(
        decisions,
        fit_seconds=facts["fit_seconds"],
        predict_seconds=facts["predict_seconds"],
        origin={**origin, "format_1": {"scores": kept, "layers": facts["layers"]}},
    )
