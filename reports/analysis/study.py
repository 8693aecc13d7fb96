"""A run's tables, divided by data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from chainforest.core.metrics import Metric
from chainforest.core.statistics.comparison import Comparison
from chainforest.core.target import Target, kind_name
from reports.analysis.exported import choose_result, with_exported_rules
from reports.analysis.fits import ScoredFit
from reports.analysis.leaderboard import leaderboard, time_column, with_every_metric
from reports.analysis.metrics import ranking_metric
from reports.store.folder import Rankings
from reports.store.gathering import prediction_spans

_FRAMES = ("plan", "results", "trials", "dag_edges", "layers", "published")
_BY_ROW = ("groups", "time_ranks", "weights")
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
    ids_column: str | None
    ids: pa.Array | None  # of each row
    folds_from: str | None  # where the user gave the folds
    weights_column: str | None
    weights: np.ndarray | None  # of each row
    board: pd.DataFrame
    comparison: Comparison[ScoredFit]
    plan: pd.DataFrame
    results: pd.DataFrame
    trials: pd.DataFrame
    dag_edges: pd.DataFrame
    layers: pd.DataFrame
    published: pd.DataFrame

    @property
    def kind_name(self) -> str:
        return kind_name(self.kind, len(self.labels))

    @property
    def sign(self) -> int:
        return self.metric.sign

    @property
    def seconds(self) -> pd.Series:
        """Each method's time to fit."""
        return self.board.set_index("method")[time_column(self.board)]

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
    def over_budget(self) -> pd.DataFrame:
        """The rows of the plan that did not fit in the run's budget."""
        return self.plan[self.plan["skip_reason"].str.contains("the budget", na=False)]

    def exported(self, method: str) -> pd.Series | None:
        """The result or trial whose settings `export` takes. None until a split has finished."""
        rows = self.board[(self.board["method"] == method) & (self.board["finished"] > 0)]
        return choose_result(self.results, self.trials, rows.iloc[0]) if len(rows) else None

    def by_method(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each method's rows of a table, in the leaderboard's order."""
        parts = dict(list(table.groupby("method", sort=False)))
        return {method: parts[method] for method in self.board["method"] if method in parts}


def studies(tables: Mapping[str, pa.Table], rankings: Callable[..., Rankings]) -> list[Study]:
    """`rankings` is `RunFolder.rankings`."""
    if not len(tables["datasets"]):
        return []
    datasets = tables["datasets"].drop_columns([*_BY_ROW, "ids"])
    frames = {name: tables[name].to_pandas() for name in _FRAMES}
    frames["results"] = with_every_metric(frames["results"], datasets.to_pandas())
    boards = leaderboard(frames["results"], frames["plan"], datasets.to_pandas())
    spans, found = prediction_spans(tables["results"]), []
    for number, facts in enumerate(datasets.to_pylist()):
        facts["metric"] = metric = ranking_metric(facts)
        name, labels = facts.pop("dataset"), facts["labels"]
        del facts["metric_settings"]
        facts["ids"] = tables["datasets"]["ids"][number].values
        facts |= {key: facts[key] or [] for key in _LISTS}
        parts = {table: frame[frame["dataset"] == name] for table, frame in frames.items()}
        board, results = boards[boards["dataset"] == name].reset_index(drop=True), parts["results"]
        stored = (tables["datasets"][column][number] for column in _BY_ROW)
        groups, time_ranks, weights = (c.values.to_numpy() if c.is_valid else None for c in stored)
        facts["weights"] = weights
        fits: dict[str, dict] = {method: {} for method in board["method"][board["score"].notna()]}
        scored = results[results["method"].isin(fits) & results[metric.name].notna()]
        for row, score in zip(scored.itertuples(), scored[metric.name], strict=True):
            split = (row.split, row.repeat)
            if (task := (name, row.method, *split)) in spans:
                sizes, rows = (row.train_rows, row.test_rows), tables["predictions"][spans[task][1]]
                read = partial(rankings, *task)
                fits[row.method][split] = ScoredFit(
                    split, score, *sizes, rows, read, weights, row.resamples
                )
        is_ordered = not facts["folds_from"] and is_in_time_order(parts["plan"], facts["rows"])
        if time_ranks is None and is_ordered:
            time_ranks = np.arange(facts["rows"])  # formats 1 and 2 took the rows' order for time
        positive = None if facts["positive"] is None else labels.index(facts["positive"])
        target = Target(labels, facts["kind"] == "multi-label", positive)
        comparison = Comparison(fits, metric, target, groups, time_ranks, weights is not None)
        board = _with_intervals(with_exported_rules(board, results, parts["trials"]), comparison)
        found.append(Study(name, **facts, board=board, comparison=comparison, **parts))
    return found


def is_in_time_order(plan: pd.DataFrame, rows: int) -> bool:
    """Whether one data set's plan splits its rows by time."""
    splits = plan.drop_duplicates(["split", "repeat"])
    # Folds in time order neither test their first rows nor train on their last.
    tested = splits["test_rows"][splits["repeat"] == splits["repeat"].min()].sum()
    is_short = (splits["train_rows"] + splits["test_rows"] < rows).any()
    name = next(iter(splits["split"]), "")
    return bool(name == "time" or (name.startswith("fold") and is_short and tested < rows))


def _with_intervals(board: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Also puts methods with no score last, so that the places have no gaps."""
    places = {method: place for place, method in enumerate(comparison.fits, 1)}
    intervals = {method: comparison.interval(method) for method in places}
    return board.assign(
        place=pd.array([places.get(method) for method in board["method"]], "Int64"),
        low=board["method"].map({method: low for method, (low, _) in intervals.items()}),
        high=board["method"].map({method: high for method, (_, high) in intervals.items()}),
    ).sort_values("place", kind="stable")
