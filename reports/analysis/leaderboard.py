"""Each method's mean results on each data set, best first."""

import numpy as np
import pandas as pd

from reports.analysis.metrics import metric_columns, ranking_metric

_KEYS = ["dataset", "method"]
_POOREST_FIRST = ["decisions", "scores", "probabilities"]


def leaderboard(results: pd.DataFrame, plan: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """One row per data set and method.

    Methods with unfinished splits rank below the others, and those with no `score` last. `outputs`
    is the least that any of a method's fits gave. `rule` is the first of its `rule_splits` rules.
    """
    planned = plan[plan["skip_reason"].isna()].groupby(_KEYS, sort=False).size().rename("planned")
    done = with_every_metric(results[results["status"] == "ok"], datasets)
    finished, metrics = done.groupby(_KEYS), metric_columns(datasets)
    board = planned.to_frame().join(finished.size().rename("finished"))
    board = board.join(finished[[*metrics, "fit_seconds", "predict_seconds"]].mean())
    board = board.join(finished["total_seconds"].mean(skipna=False))
    board[metrics] = board[metrics].mask(_gaps(done, metrics).reindex(board.index) > 0)
    board = board.join(_poorest_outputs(done)).join(finished[["rule", "note"]].first())
    board = board.join(finished["rule"].count().rename("rule_splits")).reset_index()
    for count in ("finished", "rule_splits"):
        board[count] = board[count].fillna(0).astype(int)
    ranked = []
    for facts in datasets.to_dict("records"):
        metric, rows = ranking_metric(facts), board[board["dataset"] == facts["dataset"]]
        score, is_partial = rows[metric.name], rows["finished"] < rows["planned"]
        shared = {name: facts.get(name) for name in ("kind", "positive", "metric_settings")}
        rows = rows.assign(metric=metric.name, score=score, **shared)
        ranked.append(rows.iloc[np.lexsort((-metric.sign * score, is_partial, score.isna()))])
    return pd.concat(ranked, ignore_index=True)


def time_column(board: pd.DataFrame) -> str:
    """The time to fit by which one data set's methods are compared. Older results lack a total."""
    has_totals = board["total_seconds"][board["finished"] > 0].notna().all()
    return "total_seconds" if has_totals else "fit_seconds"


def with_every_metric(results: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """A metric that the run did not score is null."""
    return results.assign(**{n: np.nan for n in metric_columns(datasets) if n not in results})


def _gaps(done: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """For each method and metric, the splits on which it has no value but another method has.

    A mean without those would be of other rows than its rivals' means. A split on which the metric
    is undefined for all is no gap.
    """
    known = done[metrics].notna()
    by_any = known.groupby([done[key] for key in ("dataset", "split", "repeat")]).transform("any")
    return (by_any & ~known).groupby([done[key] for key in _KEYS]).sum()


def _poorest_outputs(done: pd.DataFrame) -> pd.Series:
    """Null, for a result stored before probabilities were kept, is poorer than any."""
    richness = done["outputs"].map({name: place for place, name in enumerate(_POOREST_FIRST)})
    least = richness.fillna(-1).groupby([done[key] for key in _KEYS]).min()
    return least.map(dict(enumerate(_POOREST_FIRST))).rename("outputs")
