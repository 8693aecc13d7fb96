"""`fit`: the command and the function."""

import json
import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from chainforest.api import Place, as_input_errors
from chainforest.budget import STARTED, Deadline
from chainforest.core.measures.choice import settings_in_words
from chainforest.core.metrics import UNEVEN_SHARE, metric_advice
from chainforest.data import Dataset
from chainforest.data.dataset import EmbeddedFeature, Feature, TextFeature
from chainforest.data.spelling import quoted
from chainforest.errors import InputError
from chainforest.experiment import Experiment, MethodEntry
from chainforest.fitting.execution import Fitted, Fitting, folds_of, model_task, steps_of
from chainforest.fitting.promise import expected_of, promise
from chainforest.fitting.reading import read_source
from chainforest.fitting.storage import folder_beside, store_in
from chainforest.models.abstaining import abstention_of, cannot_abstain
from chainforest.models.archive import load_model
from chainforest.models.assembling import (
    VerdictWarning,
    assembled,
    check_names,
    raw_notes,
    weighting,
)
from chainforest.models.model import Model
from chainforest.models.saving import model_path
from chainforest.running.estimators.identity import to_json
from chainforest.running.execute.graph import Graph
from chainforest.running.execute.results import left_out_note
from chainforest.running.execute.scoring import evidence_of
from chainforest.running.messages import plan_warnings
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import MISSED_BUDGET, Task
from chainforest.running.storage.folders import job_warnings
from chainforest.shadowing import refuse_shadowed_packages
from chainforest.sources import Source
from cluster.access import Access
from cluster.session import WAIT_SECONDS, refuse_unreachable, terminate_as_ctrl_c
from reports.store.location import Location
from reports.wording.phrases import counted, one_line

# Ray is not worth starting for less work than the first, or within less time than the second.
LEAST_WORK, LEAST_TIME = 30.0, 20.0


def fit(
    source: Any,
    y: Any = None,
    *,
    out: Place | None = None,
    target: str | None = None,
    labels: Place | Iterable[Any] | None = None,
    drop: str | Iterable[Any] | None = None,
    groups: Any = None,
    time: str | None = None,
    weights: str | None = None,
    sample_weight: Any = None,
    fold_column: str | None = None,
    folds: Any = None,
    methods: Any = None,
    like: Place | Model | None = None,
    metric: Any = None,
    costs: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    min_accuracy: float | str | None = None,
    trials: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    budget: str | float | timedelta | None = None,
    address: str | None = None,
    data_dir: Place | None = None,
    trust_code: bool = False,
    quiet: bool = False,
    **reading: Any,
) -> Model:
    """Fit a model on all the rows. Its `expected` has the score to expect on new ones.

    `source` and `y` are as `load_dataset` takes them, or what it returns. The other arguments are
    the flags of `chainforest fit`. `methods` is as in `run`: one gives that method's model, and
    several give their ensemble. `folds` is a count, a scikit-learn splitter or (train, test) pairs.

    Nothing is written without `out`. With it, the model is saved there, and a call that was
    stopped goes on from its finished fits. Doubts about the score are a `VerdictWarning`.
    """
    options = {name: value for name, value in locals().items() if name != "reading"}
    model, lines = fit_and_describe(**options, **reading)
    if not quiet:
        print(*lines, sep="\n", file=sys.stderr)
    warn_of_doubts(model)
    return model


def warn_of_doubts(model: Model) -> None:
    for doubt in model.expected.doubts if model.expected else ():
        warnings.warn(doubt, VerdictWarning, stacklevel=3)


def fit_and_describe(
    source: Any,
    y: Any = None,
    *,
    out: Place | None = None,
    like: Place | Model | None = None,
    address: str | None = None,
    data_dir: Place | None = None,
    trust_code: bool = False,
    quiet: bool = False,
    allows_ray: bool = True,
    **given: Any,
) -> tuple[Model, list[str]]:
    """The model, and the lines that say what it is and what to expect of it."""
    started, say = STARTED.get(monotonic()), partial(_say, quiet)
    path = None if out is None else model_path(out)
    with as_input_errors():
        folder = path and folder_beside(path)
        refuse_unreachable(address)
    for warning in job_warnings(str(out), Location(path)) if path else ():
        say(f"Warning: {warning}")
    if not (like is None or isinstance(like, Model)):
        like = load_model(like, trust_code=trust_code)
    experiment, loaded = read_source(source, y, given, like, data_dir, say)
    has_costs = experiment.costs is not None or loaded.entry.costs is not None
    if experiment.metric is None and not has_costs and (choice := metric_for(loaded.data)):
        experiment = experiment.model_copy(update={"metric": choice[0]})
        say(choice[1])
    experiment, asked = _with_one_model(experiment), experiment.resources
    access = Access(address, asked.workers, asked.gpus_per_trial, WAIT_SECONDS, allows_ray)
    with as_input_errors():
        plan = plan_tasks(experiment, [loaded], for_model=True, has_gpu=access.has_gpu)
    _refuse_undivided(loaded, experiment)
    task = model_task(plan)
    if experiment.threshold is not None and "probabilities" not in task.contender.responses(False):
        raise InputError(f"--threshold needs probabilities, and {task.contender.name} gives none.")
    if task.min_accuracy and not task.cut_folds:
        raise cannot_abstain(task.contender.name)
    for warning in plan_warnings(experiment, [loaded], plan):
        if not warning.endswith(loaded.data.doubts):  # those come with the score
            say(f"Warning: {warning}")
    for contender in (node.task.contender for node in folds_of(task) if path):
        if ":" in contender.method.name:
            check_names(contender.estimator, contender.name)
    deadline = Deadline(asked.budget, started + asked.budget) if asked.budget else None
    if uses_ray := allows_ray and _is_for_ray(task, access, deadline):
        refuse_shadowed_packages(on_workers=True)
    with terminate_as_ctrl_c(), as_input_errors(), store_in(folder) as store:
        if before := len(store.keys("fits")):
            say(f"Found {before} fits in {folder}. Those of these rows and settings are used.")
        say(_announcement(task))
        with access:
            where = (access, quiet, Graph(store), store, uses_ray, deadline)
            fitted = Fitting(experiment, [loaded], *where).fitted(plan)
        model = _with_abstention(_model(fitted, loaded, store.seconds), fitted)
        if path:
            model.save(path)
    return model, _description(model, fitted)


