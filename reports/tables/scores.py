"""The leaderboard, the paired comparisons and the published figures."""

from dataclasses import asdict

import pandas as pd

from chainforest.core.metrics import METRICS, Metric
from reports.analysis.study import Study

PUBLISHED_ROUNDING = 0.0005  # papers give about three decimals


def leaderboard_table(study: Study) -> pd.DataFrame:
    columns = ["place", "method", "metric", "score", "low", "high", "finished", "planned"]
    metrics = dict.fromkeys([*METRICS, study.metric.name])
    times = ["fit_seconds", "predict_seconds", "total_seconds"]
    return study.board[[*columns, *metrics, *times, "rule", "positive"]]


def best_scores(board: pd.DataFrame, metrics: list[Metric]) -> dict[str, float]:
    """Among the methods that finished the most splits, whose means compare."""
    alike = board[board["finished"] == board["finished"].max()]
    return {
        metric.name: metric.sign * (metric.sign * alike[metric.name]).max() for metric in metrics
    }


def comparisons_table(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"metric": study.metric.name, **asdict(pair), "verdict": pair.verdict}
        for pair in study.comparison.paired_tests
    )


def published_table(study: Study) -> pd.DataFrame:
    """`lead` is positive where ours is better, for a loss too."""
    ours = study.board.set_index("method").to_dict("index")
    rows = []
    for figure in study.published.itertuples():
        row = ours.get(figure.method, {})
        value = row.get(figure.metric, float("nan"))
        has_interval = row and figure.metric == study.metric.name
        lead = (value - figure.value) * METRICS.get(figure.metric, study.metric).sign
        rows.append(
            {
                "method": figure.method,
                "metric": figure.metric,
                "published": figure.value,
                "ours": value,
                "low": row["low"] if has_interval else float("nan"),
                "high": row["high"] if has_interval else float("nan"),
                "lead": lead,
                "verdict": _verdict(lead),
                "finished": row.get("finished", 0),
                "planned": row.get("planned", 0),
            }
        )
    return pd.DataFrame(rows)


def _verdict(lead: float) -> str:
    if pd.isna(lead):
        return "missing"
    if abs(lead) < PUBLISHED_ROUNDING:
        return "equal"
    return "better" if lead > 0 else "worse"
