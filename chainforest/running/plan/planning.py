"""From an experiment and its data to a list of tasks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from chainforest.core.outputs import Outputs
from chainforest.data import Split, make_splits
from chainforest.data.splitter import Splitter
from chainforest.errors import InputError
from chainforest.experiment import Experiment, Tuning
from chainforest.running.estimators.contenders import make_contender
from chainforest.running.estimators.identity import content_key
from chainforest.running.estimators.named_columns import require_columns
from chainforest.running.plan.estimates import REMEDY, CostEstimator, Workload
from chainforest.running.plan.fits import Partition
from chainforest.running.plan.goals import Goal, goal_for, refuse_unused_positive
from chainforest.running.plan.members import asked_entries, entries_of, memberships
from chainforest.running.plan.probes import costly_members, with_probe
from chainforest.running.plan.tasks import Plan, Skipped, Task
from chainforest.sources import Source

# Fewer inner folds on large data, where each has rows enough and costs the most.
INNER_FOLDS, FEWER_INNER_FOLDS, MANY_ROWS = 5, 3, 10_000
ENOUGH_ROWS = 20_000  # out of fold, for an ensemble to learn from


class _Parts(NamedTuple):
    """What all the methods share on a split."""

    seed: int
    rows: Partition
    validation: Partition | None
    folds: tuple[Partition, ...]

    def workload(self, has_rule: bool, is_member: bool, trials: int) -> Workload:
        folds = self.folds if has_rule else _enough(self.folds) if is_member else ()
        searched = [len(self.validation.train)] * trials if self.validation else []
        return Workload([len(fold.train) for fold in folds], searched)


def plan_tasks(
    experiment: Experiment,
    sources: list[Source],
    for_model: bool = False,
    has_gpu: Callable[[], bool] = lambda: False,
) -> Plan:
    """Ordered by data set, then split, so that tasks which share work are neighbours.

    The plan `for_model` has one split, without test rows, and every task has inner folds.
    `has_gpu` is asked only where a method's size depends on it.
    """
    refuse_unused_positive(experiment, sources)
    plan = [
        task for source in sources for task in _tasks_of(experiment, source, for_model, has_gpu)
    ]
    runnable = {task.contender.name for task in plan if isinstance(task, Task)}
    for task in plan:
        if isinstance(task, Skipped) and task.is_unsuited and task.method not in runnable:
            raise InputError(
                f"'{task.method}' does not suit {task.goal.data.name}: {task.reason}. "
                "'chainforest methods' lists the methods of each kind."
            )
    if not plan:
        raise InputError("The experiment leaves no method to run on any data set.")
    return plan


def _tasks_of(
    experiment: Experiment, source: Source, for_model: bool, has_gpu: Callable[[], bool]
) -> Iterator[Task | Skipped]:
    data, tuning = source.data, experiment.tuning
    if for_model:
        splits = [Split("all rows", 0, np.arange(len(data.y)), np.arange(0))]
    else:
        asked_splits = source.splitting(experiment).model_dump()
        splits = make_splits(data, seed=experiment.seed, **asked_splits)
    goal = goal_for(experiment, source, splits[0].train)
    entries = entries_of(experiment, source)
    made = {e.title: make_contender(e, data.kind, data.labels, data.has_text) for e in entries}
    contenders = {name: contender and contender.sized(has_gpu) for name, contender in made.items()}
    ensembles, asked = memberships(entries, experiment, source), asked_entries(experiment, source)
    named = {name for entry in asked or () for name in (entry.title, *(entry.members or ()))}
    able = [contender for contender in contenders.values() if contender]
    for taker in (contender for contender in able if contender.takes_raw):
        require_columns(taker, data)
    identities = {contender: contender.identity() for contender in able}
    responses = {contender: contender.responses(tuning.trials > 1) for contender in able}
    scorable = {c for c in able if any(map(goal.metric.can_score, responses[c]))}
    searched = {c for c in scorable if tuning.trials > 1 and c.space.entries}
    requests = {c: tuple(c.dag_requests(c in searched)) for c in able}
    rules = {c: None if responses[c] == {"decisions"} else goal.rule for c in able}
    if goal.metric.costs is not None:  # even without rules, the bar is the cheapest constant answer
        rules |= {
            c: goal.metric.decision_rule for c in able if c.name == "majority" and not rules[c]
        }
    folded = {c for c, r in rules.items() if r and r.needs_folds("scores" not in responses[c])}
    cut = {c for c in able if experiment.min_accuracy and responses[c] != {"decisions"}}
    has_folds = bool(folded or ensembles or for_model or cut)
    parts = {s: _parts(experiment, goal, s, bool(searched), has_folds) for s in splits}

    # One split of the first repeat stands for all, so that more repeats compare the same methods.
    largest = parts[max((s for s in splits if s.repeat == 0), key=lambda split: len(split.train))]
    costs, joined = CostEstimator(data, largest.rows.train), {*chain(*ensembles.values())}
    # A budget ends the trials by itself.
    trials = 0 if experiment.resources.budget else tuning.trials
    work = {
        c: largest.workload(c in folded, c.name in joined, trials * (c in searched)) for c in able
    }
    excess = {contender: costs.excess(contender, work[contender]) for contender in able}
    estimates = {c: costs.cost(c).seconds for c in able if c.method.cost}
    running = (c for c in estimates if c.name in named or not excess[c])
    untuned = {c: costs.seconds(c, Workload(work[c].folds)) for c in running}
    excess |= costs.crowded_out({c: s for c, s in untuned.items() if c.name not in joined | named})
    costly = {
        name: costly_members({c: s for c, s in untuned.items() if c.name in members}, named, costs)
        for name, members in ensembles.items()
    }
    for split, (seed, rows, validation, folds) in parts.items():
        found: dict[str, Task | Skipped] = {}
        for name, contender in contenders.items():
            if contender is None:
                reason = f"it is not for {data.kind_name} data"
                found[name] = Skipped(goal, name, split, reason, is_unsuited=True)
                continue
            found[name] = task = Task(
                contender,
                identities[contender],
                goal,
                split,
                rows,
                seed,
                tuning,
                validation if contender in searched else None,
                rules[contender] if folds or contender not in folded else None,
                folds if contender in folded else _enough(folds) if for_model else (),
                requests[contender],
                excess[contender],
                contender in scorable,
                estimates.get(contender),
                min_accuracy=experiment.min_accuracy or None,
                cut_folds=_enough(folds) if contender in cut else (),
            )
            if excess[contender] and name not in named:
                reason = f"{excess[contender]}; {REMEDY}"
                found[name] = Skipped(goal, name, split, reason, task)
        for name, members in ensembles.items():
            rows_of_members = [found[member] for member in members]
            row = _with_members(found.pop(name), rows_of_members, folds)
            found[name] = with_probe(row, costly[name], costs) if isinstance(row, Task) else row
        yield from found.values()


def _with_members(
    row: Task | Skipped, members: list[Task | Skipped], folds: tuple[Partition, ...]
) -> Task | Skipped:
    assert isinstance(row, Task)
    able = tuple(member for member in members if isinstance(member, Task))
    costly = (row.costly for row in members if isinstance(row, Skipped) and row.costly)
    left_out = {task.contender.name: str(task.excess) for task in costly}
    if not (able and folds):
        lack = "every member is skipped" if folds else "there are too few rows for inner folds"
        return Skipped(row.goal, row.contender.name, row.split, lack)
    return replace(row, members=able, left_out=left_out, folds=_enough(folds))


def _enough(folds: tuple[Partition, ...]) -> tuple[Partition, ...]:
    """For an ensemble: the last folds, since in time order they learn from the most rows."""
    if folds and folds[0].data.folds:  # each of the user's may be a site unlike the others
        return folds
    counts = np.cumsum([len(fold.held) for fold in folds[::-1]])
    return folds[-1 - int(counts.searchsorted(ENOUGH_ROWS)) :]


def _parts(experiment: Experiment, goal: Goal, split: Split, searches: bool, folds: bool) -> _Parts:
    # Every method gets the same seed on a split, so that equal first forests can be shared.
    seed = int(content_key(experiment.seed, split.name, split.repeat)[:7], 16)
    rows = Partition(goal.data, split.train, split.test, goal.splitter)
    inner = goal.splitter.within(split.train)
    return _Parts(
        seed,
        rows,
        _validation(rows, goal, experiment.tuning, inner, seed) if searches else None,
        _folds(rows, experiment.inner_folds, inner, seed) if folds else (),
    )


def _validation(
    rows: Partition, goal: Goal, tuning: Tuning, inner: Splitter, seed: int
) -> Partition | None:
    """None if no prediction of those rows would have a score, as ROC AUC with one class."""
    train = rows.train
    fit, held = inner.validation(tuning.validation, seed)
    truth = goal.truth(train[held])
    even = np.full((len(held), truth.n_labels), 1 / truth.n_labels, np.float32)
    if goal.metric.score_if_any(truth, Outputs(truth.y, even)) is None:
        return None
    return replace(rows, train=train[fit], held=train[held])


def _folds(rows: Partition, count: int | None, inner: Splitter, seed: int) -> tuple[Partition, ...]:
    train = rows.train
    count = count or (FEWER_INNER_FOLDS if len(train) > MANY_ROWS else INNER_FOLDS)
    given = None if len(rows.held) else rows.data.folds  # a model is scored on the user's own
    found = given.pairs() if given else inner.inner_folds(count, seed)
    return tuple(replace(rows, train=train[fit], held=train[held]) for fit, held in found)
