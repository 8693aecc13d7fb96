"""From what a user asks for, or what a run or a model has stored, to a `Metric`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chainforest.core.measures.cost_reading import read_costs
from chainforest.core.measures.costs import COST, cost_metric, costs_in_words
from chainforest.core.measures.user_function import scorer_names, without_code
from chainforest.core.measures.user_metric import user_metric
from chainforest.core.metrics import METRICS, Metric, f_beta, metrics_for
from chainforest.core.outputs import Truth
from chainforest.core.target import Target, kind_name
from chainforest.errors import InputError, suggestion


def stored_metric(name: str, settings: Mapping[str, Any] | None, target: Target) -> Metric | None:
    """The one whose `name` and `settings` these are, or None if this version lacks it.

    It imports nothing, so a user's own metric has its title and direction but gives no scores.
    """
    if not settings:
        return _built_in(name)
    return cost_metric(settings["costs"], target) if name == COST else without_code(name, settings)


def asked_metric(
    asked: Any, costs: Any, truth: Truth, labels: Sequence[str], values: np.ndarray, data: str = ""
) -> Metric:
    """`values` are the `labels` as the user has them, and `data` names the rows for an error."""
    target = Target(labels, truth.kind == "multi-label", truth.positive)
    if costs is not None:
        if asked not in (None, COST):
            raise InputError(
                "With --costs the metric is `cost`, and the decisions are made to suit it. Leave "
                "out --metric: the usual metrics are shown as well."
            )
        return cost_metric(read_costs(costs, target, values), target)
    if asked == COST:
        raise InputError("--metric cost needs the costs, as in --costs 'yes -> no = 10'.")
    if is_users(asked):
        return user_metric(asked, truth, values)
    if (metric := _built_in(asked)) and truth.kind in metric.kinds:
        return metric
    known = [metric.name for metric in metrics_for(truth.kind)]
    kind = kind_name(truth.kind, truth.n_labels)
    rows = f"for {data}, which is {kind}" if data else f"of {kind} data"
    raise InputError(f"'{asked}' is no metric {rows}. {suggestion(asked, known)}")


def is_users(asked: Any) -> bool:
    """Whether it is a function, a scorer or the name of one, and no metric of ours."""
    if not isinstance(asked, str):
        return asked is not None
    return not (asked == COST or _built_in(asked)) and (":" in asked or asked in scorer_names())


def settings_in_words(metric: Metric, is_multi_label: bool) -> list[str]:
    """How the costs or a user's function were understood. Nothing for other metrics."""
    if metric.costs is not None:
        return [f"Costs: {costs_in_words(metric, is_multi_label)}"]
    if not metric.settings:
        return []
    given = {"decisions": "the predictions", "ranking": "scores"}.get(metric.needs, metric.needs)
    better = "lower" if metric.lower_is_better else "higher"
    return [f"The metric {metric.name} is given {given}, and {better} is better."]


def _built_in(name: str) -> Metric | None:
    if name not in METRICS and re.fullmatch(r"f\d{0,6}\.?\d{1,6}", name) and float(name[1:]):
        metric = f_beta(float(name[1:]))
        return METRICS.get(metric.name, metric)
    return METRICS.get(name)
