"""From an experiment and its data to a list of tasks."""

from collections.abc import Iterator

import numpy as np

from chainforest.data import make_splits, validation_split
from chainforest.data.splits import inner_splits
from chainforest.errors import InputError, suggestion
from chainforest.experiment import Experiment, MethodEntry, Tuning
from chainforest.methods import METHODS
from chainforest.running.affording import Means
from chainforest.running.contenders import make_contender
from chainforest.running.fits import Partition
from chainforest.running.goals import Goal, goal_for, refuse_unused_positive
from chainforest.running.identity import content_key
from chainforest.running.tasks import Skipped, Task
from chainforest.sources import Source
from reports.analysis.outputs import Outputs

# Fewer inner folds on large data, where each has rows enough and costs the most.
INNER_FOLDS, FEWER_INNER_FOLDS, MANY_ROWS = 5, 3, 10_000


def plan_tasks(experiment: Experiment, sources: list[Source]) -> list[Task | Skipped]:
    """Ordered by data set, then split, so that tasks which share work are neighbours."""
    refuse_unused_positive(experiment, sources)
    plan = [task for source in sources for task in _tasks_of(experiment, source)]
    runnable = {task.contender.name for task in plan if isinstance(task, Task)}
    for task in plan:
        if isinstance(task, Skipped) and not task.costly and task.method not in runnable:
            raise InputError(
                f"'{task.method}' does not suit {task.goal.data.name}: {task.reason}. "
                "'chainforest methods' lists the methods of each kind."
            )
    if not plan:
        raise InputError("The experiment leaves no method to run on any data set.")
    return plan


def _tasks_of(experiment: Experiment, source: Source) -> Iterator[Task | Skipped]:
    data, tuning = source.data, experiment.tuning
    splitting = source.entry.splits or experiment.splits
    splits = make_splits(data, seed=experiment.seed, **splitting.model_dump())
    goal = goal_for(experiment, source, splits[0].train)
    contenders = {
        entry.title: make_contender(entry, data.kind, data.labels, data.has_text)
        for entry in _entries(experiment, source)
    }
    are_named = source.entry.methods is not None or experiment.methods is not None
    means = Means(data, max((split.train for split in splits), key=len))
    able = [contender for contender in contenders.values() if contender]
    identities = {contender: contender.identity() for contender in able}
    responses = {contender: contender.responses(tuning.trials > 1) for contender in able}
    scorable = {c for c in able if any(map(goal.metric.can_score, responses[c]))}
    searched = {c for c in scorable if tuning.trials > 1 and c.space.entries}
    requests = {c: tuple(c.dag_requests(c in searched)) for c in able}
    rules = {c: None if responses[c] == {"decisions"} else goal.rule for c in able}
    folded = {c for c, r in rules.items() if r and r.needs_folds("scores" not in responses[c])}
    excess = {contender: means.excess(contender) for contender in able}
    for split in splits:
        # Every method gets the same seed on a split, so that equal first forests can be shared.
        seed = int(content_key(experiment.seed, split.name, split.repeat)[:7], 16)
        rows = Partition(data, split.train, split.test)
        validation = _validation(rows, goal, tuning, splitting.ordered, seed) if searched else None
        folds = _folds(rows, experiment.inner_folds, splitting.ordered, seed) if folded else ()
        for name, contender in contenders.items():
            if contender is None:
                yield Skipped(goal, name, split, f"it is not for {data.kind} data")
                continue
            task = Task(
                contender,
                identities[contender],
                goal,
                split,
                rows,
                seed,
                tuning,
                validation if contender in searched else None,
                rules[contender] if folds or contender not in folded else None,
                folds if contender in folded else (),
                requests[contender],
                excess[contender],
                contender in scorable,
            )
            if excess[contender] and not are_named:
                reason = f"{excess[contender]}; name it in --methods to run it"
                yield Skipped(goal, name, split, reason, task)
            else:
                yield task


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


def _validation(
    rows: Partition, goal: Goal, tuning: Tuning, ordered: bool, seed: int
) -> Partition | None:
    """None if no prediction of those rows would have a score, as ROC AUC with one class."""
    data, train = rows.data, rows.train
    groups = None if data.groups is None else data.groups[train]
    fit, held = validation_split(
        data.y[train], groups, fraction=tuning.validation, ordered=ordered, seed=seed
    )
    truth = goal.truth(train[held])
    even = np.full((len(held), truth.n_labels), 1 / truth.n_labels, np.float32)
    if goal.metric.score(truth, Outputs(truth.y, even)) is None:
        return None
    return Partition(data, train[fit], train[held])


def _folds(rows: Partition, count: int | None, ordered: bool, seed: int) -> tuple[Partition, ...]:
    data, train = rows.data, rows.train
    count = count or (FEWER_INNER_FOLDS if len(train) > MANY_ROWS else INNER_FOLDS)
    groups = None if data.groups is None else data.groups[train]
    found = inner_splits(data.y[train], groups, folds=count, ordered=ordered, seed=seed)
    return tuple(Partition(data, train[fit], train[held]) for fit, held in found)
