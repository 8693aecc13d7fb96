"""Which metrics a data set's tables show."""

import pandas as pd

from chainforest.core.metrics import METRICS, MULTI_CLASS, Metric, metrics_for

__all__ = ["MULTI_CLASS", "Metric", "main_metrics", "scored_metrics"]


def main_metrics(board: pd.DataFrame) -> list[Metric]:
    """For a short table of one data set: its ranking metric, then the usual ones with values."""
    first, kind = board["metric"].iloc[0], board["kind"].iloc[0]
    others = [m for m in scored_metrics(board) if kind in m.beside and m.name != first]
    return [METRICS[first], *others]


def scored_metrics(board: pd.DataFrame) -> list[Metric]:
    """Those in which some method has a value, on one data set."""
    return [m for m in metrics_for(board["kind"].iloc[0]) if board[m.name].notna().any()]
