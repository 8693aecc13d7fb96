"""A run's tables, divided by data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from chainforest.core.metrics import METRICS, Metric
from chainforest.core.target import Target
from reports.analysis.comparison import Comparison
from reports.analysis.exported import choose_result, with_exported_rules
from reports.analysis.fits import Rankings, ScoredFit, SplitKey, predictions_by_task
from reports.analysis.leaderboard import leaderboard, with_every_metric
from reports.store.schemas import GATHERED

# Reads the matrices of one task, given its data set, method, split and repeat.
ReadRankings = Callable[[str, str, str, int], Rankings]

_LISTS = ("warnings", "dropped_rows", "doubts", "kept_together", "id_columns")


@dataclass(frozen=True, eq=False)
class Study:
    """All that the run knows of one data set. `board` is its leaderboard, with intervals."""

    name: str
    kind: str
    metric: Metric
    positive: str | None
    rows: int
    features: int
    labels: list[str]
    warnings: list[str]
    credit: str | None
    fingerprint: str | None
    dropped_rows: list[int]
    first_test_row: int | None
    doubts: list[str]
    kept_together: list[str]
    time: str | None
    id_columns: list[str]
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
        return self.metric.sign

    @property
    def scored(self) -> pd.DataFrame:
        return self.board[self.board["score"].notna()]

    @property
    def unscored(self) -> pd.DataFrame:
        """The methods that finished a split, but have no value of the ranking metric."""
        return self.board[self.board["score"].isna() & (self.board["finished"] > 0)]

    @property
    def undefined_splits(self) -> int:
        """On how many finished splits no ranked method has a value of the ranking metric."""
        done = self.results["status"] == "ok"
        splits = set(zip(self.results["split"][done], self.results["repeat"][done], strict=True))
        return len(splits.difference(*self.comparison.fits.values()))

    @property
    def failed(self) -> int:
        return int((self.results["status"] == "failed").sum())

    @property
    def waiting(self) -> int:
        return int((self.board["planned"] - self.board["finished"]).sum()) - self.failed

    @property
    def splits(self) -> pd.DataFrame:
        """One row of the plan for each split and repeat."""
        return self.plan.drop_duplicates(["split", "repeat"])

    @property
    def late(self) -> pd.DataFrame:
        """The rows of the plan that did not fit in the run's budget."""
        return self.plan[self.plan["skip_reason"].str.contains("the budget", na=False)]

    def exported(self, method: str) -> pd.Series | None:
        """The result or trial whose settings `export` takes. None until a split has finished."""
        if not self.board["finished"][self.board["method"] == method].any():
            return None
        chosen = {"dataset": self.name, "method": method, "metric": self.metric.name}
        return choose_result(self.results, self.trials, chosen)

    def by_method(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each method's rows of a table, in the leaderboard's order."""
        parts = dict(list(table.groupby("method", sort=False)))
        return {method: parts[method] for method in self.board["method"] if method in parts}


def studies(tables: Mapping[str, pa.Table], rankings: ReadRankings) -> list[Study]:
    if not len(tables["datasets"]):
        return []
    predictions = predictions_by_task(tables["predictions"])
    datasets = tables["datasets"].drop_columns("groups")
    frames = {
        name: tables[name].to_pandas()
        for name in ("plan", "results", "trials", "dag_edges", "layers", "published")
    }
    frames["results"] = with_every_metric(frames["results"])
    boards = leaderboard(frames["results"], frames["plan"], datasets.to_pandas())
    found = []
    for facts, groups in zip(datasets.to_pylist(), tables["datasets"]["groups"], strict=True):
        name = facts.pop("dataset")
        facts["metric"] = metric = METRICS[facts["metric"]]
        labels, positive = facts["labels"], facts["positive"]
        facts |= {name: facts[name] or [] for name in _LISTS}
        own = {table: frame[frame["dataset"] == name] for table, frame in frames.items()}
        board = boards[boards["dataset"] == name].reset_index(drop=True)
        comparison = Comparison(
            _fits(board, own["results"], metric, predictions, rankings),
            metric,
            Target(
                labels,
                facts["kind"] == "multi-label",
                None if positive is None else labels.index(positive),
            ),
            groups.values.to_numpy() if groups.is_valid else None,
        )
        board = with_exported_rules(board, own["results"], own["trials"])
        board = _with_intervals(board, comparison)
        found.append(Study(name, **facts, board=board, comparison=comparison, **own))
    return found


def _fits(
    board: pd.DataFrame,
    results: pd.DataFrame,
    metric: Metric,
    predictions: Mapping[Any, pa.Table],
    rankings: ReadRankings,
) -> dict[str, dict[SplitKey, ScoredFit]]:
    ranked = board["method"][board["score"].notna()]
    fits: dict[str, dict[SplitKey, ScoredFit]] = {method: {} for method in ranked}
    none = GATHERED["predictions"].empty_table()
    done = results[(results["status"] == "ok") & results[metric.name].notna()]
    tasks = done[["dataset", "method", "split", "repeat", "train_rows", "test_rows"]]
    for task, score in zip(tasks.itertuples(), done[metric.name], strict=True):
        if task.method in fits:
            key = (task.dataset, task.method, task.split, task.repeat)
            rows, read = predictions.get(key, none), partial(rankings, *key)
            fits[task.method][key[2:]] = ScoredFit(
                key[2:], score, task.train_rows, task.test_rows, rows, read
            )
    return fits


def _with_intervals(board: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Also puts methods with no score last, so that the places have no gaps."""
    places = {method: place for place, method in enumerate(comparison.fits, 1)}
    intervals = {method: comparison.interval(method) for method in places}
    return board.assign(
        place=pd.array([places.get(method) for method in board["method"]], "Int64"),
        low=board["method"].map({method: low for method, (low, _) in intervals.items()}),
        high=board["method"].map({method: high for method, (_, high) in intervals.items()}),
    ).sort_values("place", kind="stable")
