"""The model that `fit` has made, with all that it records."""

import json
from dataclasses import replace

from chainforest.data.dataset import EmbeddedFeature, Feature, TextFeature
from chainforest.fitting.execution import Fitted, folds_of
from chainforest.fitting.promise import expected_of
from chainforest.models.abstaining import abstention_of
from chainforest.models.assembling import assembled, weighting
from chainforest.models.model import Model
from chainforest.running.estimators.identity import to_json
from chainforest.running.execute.scoring import evidence_of
from chainforest.sources import Source


def fitted_model(fitted: Fitted, source: Source, fit_seconds: float) -> Model:
    task, data, learned = fitted.task, source.data, fitted.learned
    refuses_gpu = all(node.task.contender.hardware.gpu is False for node in folds_of(task))
    parts = (fitted.encoder, fitted.members, learned.combination, refuses_gpu)
    model, expected = assembled(task.contender.name, data, *parts), expected_of(fitted)
    tuned = {name: params for name, params in fitted.params.items() if params}
    provenance = {
        "dataset": data.name,
        "params": tuned if task.members else fitted.params[task.contender.name],
        "score_in_run": {expected.metric: expected.score},
        "reading": source.entry.reading | weighting(data),
        "fit_seconds": fit_seconds,
    }
    model = replace(
        model,
        encoder=model.encoder.with_features(list(map(_without_text, model.encoder.features))),
        decision=learned.decision,
        metric=expected.metric,
        metric_settings=task.goal.metric.settings,
        trusts_code=True,
        positive=None if task.goal.positive is None else data.labels[task.goal.positive],
        expected=expected,
        provenance=json.loads(to_json(provenance)),
    )
    return _with_abstention(model, fitted)


def _with_abstention(model: Model, fitted: Fitted) -> Model:
    """Every model keeps its evidence, so that an accuracy can also be asked of it later."""
    evidence = evidence_of(fitted.task, fitted.rows, fitted.outputs) if fitted.outputs else None
    model = replace(model, evidence=evidence, min_accuracy=fitted.task.min_accuracy)
    if not (abstention := abstention_of(model)) or abstention.expected:
        return model
    assert model.expected
    doubts = (*model.expected.doubts, str(abstention))
    return replace(model, expected=replace(model.expected, doubts=doubts))


def _without_text(feature: Feature) -> Feature:
    """As in a saved model, so that a pickled one holds no training text either."""
    if isinstance(feature, EmbeddedFeature):
        return EmbeddedFeature.of(feature, feature.embedder)
    return TextFeature(feature.name, ()) if isinstance(feature, TextFeature) else feature