def metric_for(data: Dataset) -> tuple[str, str] | None:
    """One that suits very uneven classes or mostly empty label sets, with the words that say so."""
    if data.kind == "multi-label":
        if (share := 1 - np.average(data.y.any(axis=1), weights=data.weights)) < UNEVEN_SHARE:
            return None
        name, cause = "micro_f1", f"{share:.1%} of the rows have no label"
    else:
        if not metric_advice("accuracy", (counts := data.class_sizes()).tolist()):
            return None
        name = "f1" if len(data.labels) == 2 else "macro_f1"
        cause = f"The classes are very uneven: one has {counts.max() / len(data.y):.1%} of the rows"
    cause += "" if data.weights is None else ", by weight"
    return name, f"{cause}. So the metric is {name}, and not accuracy; --metric sets another."


def _announcement(task: Task) -> str:
    """It names the target, which may have been a guess."""
    data, names = task.rows.data, ", ".join(node.name for node in folds_of(task))
    aim = f", to predict {quoted(data.target)}" if data.target else ""
    rows = f"{len(data.y):,} {'rows' if data.weights is None else 'weighted rows'}"
    origin = f", from {data.folds.origin}" if data.folds else ""
    folds, steps = counted(len(task.folds), "fold"), len(steps_of(task))
    return f"Fitting {names} on {folds} of {rows}{origin}{aim}. That takes {steps} steps."


def _say(quiet: bool, line: str) -> None:
    if not quiet:
        print(line, file=sys.stderr)


def _with_one_model(experiment: Experiment) -> Experiment:
    """Several methods become the members of an ensemble, unless they include one."""
    entries = experiment.methods or []
    ensembles = [entry for entry in entries if entry.method == "ensemble"]
    if len(ensembles) > 1:
        raise InputError("fit makes one model, so name at most one ensemble. run compares several.")
    if len(entries) != 1 and not ensembles:
        members = [entry.title for entry in entries if entry.method != "majority"]
        entries = [*entries, MethodEntry(method="ensemble", members=members or None)]
    return experiment.model_copy(update={"methods": entries})


def _refuse_undivided(source: Source, experiment: Experiment) -> None:
    """A run's inner folds would then ignore the groups, but here they give the score."""
    if (splitter := source.splitter(experiment)).most_parts > 1 or source.data.folds:
        return
    flag = "--groups" if splitter.groups is not None else "--time" if splitter.is_ordered else None
    remedy = f"{flag} allows no split of its rows" if flag else "all its rows are alike"
    raise InputError(f"{source.data.name} has no rows to score a model on: {remedy}.")


def _is_for_ray(task: Task, access: Access, deadline: Deadline | None) -> bool:
    if not access.starts_private_ray or (access.workers or 0) > 1:
        return True
    if deadline and deadline.left < LEAST_TIME:
        return False
    nodes = folds_of(task)
    if any(node.task.estimate is None for node in nodes):
        return True
    fits = (node.estimate + (1 + node.task.trials) * (node.task.estimate or 0) for node in nodes)
    return sum(fits) > LEAST_WORK


def _model(fitted: Fitted, source: Source, fit_seconds: float) -> Model:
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
    return replace(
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


def _description(model: Model, fitted: Fitted) -> list[str]:
    assert model.expected
    lines, task = [], fitted.task
    if task.members:
        lines.append(f"Members: {', '.join(member.name for member in fitted.members)}.")
    if note := left_out_note({n: why for n, why in task.left_out.items() if why != MISSED_BUDGET}):
        lines.append(f"Note: {note}.")
    lines += settings_in_words(task.goal.metric, model.kind == "multi-label")
    lines += raw_notes(model)
    if model.decision:
        lines.append(f"Decision rule: {model.decision.describe(model.labels)}.")
    lines.append(promise(model.expected, task.goal.metric, model.positive))
    if (abstention := abstention_of(model)) and abstention.expected:
        lines.append(str(abstention))
    return list(map(one_line, lines))
