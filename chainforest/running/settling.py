"""Finish a task from the store alone, where all that it needs was fitted before."""

import json
import traceback
from collections.abc import Mapping
from typing import Any

from chainforest.ensemble.combining import combine
from chainforest.running.combining import NO_MEMBER, Panel
from chainforest.running.format_1 import format_1_prediction
from chainforest.running.scoring import scored_record, scoring_key
from chainforest.running.stored_fits import stored_prediction
from chainforest.running.tasks import Skipped, Task
from cluster.attempts import Attempt
from cluster.errors import describe
from reports.store.gathering import scored_task, trial_key
from reports.store.pieces import Store

_FACTS = ["status", "params", "outputs", "scoring", "libraries", "fit"]


def settle(store: Store, task: Task) -> dict[str, Any] | None:
    """The facts of the task's record, once that is up to date. None if something must be fitted."""
    if task.members:  # one that did without a member is unfinished, so the member is tried again
        is_ready = all(settle(store, member) for member in task.members)
        return settle_ensemble(store, task, {}) if is_ready else None
    old = format_1_prediction(store, task)
    facts = _finished(store, task.key)
    chosen = facts or _finished(store, task.decisions_key)  # scored for another positive class
    if task.trials and not (chosen and _search_is_whole(store, task)):
        return None
    is_current = facts.get("scoring") == scoring_key(task)
    if is_current and (facts["outputs"] or not task.needs_ranking) and scored_task(store, task.key):
        return facts
    params = json.loads(chosen["params"]) if task.trials else {}
    fits = task.fits(params)
    if old and not task.needs_ranking and not chosen.get("outputs"):
        scored = scored_record(task, params, task.key_without_rule, [old])
    elif all(fit.key in store.keys("fits") for fit in fits):
        predictions = list(filter(None, (stored_prediction(store, fit) for fit in fits)))
        if len(predictions) < len(fits):
            return None
        scored = scored_record(task, params, fits[0].key, predictions)
    else:
        return None
    store.put("tasks", task.key, scored)
    return {name: scored[name] for name in _FACTS}


def settle_ensemble(store: Store, task: Task, failures: Mapping[str, str]) -> dict[str, Any] | None:
    """As `settle`, without the members among the `failures`."""
    panel, facts = Panel.of(store, task, failures), _finished(store, task.key)
    is_current = facts.get("fit") == panel.key and facts["scoring"] == scoring_key(task)
    if is_current and scored_task(store, task.key):
        return facts
    if not panel.fits:
        record = panel.record(store, NO_MEMBER)
    elif lesson := panel.lesson(store):
        try:
            outcome = Attempt(combine(lesson))
        except Exception as error:  # a failed row, as it would be in a worker
            outcome = Attempt(error=describe(error), traceback=traceback.format_exc())
        record = panel.record(store, outcome)
    else:
        return None
    store.put("tasks", task.key, record)
    return {name: record.get(name) for name in _FACTS}


def with_stored_costly(store: Store, plan: list[Task | Skipped]) -> list[Task | Skipped]:
    """A default that is too costly to run still shows, if all its results are stored."""
    costly = [task.costly for task in plan if isinstance(task, Skipped) and task.costly]
    unfinished = {task.group for task in costly if not settle(store, task)}
    return [
        task.costly
        if isinstance(task, Skipped) and task.costly and task.costly.group not in unfinished
        else task
        for task in plan
    ]


def _finished(store: Store, key: str) -> dict[str, Any]:
    record = store.get("tasks", key)
    facts = record.select(_FACTS).to_pylist()[0] if record else {}
    return facts if facts.get("status") == "ok" else {}


def _search_is_whole(store: Store, task: Task) -> bool:
    """A search with a failed trial might have chosen otherwise, so it is taken up again."""
    trials = (store.get("trials", trial_key(str(task.search_key), n)) for n in range(task.trials))
    return all(trial and trial["status"][0].as_py() != "failed" for trial in trials)
