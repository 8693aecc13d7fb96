"""`fit`: the command and the function."""

import sys
import warnings
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from chainforest.api import Place, as_input_errors
from chainforest.budget import STARTED, Deadline
from chainforest.core.metrics import UNEVEN_SHARE, metric_advice
from chainforest.data import Dataset
from chainforest.errors import InputError
from chainforest.experiment import Experiment, MethodEntry
from chainforest.fitting.execution import Fitting, folds_of, model_task
from chainforest.fitting.like import read_like
from chainforest.fitting.model import fitted_model
from chainforest.fitting.reading import fit_options, read_source, with_user_folds
from chainforest.fitting.storage import folder_beside, store_in
from chainforest.fitting.wording import announcement, description
from chainforest.models.abstaining import cannot_abstain
from chainforest.models.archive import load_model
from chainforest.models.assembling import VerdictWarning, check_names
from chainforest.models.model import Model
from chainforest.models.saving import model_path
from chainforest.running.execute.graph import Graph
from chainforest.running.messages import plan_warnings
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Task
from chainforest.running.storage.folders import job_warnings
from chainforest.shadowing import refuse_shadowed_packages
from chainforest.sources import Source
from cluster.access import Access
from cluster.session import WAIT_SECONDS, refuse_unreachable, terminate_as_ctrl_c
from reports.store.location import Location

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
    model, lines = fit_and_describe(**locals())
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
    folds: Any = None,
    address: str | None = None,
    data_dir: Place | None = None,
    trust_code: bool = False,
    quiet: bool = False,
    allows_ray: bool = True,
    reading: dict[str, Any] | None = None,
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
    options = fit_options(given, folds, reading or {})
    if like is None:
        experiment, loaded = read_source(source, y, options, data_dir)
    else:
        like = like if isinstance(like, Model) else load_model(like, trust_code=trust_code)
        experiment, loaded = read_like(like, source, y, options, folds, data_dir, say)
    loaded = with_user_folds(loaded, folds, experiment.seed)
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
    _refuse_lacking_outputs(task, experiment)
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
        say(announcement(task))
        with access:
            where = (access, quiet, Graph(store), store, uses_ray, deadline)
            fitted = Fitting(experiment, [loaded], *where).fitted(plan)
        model = fitted_model(fitted, loaded, store.seconds)
        if path:
            model.save(path)
    return model, description(model, fitted)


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


def _refuse_lacking_outputs(task: Task, experiment: Experiment) -> None:
    if experiment.threshold is not None and "probabilities" not in task.contender.responses(False):
        raise InputError(f"--threshold needs probabilities, and {task.contender.name} gives none.")
    if task.min_accuracy and not task.cut_folds:
        raise cannot_abstain(task.contender.name)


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
