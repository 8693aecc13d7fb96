"""An evaluation as data frames."""

from typing import Any, NamedTuple

import pandas as pd

from chainforest.core.metrics import all_scores
from chainforest.data.spelling import quoted
from chainforest.data.table import name_key
from chainforest.models.evaluating.evaluation import Evaluation
from chainforest.models.evaluating.scoring import positive_of
from chainforest.models.predictor import Predictor


class Promise(NamedTuple):
    """The score that `fit` told the user to expect, or that the method had in its run."""

    metric: str
    score: float
    low: float | None = None
    high: float | None = None


def promise_of(model: Predictor) -> Promise | None:
    if (expected := model.expected) and expected.score is not None:
        return Promise(expected.metric, expected.score, expected.low, expected.high)
    in_run = model.provenance.get("score_in_run", {})
    return next((Promise(name, s) for name, s in in_run.items() if s is not None), None)


def promised(found: Evaluation, name: str) -> Promise | None:
    """None too if it does not compare: for its metric, costs, positive class or weights."""
    model, metric = found.models[name], found.metric
    if not (promise := promise_of(model)) or promise.metric != metric.name:
        return None
    if model.metric_settings.get("costs") != metric.settings.get("costs"):
        return None
    positive = positive_of(model, found.scored.views[name])
    is_other = metric.of_positive and positive not in (None, found.truth.positive)
    return None if is_other or other_weighting(found, name) else promise


def other_weighting(found: Evaluation, name: str) -> str | None:
    """How the promised score's weights differ from today's, to follow 'That score'."""
    model, today = found.models[name], found.scored.weights_column
    if not model.is_weighted:
        is_weighted = found.truth.weights is not None
        return "was not weighted, and today's is, so they do not compare" if is_weighted else None
    remedy = "To compare them, give the same --weights"
    if found.truth.weights is None:
        return f"was weighted, and today's is not. {remedy}"
    column = model.provenance["reading"].get("weights")
    if column and today and name_key(column) != name_key(today):
        return f"was weighted by {quoted(column)}, and today's by {quoted(today)}. {remedy}"
    return None


def score_table(found: Evaluation) -> pd.DataFrame:
    """A row for each model, in the order given. The columns after `metric` are of that metric."""
    behind = {pair.rival: pair for pair in found.comparison.paired_tests}
    rows: list[dict[str, Any]] = []
    for name, outputs in found.outputs.items():
        low, high = found.comparison.interval(name)
        pair, promise = behind.get(name), promised(found, name)
        overlap = found.overlaps.get(name)
        rows.append(
            {
                "model": name,
                **all_scores(found.truth, outputs, found.metric),
                "metric": found.metric.name,
                "low": low,
                "high": high,
                "promised": promise and promise.score,
                "majority": found.metric.score_if_any(found.truth, found.majority),
                "behind": pair.lead if pair else 0.0,
                "behind_low": pair and pair.low,
                "behind_high": pair and pair.high,
                "p_value": pair and pair.adjusted_p,
                "rows": len(found.truth.y),
                "trained_rows": None if overlap is None else overlap.is_trained.sum(),
                **(found.abstained[name].columns() if name in found.abstained else {}),
            }
        )
    types = {"model": str, "metric": str, "rows": "int64", "trained_rows": "Int64"}
    table = pd.DataFrame(rows)
    return table.astype(dict.fromkeys(table.columns, float) | types)


def trained_rows(found: Evaluation) -> dict[str, list[int]]:
    """For each model that knows, the rows that it was trained on, as positions from 0."""
    rows = found.labelled.rows
    return {name: rows[overlap.is_trained].tolist() for name, overlap in found.overlaps.items()}


def trained_table(found: Evaluation) -> pd.DataFrame:
    """Each `model`, with each `row` that it was trained on, counted from 1."""
    pairs = [(name, row + 1) for name, rows in trained_rows(found).items() for row in rows]
    return pd.DataFrame(pairs, columns=["model", "row"]).astype({"model": str, "row": "int64"})
