"""A run's tables, divided by data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from reports.analysis.comparison import Comparison
from reports.analysis.fits import Fit, SplitKey, predictions_by_task
from reports.analysis.leaderboard import leaderboard
from reports.store.schemas import GATHERED, LOWER_IS_BETTER


@dataclass(frozen=True, eq=False)
class Study:
    """All that the run knows of one data set. `board` is its leaderboard, with intervals."""

    name: str
    kind: str
    metric: str
    rows: int
    features: int
    labels: list[str]
    warnings: list[str]
    credit: str | None
    fingerprint: str | None
    board: pd.DataFrame
    comparison: Comparison
    plan: pd.DataFrame
    results: pd.DataFrame
    trials: pd.DataFrame
    dag_edges: pd.DataFrame
    layers: pd.DataFrame
    published: pd.DataFrame

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return -1 if self.metric in LOWER_IS_BETTER else 1

    @property
    def scored(self) -> pd.DataFrame:
        return self.board[self.board["finished"] > 0]

    @property
    def failed(self) -> int:
        return int((self.results["status"] == "failed").sum())

    @property
    def waiting(self) -> int:
        return int((self.board["planned"] - self.board["finished"]).sum()) - self.failed

    def by_method(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each method's rows of a table, in the leaderboard's order."""
        parts = dict(list(table.groupby("method", sort=False)))
        return {method: parts[method] for method in self.board["method"] if method in parts}


def studies(tables: Mapping[str, pa.Table]) -> list[Study]:
    if not len(tables["datasets"]):
        return []
    predictions = predictions_by_task(tables["predictions"])
    datasets = tables["datasets"].drop_columns(["groups", "positive"])
    frames = {
        name: tables[name].to_pandas()
        for name in ("plan", "results", "trials", "dag_edges", "layers", "published")
    }
    boards = leaderboard(frames["results"], frames["plan"], datasets.to_pandas())
    found = []
    for facts, groups in zip(datasets.to_pylist(), tables["datasets"]["groups"], strict=True):
        name = facts.pop("dataset")
        facts["warnings"] = facts["warnings"] or []
        own = {table: frame[frame["dataset"] == name] for table, frame in frames.items()}
        board = boards[boards["dataset"] == name].reset_index(drop=True)
        comparison = Comparison(
            _fits(board, own["results"], facts["metric"], predictions),
            facts["metric"],
            facts["labels"],
            facts["kind"] == "multi-label",
            groups.values.to_numpy() if groups.is_valid else None,
        )
        board = _with_intervals(board, comparison)
        found.append(Study(name, **facts, board=board, comparison=comparison, **own))
    return found


def _fits(
    board: pd.DataFrame, results: pd.DataFrame, metric: str, predictions: Mapping[Any, pa.Table]
) -> dict[str, dict[SplitKey, Fit]]:
    fits: dict[str, dict[SplitKey, Fit]] = {method: {} for method in board["method"]}
    none = GATHERED["predictions"].empty_table()
    for task in results[results["status"] == "ok"].itertuples():
        split = (task.split, task.repeat)
        rows = predictions.get((task.dataset, task.method, *split), none)
        score = getattr(task, metric)
        fits[task.method][split] = Fit(split, score, task.train_rows, task.test_rows, rows)
    return {method: own for method, own in fits.items() if own}


def _with_intervals(board: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Also puts methods with no result last, so that the places have no gaps."""
    places = {method: place for place, method in enumerate(comparison.fits, 1)}
    intervals = {method: comparison.interval(method) for method in places}
    return board.assign(
        place=pd.array([places.get(method) for method in board["method"]], "Int64"),
        low=board["method"].map({method: low for method, (low, _) in intervals.items()}),
        high=board["method"].map({method: high for method, (_, high) in intervals.items()}),
    ).sort_values("place", kind="stable")
