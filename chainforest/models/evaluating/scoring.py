"""The truth, the metric, and every model's outputs in the truth's terms."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from chainforest.core.metrics import Metric, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.responses import NEVER_SEEN, richest_response
from chainforest.data import ReadOptions
from chainforest.data.columns.parsing.values import KnownWords
from chainforest.data.spelling import listed
from chainforest.errors import InputError
from chainforest.models.evaluating.sample import Models, Sample, View
from chainforest.models.metric_choice import model_metric
from chainforest.models.predictor import Predictor


def truth_of(models: Models, sample: Sample, positive: Any) -> Truth:
    """The positive class is the one asked for, else the first that a model has, else the rarer.

    It stays so when the rows bring a third class, so that F1 means what it did in training.
    """
    pairs = {
        name: sample.views[name].places
        for name, model in models.items()
        if model.kind == "multi-class" and len(model.labels) == 2
    }
    number = None
    if positive is not None:
        if not pairs:
            raise InputError("--positive is for models of two classes.")
        for name, places in pairs.items():
            (found,) = KnownWords(models[name].labels, ReadOptions()).positions([str(positive)])
            if found >= 0:
                number = int(places[found])
        if number is None:
            classes = listed(models[next(iter(pairs))].labels)
            raise InputError(f"--positive {positive} is not one of the classes {classes}.")
    elif len(pairs) == len(models):
        first = next(iter(pairs.values()))
        rarer = first[::-1][sample.label_counts[first[::-1]].argmin()]
        recorded = (positive_of(model, sample.views[name]) for name, model in models.items())
        number = next((found for found in recorded if found is not None), int(rarer))
    return Truth(sample.y, len(sample.labels), number, sample.weights)


def positive_of(model: Predictor, view: View) -> int | None:
    return None if model.positive is None else int(view.places[model.labels.index(model.positive)])


def metric_of(
    models: Models,
    outputs: Mapping[str, Outputs],
    labels: Sequence[str],
    truth: Truth,
    asked: Metric | None,
) -> Metric:
    """The one asked for, else the first model's that can score them all, else the usual one."""
    if asked is None:
        recorded = filter(None, (model_metric(model, labels, truth) for model in models.values()))
        known = chain(recorded, metrics_for(truth.kind))
        return next(metric for metric in known if not _obstacle(metric, outputs, truth))
    if obstacle := _obstacle(asked, outputs, truth):
        raise InputError(f"{obstacle} Choose another --metric.")
    return asked


def _obstacle(metric: Metric, outputs: Mapping[str, Outputs], truth: Truth) -> str | None:
    for name, given in outputs.items():
        if not metric.can_score(given.richest):
            return f"{name} gives no probabilities, which {metric.title} needs."
        if metric.score(truth, given) is None:
            return f"These rows have no {metric.title}, since they lack a class or a label."
    return None


def outputs_of(model: Predictor, view: View, n_labels: int) -> Outputs:
    """A model never decides on a label that it does not know, and gives it no probability."""
    is_scored = view.places >= 0

    def spread(answers: np.ndarray, unknown: float) -> np.ndarray:
        whole = np.full((len(answers), n_labels), unknown, answers.dtype)
        whole[:, view.places[is_scored]] = answers[:, is_scored]
        return whole

    decided = model.answers("decisions", view.X, view.features)
    decided = spread(decided.astype(np.uint8), 0) if decided.ndim == 2 else view.places[decided]
    if (richest := richest_response(model.estimator)) == "decisions":
        return Outputs(decided)
    answers = model.answers(richest, view.X, view.features)
    ranking: dict[str, Any] = {richest: spread(answers, NEVER_SEEN * (richest == "scores"))}
    return Outputs(decided, **ranking)
