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

UNWEIGHTED = "it cannot learn from weights"  # the start of a result's `note`


def why_missing(metric: Metric, row: pd.Series) -> str:
    """Why a row of the leaderboard has no value, though the method finished."""
    outputs = row["outputs"]
    if metric.can_score("decisions" if pd.isna(outputs) else outputs):
        return "it is undefined on some test rows, or the run did not score it"
    if pd.isna(outputs):
        return "the results were stored before probabilities were kept"
    if pd.notna(row["note"]) and (note := row["note"].removeprefix(UNWEIGHTED).lstrip("; ")):
        return textwrap.shorten(without_folders(note), 200, placeholder="…").rstrip(".")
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
    """Which methods lack metrics or the weights. Those with one reason share a sentence."""
    titles = defaultdict(list)
    for metric in metrics:
        for reason, methods in lacking(board, metric).items():
            titles[listed(methods), reason].append(metric.title)
    notes = [
        f"No {listed(names, last='or')} for {methods}: {reason}."
        for (methods, reason), names in titles.items()
    ]
    unweighted = board["method"][board["note"].astype(str).str.startswith(UNWEIGHTED, na=False)]
    return [*notes, unweighted_note(list(unweighted))] if len(unweighted) else notes


def unweighted_note(methods: Sequence[str]) -> str:
    subject = "they are" if methods[1:] else "it is"
    return (
        f"{listed(methods, len(methods))} cannot learn from weights, so {subject} fitted without "
        "them and scored with them."
    )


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
