"""Which method of a run is exported, and with which split's parameters and decision rule."""

from typing import Any

import pandas as pd

from chainforest.errors import InputError, suggestion
from reports.analysis.metrics import METRICS


def choose_method(board: pd.DataFrame, dataset: str | None, method: str | None) -> dict[str, Any]:
    if board.empty:
        raise InputError("This run has no finished result: every method was skipped.")
    names = list(board["dataset"].unique())
    if dataset is None and len(names) > 1:
        raise InputError(f"The run has several data sets. Give --dataset: {', '.join(names)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"The run has no data set '{dataset}'. {suggestion(dataset, names)}")
    board = board[board["dataset"] == (dataset or names[0])]
    if method is not None and method not in set(board["method"]):
        raise InputError(f"The run has no method '{method}'. {suggestion(method, board['method'])}")
    board = board[
        (board["finished"] > 0) & (board["method"] == (method or board["method"].iloc[0]))
    ]
    if board.empty:
        raise InputError(
            f"{method or 'No method'} has {'no' if method else 'a'} finished result in this run."
        )
    return dict(board.iloc[0])


def choose_result(results: pd.DataFrame, trials: pd.DataFrame, chosen: dict[str, Any]) -> pd.Series:
    """The finished split whose tuned parameters, decision rule and combination are exported.

    That is the split whose search gained most over its defaults or, untuned, the first of those
    with the most training rows. No test score takes part.
    """
    results, trials = (_finished(table, chosen) for table in (results, trials))
    trials = trials.merge(results[["split", "repeat", "decision", "ensemble"]])
    if trials.empty:
        return results.loc[results["train_rows"].idxmax()]
    trials = trials.sort_values("trial", kind="stable")
    scores = trials["score"] * METRICS[chosen["metric"]].sign
    gains = scores - scores.groupby([trials["split"], trials["repeat"]]).transform("first")
    return trials.loc[gains.idxmax()]


def _finished(table: pd.DataFrame, chosen: dict[str, Any]) -> pd.DataFrame:
    is_own = (table["dataset"] == chosen["dataset"]) & (table["method"] == chosen["method"])
    return table[is_own & (table["status"] == "ok")]
