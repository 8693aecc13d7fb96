"""What a reader needs to know beside one data set's leaderboard, on the page or in a terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chainforest.core.metrics import Metric
from reports.analysis.leaderboard import time_column
from reports.wording.folder_names import without_folders
from reports.wording.phrases import listed


def why_missing(metric: Metric, row: pd.Series) -> str:
    """Why a row of the leaderboard has no value, though the method finished."""
    outputs = row["outputs"]
    if metric.can_score("decisions" if pd.isna(outputs) else outputs):
        return "it is undefined on some test rows, or the run did not score it"
    if pd.isna(outputs):
        return "the results were stored before probabilities were kept"
    if pd.notna(row["note"]):
        return textwrap.shorten(without_folders(row["note"]), 200, placeholder="…").rstrip(".")
    if metric.needs == "probabilities":
        return "the method gives no probabilities"
    return "the method gives neither probabilities nor a decision function"


def lacking(board: pd.DataFrame, metric: Metric) -> dict[str, list[str]]:
    """The methods that finished a split but have no value of the metric, by reason."""
    found = defaultdict(list)
    for place in np.flatnonzero(board[metric.name].isna() & (board["finished"] > 0)):
        row = board.iloc[place]
        found[why_missing(metric, row)].append(row["method"])
    return found


def missing_notes(board: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """Metrics that the same methods lack for the same reason share a sentence."""
    titles = defaultdict(list)
    for metric in metrics:
        for reason, methods in lacking(board, metric).items():
            titles[listed(methods), reason].append(metric.title)
    return [
        f"No {listed(names, last='or')} for {methods}: {reason}."
        for (methods, reason), names in titles.items()
    ]


def positive_note(board: pd.DataFrame, metrics: Sequence[Metric]) -> str:
    """Empty unless one of the metrics is that of the positive class."""
    positive = next(iter(board["positive"]), None)
    titles = [metric.title for metric in metrics if metric.of_positive]
    if pd.isna(positive) or not titles:
        return ""
    return f"The positive class, for {listed(titles)}, is '{positive}'."


def decided_by(row: Mapping[str, Any]) -> str:
    """The decision rule of a row of the leaderboard that has finished a split."""
    rule = "its own" if pd.isna(row["rule"]) else str(row["rule"])
    if 0 < row["rule_splits"] < row["finished"]:
        return f"{rule} (a rule on {row['rule_splits']} of {row['finished']} splits)"
    return rule


def time_heading(board: pd.DataFrame) -> str:
    return "total fit" if time_column(board) == "total_seconds" else "fit"


def time_note(board: pd.DataFrame) -> str:
    if time_column(board) == "total_seconds":
        return (
            "Times are for one split. Total fit is all that a method needs to make its model, as "
            "if it ran alone: any tuning, inner folds and members, and the final fit."
        )
    return (
        "Times are for one split, without tuning. This run stored one fit's time for a method, but "
        "all the members' fits and folds for an ensemble. Repeat the run to get totals."
    )
