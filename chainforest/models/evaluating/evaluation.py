"""From models and labelled rows to all that `evaluate` finds."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainforest.core.majority import majority_outputs
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.comparison import Comparison, PairedTest
from chainforest.core.statistics.one_sample import ScoredOutputs, compare
from chainforest.data import ReadingWarning
from chainforest.data.limits import within_memory
from chainforest.data.spelling import listed
from chainforest.data.tables.weights import given_weights
from chainforest.errors import InputError
from chainforest.models.abstaining import abstention_of
from chainforest.models.evaluating.abstaining import Abstained
from chainforest.models.evaluating.drift import Drift, find_drift
from chainforest.models.evaluating.overlap import Overlap, find_overlap
from chainforest.models.evaluating.sample import Models, Sample, read_sample
from chainforest.models.evaluating.scoring import metric_of, outputs_of, truth_of
from chainforest.models.metric_choice import chosen_metric
from chainforest.models.trained_rows import row_digests


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`labelled` has every row with a label, which `overlaps` go by, and `scored` those that count.

    A model that lacks the records for it is not in `overlaps` or `drifts`. `over_majority` has each
    model's test against `majority`, whose `lead` is the model's, unless that has no score.
    """

    models: Models
    labelled: Sample
    scored: Sample
    units: np.ndarray | None
    truth: Truth
    metric: Metric
    outputs: dict[str, Outputs]
    majority: Outputs
    comparison: Comparison[ScoredOutputs]
    over_majority: dict[str, PairedTest]
    overlaps: dict[str, Overlap]
    drifts: dict[str, Drift]
    abstained: dict[str, Abstained]


def evaluate(
    models: Models,
    source: Any,
    y: Any = None,
    *,
    target: str | None = None,
    metric: Any = None,
    costs: Any = None,
    positive: Any = None,
    groups: Any = None,
    time: str | None = None,
    weights: str | None = None,
    sample_weight: Any = None,
    min_accuracy: Any = None,
    keep_trained: bool = False,
    reading: dict[str, Any],
) -> Evaluation:
    """All the models are scored on the same rows: those that none of them was trained on."""
    _require_one_task(models)
    models = {name: model.with_embeddings(reading) for name, model in models.items()}
    weights = given_weights(weights, sample_weight)
    abstentions = {name: abstention_of(model, min_accuracy) for name, model in models.items()}
    with within_memory():
        labelled = read_sample(models, source, y, target, groups, time, weights, reading)
    for warning in dict.fromkeys(labelled.warnings):
        warnings.warn(warning, ReadingWarning, stacklevel=3)
    _require_known_labels(labelled)
    overlaps = {
        name: find_overlap(row_digests(*labelled.views[name][:2]), model.trained_rows)
        for name, model in models.items()
        if model.trained_rows is not None
    }
    scored = labelled if keep_trained else _without_trained(labelled, overlaps)
    truth = truth_of(models, scored, positive)
    asked = chosen_metric([*models.values()], scored.labels, truth, metric, costs)
    outputs = {
        name: outputs_of(model, scored.views[name], len(scored.labels))
        for name, model in models.items()
    }
    chosen = metric_of(models, outputs, scored.labels, truth, asked)
    units, majority = scored.units(), majority_outputs(truth, chosen)
    # Each on its own, so that the baseline does not raise the bar between the models.
    tests = (truth, chosen, units, scored.times)
    over_majority = {
        name: compare({"model": given, "majority": majority}, *tests).paired_test(
            "model", "majority"
        )
        for name, given in outputs.items()
        if chosen.score_if_any(truth, majority) is not None
    }
    drifts = {
        name: find_drift(model, scored, scored.views[name], units)
        for name, model in models.items()
        if model.summaries is not None
    }
    abstained = {
        name: Abstained.of(models[name], given, scored.views[name], truth, outputs[name], units)
        for name, given in abstentions.items()
        if given
    }
    found = (compare(outputs, *tests), over_majority, overlaps, drifts, abstained)
    return Evaluation(models, labelled, scored, units, truth, chosen, outputs, majority, *found)


def _require_one_task(models: Models) -> None:
    by_kind = {model.kind: name for name, model in models.items()}
    if len(by_kind) > 1:
        raise InputError(
            f"{by_kind['multi-class']} predicts one class for each row, but "
            f"{by_kind['multi-label']} predicts several labels. Those are different tasks, so "
            "evaluate each on its own."
        )


def _require_known_labels(sample: Sample) -> None:
    """A model that can get no row right is of another task, or names its classes otherwise."""
    present = np.flatnonzero(sample.label_counts)
    for name, view in sample.views.items():
        shared = view.places >= 0 if sample.y.ndim == 2 else np.isin(view.places, present)
        if not shared.any():
            noun = "labels" if sample.y.ndim == 2 else "classes"
            raise InputError(
                f"{name} knows none of the {noun} in {sample.table.source}, which are "
                f"{listed([sample.labels[n] for n in present])}. If it is of another task, leave "
                "it out. If it has them under other names, evaluate it with --rename-classes."
            )


def _without_trained(sample: Sample, overlaps: Mapping[str, Overlap]) -> Sample:
    is_trained = np.zeros(len(sample.rows), bool)
    for overlap in overlaps.values():
        is_trained |= overlap.is_trained
    if is_trained.all():
        names = " or ".join(name for name, found in overlaps.items() if found.is_trained.any())
        raise InputError(
            f"{names} was trained on all {len(is_trained):,} labelled rows of "
            f"{sample.table.source}, so they cannot give a fair score. Give rows that it has not "
            "seen, or add --keep-trained to score these anyway."
        )
    return sample.only(~is_trained)
