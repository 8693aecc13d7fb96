"""What shuffling a column is judged by: a metric, or the change in the predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chainforest.core.metrics import Metric, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.responses import richest_response
from chainforest.core.target import kind_name
from chainforest.errors import InputError, suggestion
from chainforest.models.predictor import Predictor


@dataclass(frozen=True)
class Measure:
    """`harm(before, after)` takes the model's `response` to the rows, and to the shuffled rows."""

    title: str
    response: str
    harm: Callable[[np.ndarray, np.ndarray], float]


def change_in_predictions(model: Predictor) -> Measure:
    if richest_response(model.estimator) != "probabilities":
        return Measure("share of predictions changed", "decisions", _share_changed)
    # What one class loses, another gains.
    scale = len(model.labels) / 2 if model.kind == "multi-class" else 1

    def moved(before: np.ndarray, after: np.ndarray) -> float:
        return scale * float(np.abs(after - before).mean(dtype=np.float64))

    return Measure("mean change in probability", "probabilities", moved)


def _share_changed(before: np.ndarray, after: np.ndarray) -> float:
    return float((before != after).mean())


def metric_of(model: Predictor, name: str | None) -> Metric:
    """The one that is named, else the model's, else the usual one."""
    known = {metric.name: metric for metric in metrics_for(model.kind)}
    if name is not None and name not in known:
        kind = kind_name(model.kind, len(model.labels))
        raise InputError(f"'{name}' is no metric of {kind} data. {suggestion(name, known)}")
    metric = known.get(name or model.metric or "", next(iter(known.values())))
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
        outputs = Outputs(**{"decisions": self.truth.y, self.response: answers})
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
