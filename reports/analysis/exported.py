"""The split whose tuned settings, decision rule and combination `export` takes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from reports.analysis.metrics import ranking_metric

_TAKEN = ["split", "repeat", "rule", "decision", "ensemble"]


def choose_result(
    results: pd.DataFrame, trials: pd.DataFrame, chosen: Mapping[str, Any]
) -> pd.Series:
    """For a row of the leaderboard that has finished a split.

    That is the split whose search gained most over its defaults or, untuned, the first of those
    with the most training rows. No test score takes part.
    """
    results, trials = (_finished(table, chosen) for table in (results, trials))
    if len(trials):
        trials = trials.dropna(subset="score").merge(results[_TAKEN])
    if trials.empty:
        return results.loc[results["train_rows"].idxmax()]
    trials = trials.sort_values("trial", kind="stable")
    scores = trials["score"] * ranking_metric(chosen).sign
    gains = scores - scores.groupby([trials["split"], trials["repeat"]]).transform("first")
    return trials.loc[gains.idxmax()]


def with_exported_rules(
    board: pd.DataFrame, results: pd.DataFrame, trials: pd.DataFrame
) -> pd.DataFrame:
    """The leaderboard, in which `rule` is the one that a saved model would decide by."""
    rules = [
        choose_result(results, trials, row)["rule"] if row["rule_splits"] else None
        for row in board.to_dict("records")
    ]
    return board.assign(rule=pd.Series(rules, board.index, "str"))


def _finished(table: pd.DataFrame, chosen: Mapping[str, Any]) -> pd.DataFrame:
    is_chosen = (table["dataset"] == chosen["dataset"]) & (table["method"] == chosen["method"])
    return table[is_chosen & (table["status"] == "ok")]
