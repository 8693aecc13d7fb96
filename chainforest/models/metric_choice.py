"""The metric by which saved models are scored: one that is asked for, or a model's."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from chainforest.core.measures.choice import asked_metric, is_users, stored_metric
from chainforest.core.measures.costs import COST
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Truth
from chainforest.core.target import Target
from chainforest.data.tables.class_values import class_values
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor


def chosen_metric(
    models: Sequence[Predictor], labels: Sequence[str], truth: Truth, asked: Any, costs: Any
) -> Metric | None:
    """None if none is asked for. A model's metric may be asked for by its name."""
    if asked is None and costs is None:
        return None
    if costs is None and isinstance(asked, str):
        for model in models:
            if asked == model.metric and (metric := model_metric(model, labels, truth)):
                return metric
    values, _ = class_values(labels, models[0].conventions)
    return asked_metric(asked, costs, truth, labels, values)


def model_metric(model: Predictor, labels: Sequence[str], truth: Truth) -> Metric | None:
    """None if it has none that this version knows, or it is a user's whose code is out of reach."""
    if not model.metric_settings or model.metric == COST:
        target = Target(labels, model.kind == "multi-label")
        return stored_metric(model.metric or "", model.metric_settings, target)
    if is_users(source := metric_source(model)):
        values, _ = class_values(labels, model.conventions)
        with suppress(InputError):  # asking for it with `--metric` shows the cause
            return asked_metric(source, None, truth, labels, values)
    return None


def metric_source(model: Predictor) -> str | None:
    """What `--metric` takes for the model's. None if that is code out of reach, or not trusted."""
    source = model.metric_settings.get("source") if model.metric_settings else model.metric
    return None if source and ":" in source and not model.trusts_code else source


def trust_hint(model: Predictor) -> str:
    source = model.metric_settings.get("source")
    return f", or pass --trust-code to import {source}" if source and not model.trusts_code else ""
