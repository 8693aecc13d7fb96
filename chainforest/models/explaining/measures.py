"""What shuffling a column is judged by: a metric, or the change in the predictions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainforest.core.metrics import Metric, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.responses import richest_response
from chainforest.errors import InputError
from chainforest.models.explaining import ExplanationWarning
from chainforest.models.metric_choice import chosen_metric, model_metric, trust_hint
from chainforest.models.predictor import Predictor


@dataclass(frozen=True)
class Measure:
    """`harm(before, after)` takes the model's `response` to the rows, and to the shuffled rows."""

    title: str
    response: str
    harm: Callable[[np.ndarray, np.ndarray], float]


def change_in_predictions(model: Predictor, weights: np.ndarray | None) -> Measure:
    """The answers are to the first of the rows that have these `weights`."""

    def mean(changes: np.ndarray) -> float:
        by_row = changes.reshape(len(changes), -1).mean(axis=1, dtype=np.float64)
        return float(
            np.average(by_row, weights=None if weights is None else weights[: len(by_row)])
        )

    if richest_response(model.estimator) != "probabilities":
        return Measure(
            "share of predictions changed", "decisions", lambda old, new: mean(old != new)
        )
    # What one class loses, another gains.
    scale = len(model.labels) / 2 if model.kind == "multi-class" else 1

    def moved(before: np.ndarray, after: np.ndarray) -> float:
        return scale * mean(np.abs(after - before))

    return Measure("mean change in probability", "probabilities", moved)


def metric_of(model: Predictor, asked: Any, costs: Any, truth: Truth) -> Metric:
    """The one that is asked for, else the model's, else the usual one."""
    if (metric := chosen_metric([model], model.labels, truth, asked, costs)) is None:
        metric = model_metric(model, model.labels, truth) or metrics_for(model.kind)[0]
        if model.metric_settings and metric.name != model.metric:
            warnings.warn(
                f"The model does not hold the code of your metric {model.metric}, so this is by "
                f"{metric.title}. Give yours with --metric{trust_hint(model)}.",
                ExplanationWarning,
                stacklevel=4,
            )
    if not metric.can_score(richest_response(model.estimator)):
        raise InputError(
            f"{model.method} gives no probabilities, which {metric.title} needs. Choose another "
            "--metric."
        )
    return metric


class Scoring:
    """A metric on given rows."""

    def __init__(self, model: Predictor, metric: Metric, truth: Truth) -> None:
        self.metric, self.truth = metric, truth
        needs_more = metric.needs != "decisions"
        self.response = richest_response(model.estimator) if needs_more else "decisions"

    def score(self, answers: np.ndarray) -> float:
        said: dict[str, Any] = {"decisions": self.truth.y, self.response: answers}
        outputs = Outputs(**said)
        if (score := self.metric.score(self.truth, outputs)) is None:
            raise InputError(
                f"The {self.metric.title} of these {len(answers):,} rows is undefined, since they "
                "lack a class or a label. Choose another --metric, or use more rows."
            )
        return score

    def measure(self, baseline: float) -> Measure:
        title = f"{'rise' if self.metric.lower_is_better else 'fall'} in {self.metric.title}"
        sign = self.metric.sign
        return Measure(
            title, self.response, lambda _, after: sign * (baseline - self.score(after)) + 0.0
        )
