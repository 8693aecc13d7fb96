"""Which metrics a data set's tables show."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from chainforest.core.measures.choice import stored_metric
from chainforest.core.metrics import METRICS, MULTI_CLASS, Metric, metrics_for
from chainforest.core.target import Target
from reports.store.location import RunFolderError

__all__ = [
    "MULTI_CLASS",
    "Metric",
    "main_metrics",
    "metric_columns",
    "ranking_metric",
    "scored_metrics",
]


def ranking_metric(facts: Mapping[str, Any]) -> Metric:
    """Of a row of `datasets`. One of the leaderboard lacks the labels, which only scoring needs."""
    name, stored = facts["metric"], facts.get("metric_settings")
    target = Target(list(facts.get("labels", ())), facts.get("kind") == "multi-label")
    if metric := stored_metric(name, json.loads(stored) if isinstance(stored, str) else {}, target):
        return metric
    raise RunFolderError(
        f"The run ranks {facts['dataset']} by '{name}', a metric that this chainforest does not "
        "have. Use the version that made the run, or run it again with another --metric."
    )


def metric_columns(datasets: pd.DataFrame) -> list[str]:
    """Every metric of ours, and any other that ranks one of them."""
    return list(dict.fromkeys([*METRICS, *datasets["metric"]]))


def main_metrics(board: pd.DataFrame) -> list[Metric]:
    """For a short table of one data set: its ranking metric, then the usual ones with values."""
    first, kind = ranking_metric(board.iloc[0]), board["kind"].iloc[0]
    others = [m for m in scored_metrics(board) if kind in m.beside and m.name != first.name]
    return [first, *others]


def scored_metrics(board: pd.DataFrame) -> list[Metric]:
    """Those in which some method has a value, on one data set."""
    every = metrics_for(board["kind"].iloc[0], ranking_metric(board.iloc[0]))
    return [metric for metric in every if board[metric.name].notna().any()]
