"""What a run aims at on one data set: the metric, the positive class and the decision rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainforest.core.decisions import RULES, Rule
from chainforest.core.metrics import METRICS, Metric, metric_advice, metrics_for
from chainforest.core.outputs import Truth, class_number, rarer_class
from chainforest.data import Dataset
from chainforest.data.splitter import Splitter
from chainforest.errors import InputError, suggestion
from chainforest.experiment import Experiment
from chainforest.sources import Source


@dataclass(frozen=True, eq=False)
class Goal:
    """`rule` is None where methods keep their own decisions."""

    data: Dataset
    metric: Metric
    positive: int | None
    has_usual_positive: bool
    rule: Rule | None
    splitter: Splitter

    def truth(self, rows: np.ndarray) -> Truth:
        data = self.data
        return Truth(data.y, len(data.labels), self.positive, data.weights).rows(rows)

    def key_parts(self, rule: Rule | None) -> list[Any]:
        """What decides a search or a decision besides the metric. Empty for format 1's."""
        positive = [self.positive] if self.metric.of_positive and self.positive is not None else []
        return [*positive, *([rule.name, rule.revision] if rule else [])]

    def advice(self) -> Iterator[str]:
        if self.data.kind == "multi-class" and (
            advice := metric_advice(self.metric.name, self.data.class_sizes().tolist())
        ):
            yield advice


def goal_for(experiment: Experiment, source: Source, first_training_rows: np.ndarray) -> Goal:
    data, metric = source.data, _metric(experiment.metric, source.data)
    rule = RULES[metric.rule] if metric.rule and experiment.decision_rules else None
    asked, positive, rarer = source.entry.positive, None, None
    if has_two_classes(data):
        asked = experiment.positive if asked is None else asked
        rarer = rarer_class(data.y[first_training_rows])
        positive = rarer if asked is None else _positive_class(asked, data)
    elif asked is not None:
        raise _no_positive_class([data])
    return Goal(
        data,
        metric,
        positive,
        positive == rarer,
        rule if rule and data.kind in rule.kinds else None,
        source.splitter(experiment),
    )


def refuse_unused_positive(experiment: Experiment, sources: Sequence[Source]) -> None:
    datasets = [source.data for source in sources]
    if experiment.positive is not None and not any(map(has_two_classes, datasets)):
        raise _no_positive_class(datasets)


def has_two_classes(data: Dataset) -> bool:
    return data.kind == "multi-class" and len(data.labels) == 2


def _no_positive_class(datasets: Sequence[Dataset]) -> InputError:
    data = datasets[0]
    found = "is multi-label" if data.kind == "multi-label" else f"has {len(data.labels)} classes"
    return InputError(
        f"--positive names one of exactly two classes, but {data.name} {found}. Its metrics are "
        "means over all of them, so leave --positive out."
    )


def _metric(name: str | None, data: Dataset) -> Metric:
    known = {metric.name: metric for metric in metrics_for(data.kind)}
    # Each kind's default is the share of rows that are wholly right, so either serves both.
    if name is None or (name in METRICS and METRICS[name].is_default):
        return next(iter(known.values()))
    if name not in known:
        raise InputError(
            f"'{name}' is no metric for {data.name}, which is {data.kind_name}. "
            f"{suggestion(name, known)}"
        )
    return known[name]


def _positive_class(asked: Any, data: Dataset) -> int:
    if (number := class_number(asked, data.labels)) is None:
        first, second = data.labels
        raise InputError(
            f"--positive {asked} is no class of {data.name}. "
            f"Its classes are '{first}' and '{second}'."
        )
    return number
