"""Each method's mean results on each data set, best first."""

import pandas as pd

from reports.store.schemas import LOWER_IS_BETTER, METRICS


def leaderboard(results: pd.DataFrame, plan: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """One row per data set and method. Methods with unfinished splits rank below the others."""
    keys = ["dataset", "method"]
    planned = plan[plan["skip_reason"].isna()].groupby(keys, sort=False).size().rename("planned")
    finished = results[results["status"] == "ok"].groupby(keys)
    means = finished[[*METRICS, "fit_seconds", "predict_seconds"]].mean()
    board = planned.to_frame().join(finished.size().rename("finished")).join(means).reset_index()
    board["finished"] = board["finished"].fillna(0).astype(int)
    ranked = []
    for name, metric in zip(datasets["dataset"], datasets["metric"], strict=True):
        own = board[board["dataset"] == name]
        own = own.assign(metric=metric, score=own[metric], partial=own["finished"] < own["planned"])
        ascending = [True, metric in LOWER_IS_BETTER]
        ranked.append(own.sort_values(["partial", "score"], ascending=ascending, kind="stable"))
    return pd.concat(ranked, ignore_index=True).drop(columns="partial")
