"""What a run aims at on one data set: the metric, the positive class and the decision rule."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from chainforest.core.context import Context, is_independent
from chainforest.core.decisions import GivenRule, Rule
from chainforest.core.measures.choice import asked_metric, is_users
from chainforest.core.measures.user_function import Scorer, UserFunction
from chainforest.core.metrics import METRICS, Metric, metric_advice, metrics_for
from chainforest.core.outputs import Truth
from chainforest.core.target import class_number, rarer_class
from chainforest.data import Dataset
from chainforest.data.splitter import Splitter
from chainforest.data.tables.class_values import class_values
from chainforest.errors import InputError
from chainforest.experiment import Experiment
from chainforest.running.estimators.content import Contents
from chainforest.running.estimators.user_code import shippable, uninstalled_modules
from chainforest.sources import Source


@dataclass(frozen=True, eq=False)
class Goal:
    """`rule` is None where methods keep their own decisions.

    `code` is a digest of a user's metric, and workers may lack the `user_modules` that hold it.
    """

    data: Dataset
    metric: Metric
    positive: int | None
    has_usual_positive: bool
    rule: Rule | None
    splitter: Splitter
    code: str | None = None
    user_modules: Sequence[ModuleType] = ()

    @property
    def metric_key(self) -> list[Any]:
        """Empty for the metrics that every task is scored by."""
        metric = self.metric
        return [] if metric.name in METRICS else [metric.name, dict(metric.settings), self.code]

    @property
    def is_users(self) -> bool:
        return isinstance(self.metric.function, UserFunction)

    @cached_property
    def time_ranks(self) -> np.ndarray | None:
        times = self.splitter.times
        return None if times is None else times.argsort(kind="stable").argsort()

    @cached_property
    def resampling_key(self) -> list[str]:
        """A user's metric is stored with its resamples, which follow copies and time order."""
        context = Context(self.splitter.units, self.splitter.times)
        return [context.digest] if self.is_users and not is_independent(context) else []

    def truth(self, rows: np.ndarray) -> Truth:
        data = self.data
        return Truth(data.y, len(data.labels), self.positive, data.weights).rows(rows)

    def key_parts(self, rule: Rule | None) -> list[Any]:
        """What decides a search or a decision besides the metric. Empty for format 1's."""
        positive = [self.positive] if self.metric.of_positive and self.positive is not None else []
        return [*positive, *([rule.name, rule.revision] if rule else []), *self.metric_key]

    def advice(self) -> Iterator[str]:
        yield from self.metric.advice
        if self.data.kind == "multi-class" and (
            advice := metric_advice(self.metric.name, self.data.class_sizes().tolist())
        ):
            yield advice


def goal_for(experiment: Experiment, source: Source, first_training_rows: np.ndarray) -> Goal:
    data, asked, positive, rarer = source.data, source.entry.positive, None, None
    scorer = Scorer.of(experiment.metric) if is_users(experiment.metric) else None
    code, modules = _user_code(scorer) if scorer else (None, [])  # before a call can change it
    if has_two_classes(data):
        asked = experiment.positive if asked is None else asked
        rarer = rarer_class(data.y[first_training_rows])
        if asked is not None:
            positive = _positive_class(asked, data)
        elif scorer and scorer.pos_label is not None:
            positive = class_number(scorer.pos_label, data.labels)
        positive = rarer if positive is None else positive
    elif asked is not None:
        raise _no_positive_class([data])
    truth = Truth(data.y, len(data.labels), positive, data.weights).rows(first_training_rows)
    metric = _metric(experiment, source, truth)
    rule = metric.decision_rule if experiment.decision_rules else None
    if experiment.threshold is not None:
        if positive is None:
            raise InputError(f"--threshold is for two classes, but {data.name} {_kind(data)}.")
        rule = GivenRule.of(positive, experiment.threshold)
    rule = rule if rule and data.kind in rule.kinds else None
    splitter = source.splitter(experiment)
    return Goal(data, metric, positive, positive == rarer, rule, splitter, code, modules)


def refuse_unused_positive(experiment: Experiment, sources: Sequence[Source]) -> None:
    datasets = [source.data for source in sources]
    if experiment.positive is not None and not any(map(has_two_classes, datasets)):
        raise _no_positive_class(datasets)


def has_two_classes(data: Dataset) -> bool:
    return data.kind == "multi-class" and len(data.labels) == 2


def _no_positive_class(datasets: Sequence[Dataset]) -> InputError:
    data = datasets[0]
    return InputError(
        f"--positive names one of exactly two classes, but {data.name} {_kind(data)}. Its metrics "
        "are means over all of them, so leave --positive out."
    )


def _kind(data: Dataset) -> str:
    return "is multi-label" if data.kind == "multi-label" else f"has {len(data.labels)} classes"


def _metric(experiment: Experiment, source: Source, truth: Truth) -> Metric:
    data, asked = source.data, experiment.metric
    costs = experiment.costs if source.entry.costs is None else source.entry.costs
    # Each kind's default is the share of rows that are wholly right, so either serves both.
    defaults = [None, *(name for name, metric in METRICS.items() if metric.is_default)]
    if costs is None and asked in defaults:
        return metrics_for(data.kind)[0]
    values, _ = class_values(data.labels, data.conventions)
    return asked_metric(asked, costs, truth, data.labels, values, data.name)


def _user_code(scorer: Scorer) -> tuple[str, list[ModuleType]]:
    contents = Contents()
    code = contents.of([scorer.function, dict(scorer.kwargs)])
    modules = shippable(uninstalled_modules([scorer.function, *contents.modules]))
    return uuid.uuid4().hex if contents.is_opaque else code, modules


def _positive_class(asked: Any, data: Dataset) -> int:
    if (number := class_number(asked, data.labels)) is None:
        first, second = data.labels
        raise InputError(
            f"--positive {asked} is no class of {data.name}. "
            f"Its classes are '{first}' and '{second}'."
        )
    return number
