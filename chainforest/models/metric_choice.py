"""The metric by which saved models are scored: one that is asked for, or a model's own."""

from collections.abc import Iterable, Sequence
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
    models: Iterable[Predictor], labels: Sequence[str], truth: Truth, asked: Any, costs: Any
) -> Metric | None:
    """None if none is asked for. A model's own may be asked for by its name."""
    if asked is None and costs is None:
        return None
    first, *others = models
    for model in [first, *others] if costs is None and isinstance(asked, str) else ():
        if asked == model.metric and (own := own_metric(model, labels, truth)):
            return own
    values, _ = class_values(labels, first.conventions)
    return asked_metric(asked, costs, truth, labels, values)


def own_metric(model: Predictor, labels: Sequence[str], truth: Truth) -> Metric | None:
    """None if it has none that this version knows, or it is a user's whose code is out of reach."""
    if not model.metric_settings or model.metric == COST:
        target = Target(labels, model.kind == "multi-label")
        return stored_metric(model.metric or "", model.metric_settings, target)
    source, _ = model.asked_metric()
    if is_users(source):
        with suppress(InputError):  # asking for it with `--metric` shows the cause
            return asked_metric(
                source, None, truth, labels, class_values(labels, model.conventions)[0]
            )
    return None
