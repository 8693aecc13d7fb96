"""From an experiment and its data to a list of tasks, each with a key made from its content."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainforest.data import Dataset, Split, make_splits, validation_split
from chainforest.errors import InputError, suggestion
from chainforest.experiment import Experiment, MethodEntry, Tuning
from chainforest.methods import METHODS
from chainforest.metrics import METRICS_BY_KIND
from chainforest.running.contenders import Contender, make_contender
from chainforest.running.identity import content_key
from chainforest.sources import Source
from rbcc.structure import DagRequest

DAG_REVISION = 1


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows of a data set to learn from, and rows to predict."""

    data: Dataset
    train: np.ndarray
    held: np.ndarray

    @cached_property
    def training_key(self) -> str:
        return content_key(self.data.fingerprint, _digest(self.train))

    @cached_property
    def key(self) -> str:
        return content_key(self.training_key, _digest(self.held))

    def dag_key(self, request: DagRequest) -> str:
        return content_key(self.training_key, vars(request), DAG_REVISION)


@dataclass(frozen=True, eq=False)
class Task:
    """One method on one split. A search, if there is one, sees only the rows of `validation`."""

    contender: Contender
    split: Split
    rows: Partition
    validation: Partition | None
    metric: str
    seed: int
    tuning: Tuning
    key: str
    search_key: str | None
    dag_requests: tuple[DagRequest, ...]

    @property
    def trials(self) -> int:
        return self.tuning.trials if self.validation else 0

    @property
    def title(self) -> str:
        repeat = f", repeat {self.split.repeat}" if self.split.repeat else ""
        return f"{self.rows.data.name}, {self.contender.name}, {self.split.name}{repeat}"


@dataclass(frozen=True)
class Skipped:
    dataset: str
    method: str
    split: Split
    reason: str


def plan_tasks(experiment: Experiment, sources: list[Source]) -> list[Task | Skipped]:
    """Ordered by data set, then split, so that tasks which share work are neighbours."""
    plan = [task for source in sources for task in _tasks_of(experiment, source)]
    runnable = {task.contender.name for task in plan if isinstance(task, Task)}
    for task in plan:
        if isinstance(task, Skipped) and task.method not in runnable:
            raise InputError(
                f"'{task.method}' does not suit {task.dataset}: {task.reason}. "
                "'chainforest methods' lists the methods of each kind."
            )
    if not plan:
        raise InputError("The experiment leaves no method to run on any data set.")
    return plan


def plan_warnings(
    experiment: Experiment, sources: list[Source], plan: list[Task | Skipped]
) -> Iterator[str]:
    for source in sources:
        data, splitting = source.data, source.entry.splits or experiment.splits
        yield from (f"{data.name}: {warning}" for warning in data.warnings)
        if data.train_rows and (splitting.folds or splitting.holdout):
            yield f"{data.name}: its training and test rows are pooled and split anew, as asked."
    tasks = [task for task in plan if isinstance(task, Task)]
    if experiment.tuning.trials == 1:
        yield "the first trial is each method's defaults, so one trial tunes nothing."
    elif experiment.tuning.trials:
        untuned = {
            t.contender.name for t in tasks if not t.trials and ":" in t.contender.method.name
        }
        yield from (f"{name} has no search space, so it is not tuned." for name in sorted(untuned))


def metric_for(experiment: Experiment, data: Dataset) -> str:
    known = METRICS_BY_KIND[data.kind]
    # Both mean the share of rows that are wholly right, so either may rank a mixed experiment.
    if experiment.metric in (None, "accuracy", "subset_accuracy"):
        return known[0]
    if experiment.metric not in known:
        raise InputError(
            f"'{experiment.metric}' is no metric for {data.name}, which is {data.kind}. "
            f"{suggestion(experiment.metric, known)}"
        )
    return experiment.metric


def _tasks_of(experiment: Experiment, source: Source) -> Iterator[Task | Skipped]:
    data, tuning = source.data, experiment.tuning
    splitting, metric = source.entry.splits or experiment.splits, metric_for(experiment, data)
    contenders = {
        e.title: make_contender(e, data.kind, data.labels) for e in _entries(experiment, source)
    }
    able = [contender for contender in contenders.values() if contender]
    identities = {contender: contender.identity() for contender in able}
    searched = {contender for contender in able if tuning.trials > 1 and contender.space.entries}
    requests = {c: tuple(c.dag_requests(c in searched)) for c in able}
    for split in make_splits(data, seed=experiment.seed, **splitting.model_dump()):
        # Every method gets the same seed on a split, so that equal first forests can be shared.
        seed = int(content_key(experiment.seed, split.name, split.repeat)[:7], 16)
        rows = Partition(data, split.train, split.test)
        validation = _validation(rows, tuning, splitting.ordered, seed) if searched else None
        for name, contender in contenders.items():
            if contender is None:
                yield Skipped(data.name, name, split, f"it is not for {data.kind} data")
                continue
            own = validation if contender in searched else None
            # The budget is no part of a search's key, so a larger one continues a smaller.
            search = [
                contender.space.entries,
                metric,
                tuning.early_stopping,
                tuning.parallel_trials,
            ]
            search_key = content_key(own.key, identities[contender], seed, search) if own else None
            key = content_key(
                rows.key, identities[contender], seed, search_key, own and tuning.trials
            )
            yield Task(
                contender,
                split,
                rows,
                own,
                metric,
                seed,
                tuning,
                key,
                search_key,
                requests[contender],
            )


def _entries(experiment: Experiment, source: Source) -> list[MethodEntry]:
    suited = [method for method in METHODS if method.kind == source.data.kind]
    if source.entry.methods is None:
        return experiment.methods or [MethodEntry(method=m.name) for m in suited if m.default]
    known = {method.name: MethodEntry(method=method.name) for method in METHODS}
    known |= {entry.title: entry for entry in experiment.methods or ()}
    for name in source.entry.methods:
        if name not in known and ":" not in name:
            raise InputError(
                f"{source.data.name}: unknown method '{name}'. {suggestion(name, known)}"
            )
    return [known.get(name) or MethodEntry(method=name) for name in source.entry.methods]


def _validation(rows: Partition, tuning: Tuning, ordered: bool, seed: int) -> Partition:
    data, train = rows.data, rows.train
    groups = None if data.groups is None else data.groups[train]
    fit, held = validation_split(
        data.y[train], groups, fraction=tuning.validation, ordered=ordered, seed=seed
    )
    return Partition(data, train[fit], train[held])


def _digest(rows: np.ndarray) -> str:
    return hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest()
