"""The Parquet tables of a run folder. `docs/formats.md` explains each column."""

from collections.abc import Iterable

import pyarrow as pa

FORMAT_VERSION = 3

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_TEXTS, _NUMBERS = pa.list_(_TEXT), pa.list_(_NUMBER)

TASK = [("dataset", _TEXT), ("method", _TEXT), ("split", _TEXT), ("repeat", _COUNT)]
_PLACE = [("node", _TEXT), ("gpus", _NUMBER)]
_DEVICE = ("device", _TEXT)
_LIBRARIES = ("libraries", _TEXT)
_STATUS = [("status", _TEXT), ("error", _TEXT)]
_COST = [
    ("fit_seconds", _NUMBER),
    ("predict_seconds", _NUMBER),
    ("params", _TEXT),
    *_PLACE,
    ("traceback", _TEXT),
]
ABSTAINING = ("min_accuracy", "cut", "answered", "answered_accuracy", "best_accuracy")
_ORIGIN = [
    *[(name, _TEXT) for name in ("outputs", "rule", "decision", "note")],
    _LIBRARIES,
    ("ensemble", _TEXT),
    _DEVICE,
    *[(name, _NUMBER) for name in ABSTAINING],
    ("total_seconds", _NUMBER),
    ("resamples", _TEXT),
]
_SIZES = [("train_rows", _COUNT), ("test_rows", _COUNT)]
_LAYER = [
    ("layer", _COUNT),
    ("validation_accuracy", _NUMBER),
    ("test_accuracy", _NUMBER),
    ("chosen", pa.bool_()),
]
_PREDICTION = [
    ("row", _COUNT),
    ("actual", _TEXTS),
    ("predicted", _TEXTS),
    ("correct", pa.bool_()),
    ("confidence", _NUMBER),
]
_TRIAL = [
    ("trial", _COUNT),
    *_STATUS,
    ("params", _TEXT),
    ("metric", _TEXT),
    ("score", _NUMBER),
    ("interim_scores", _NUMBERS),
    ("seconds", _NUMBER),
    *_PLACE,
    _DEVICE,
]
_DAG = [("learner", _TEXT), ("residual", _TEXT), ("max_parents", _COUNT)]
_EDGE = [("parent", _TEXT), ("child", _TEXT)]
_DAG_USE = [("key", _TEXT), ("rows", _TEXT)]

# A number for each row and label. They can be too large for memory, so they are read by task.
RANKINGS = ("probabilities", "decision_scores")

# Written before any work starts.
PLANNED = {
    "plan": pa.schema(
        [
            *TASK,
            *_SIZES,
            ("key", _TEXT),
            ("skip_reason", _TEXT),
            ("search_key", _TEXT),
            ("trials", _COUNT),
            ("dags", pa.list_(pa.struct(_DAG_USE))),
        ]
    ),
    "datasets": pa.schema(
        [
            ("dataset", _TEXT),
            ("kind", _TEXT),
            ("metric", _TEXT),
            ("rows", _COUNT),
            ("features", _COUNT),
            ("labels", _TEXTS),
            ("warnings", _TEXTS),
            ("credit", _TEXT),
            ("fingerprint", _TEXT),
            ("groups", pa.list_(_COUNT)),
            ("positive", _TEXT),
            ("dropped_rows", pa.list_(_COUNT)),
            ("first_test_row", _COUNT),
            ("doubts", _TEXTS),
            ("kept_together", _TEXTS),
            ("time", _TEXT),
            ("id_columns", _TEXTS),
            ("ids_column", _TEXT),
            ("ids", _TEXTS),
            ("time_ranks", pa.list_(_COUNT)),
            ("weights", _NUMBERS),
            ("weights_column", _TEXT),
            ("folds_from", _TEXT),
            ("metric_settings", _TEXT),
        ]
    ),
    "published": pa.schema([*TASK[:2], ("metric", _TEXT), ("value", _NUMBER)]),
}

# One file of one row for each scored task, trial and DAG. They hold no names but the labels'.
RECORDS = {
    "tasks": pa.schema(
        [
            *_STATUS,
            ("scores", pa.map_(_TEXT, _NUMBER)),
            *_COST,
            *_ORIGIN,
            ("fit", _TEXT),
            ("scoring", _TEXT),
            ("evidence", _TEXT),
            ("layers", pa.list_(pa.struct(_LAYER))),
            ("predictions", pa.list_(pa.struct(_PREDICTION))),
        ]
    ),
    "trials": pa.schema([*_TRIAL, _LIBRARIES]),
    "dags": pa.schema(
        [
            *_DAG,
            ("edges", pa.list_(pa.struct(_EDGE))),
            ("seconds", _NUMBER),
            ("node", _TEXT),
            _LIBRARIES,
        ]
    ),
}


def results_schema(metrics: Iterable[str]) -> pa.Schema:
    scores = [(metric, _NUMBER) for metric in metrics]
    return pa.schema([*TASK, *_STATUS, *scores, *_COST, *_SIZES, ("key", _TEXT), *_ORIGIN])


# The records of the planned tasks, gathered under their names. Results gain a column per metric.
GATHERED = {
    "results": results_schema(()),
    "trials": pa.schema([*TASK, *_TRIAL]),
    "dag_edges": pa.schema(
        [TASK[0], *TASK[2:], ("rows", _TEXT), *_DAG, *_EDGE, ("seconds", _NUMBER), ("node", _TEXT)]
    ),
    "layers": pa.schema([*TASK, *_LAYER]),
    "predictions": pa.schema([*TASK, *_PREDICTION]),
}
WHOLE_PREDICTIONS = pa.schema([*TASK, *_PREDICTION, *[(name, _NUMBERS) for name in RANKINGS]])
