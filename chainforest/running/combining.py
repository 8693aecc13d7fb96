"""An ensemble's task: from its members' stored fits to a stored prediction and its record."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from chainforest.ensemble.combining import Combined, Lesson
from chainforest.running.fits import Fit
from chainforest.running.identity import content_key, to_json
from chainforest.running.scoring import failed_record, scored_record
from chainforest.running.stored_fits import origin_of, put_prediction, stored_prediction
from chainforest.running.tasks import Folding, Task, foldings
from cluster.attempts import Attempt
from cluster.prediction import Prediction
from reports.store.pieces import Store

MOST_CELLS, FEWEST_ROWS = 100_000, 2000
PARTS = 3  # on which combiners are judged, where there are fewer folds
NO_MEMBER = Attempt(error="every member failed")


def member_fits(store: Store, folding: Folding) -> list[Fit]:
    """The member's final fit, then its inner folds. There are none until its search has chosen."""
    member, params = folding.member, {}
    if member.trials:
        record = store.get("tasks", member.key)
        if not record or record["status"][0].as_py() != "ok":
            return []
        params = json.loads(record["params"][0].as_py())
    return member.fits(params, folding.ensemble.folds)


def is_stored(store: Store, folding: Folding) -> bool:
    fits = member_fits(store, folding)
    return bool(fits) and all(store.get_fit(fit.key) for fit in fits)


@dataclass(frozen=True, eq=False)
class Panel:
    """The fits of the members that take part, and why each other one does not."""

    task: Task
    fits: Mapping[str, list[Fit]]
    failures: Mapping[str, str]

    @classmethod
    def of(cls, store: Store, task: Task, failures: Mapping[str, str]) -> Self:
        """`failures` are errors by the keys of tasks and foldings."""
        fits, failed = {}, {}
        for own in foldings(task):
            if error := own.error_in(failures):
                failed[own.contender.name] = f"it failed: {error}"
            else:
                fits[own.contender.name] = member_fits(store, own)
        return cls(task, fits, failed)

    @cached_property
    def key(self) -> str:
        keys = {name: [fit.key for fit in own] for name, own in self.fits.items()}
        return content_key(self.task.decisions_key, keys)

    def lesson(self, store: Store) -> Lesson | None:
        """None if a fit is not in the store. It holds no label of a test row."""
        task, found = self.task, {}
        for name, fits in self.fits.items():
            found[name] = list(filter(None, (stored_prediction(store, fit) for fit in fits)))
            if len(found[name]) <= len(task.folds):
                return None
        taken, goal = self._taken, task.goal
        truth, estimator = goal.truth(self._held[taken]), task.contender.build(task.seed, {})
        return Lesson(estimator, found, taken, truth, self._parts()[taken], goal.metric, task.rule)

    def record(self, store: Store, outcome: Attempt) -> dict[str, Any]:
        """Store the prediction, and with it the combination that `export` needs."""
        if outcome.error:
            return failed_record({}, outcome)
        combined: Combined = outcome.value
        origin = {**origin_of(outcome), "combination": base64.b64encode(combined.packed).decode()}
        left_out = {**self.task.left_out, **self.failures}
        final: Prediction = replace(combined.final, note=_note(left_out), origin=origin)
        put_prediction(store, self.key, final)
        predictions, covered = [final, combined.out_of_fold], self._held[self._taken]
        members = [
            {**own, "params": self.fits[own["method"]][0].params}
            for own in combined.summary["members"]
        ]
        summary = {**combined.summary, "members": members, "left_out": left_out, "fit": self.key}
        record = scored_record(self.task, {}, self.key, predictions, covered)
        return {**record, "ensemble": to_json(summary)}

    @cached_property
    def _held(self) -> np.ndarray:
        return np.concatenate([fold.held for fold in self.task.folds])

    @cached_property
    def _taken(self) -> np.ndarray:
        """The out-of-fold rows to learn from. A few dozen weights need no more."""
        most = max(MOST_CELLS // self.task.rows.target.size, FEWEST_ROWS)
        return np.sort(np.random.default_rng(self.task.seed).permutation(len(self._held))[:most])

    def _parts(self) -> np.ndarray:
        folds, groups = self.task.folds, self.task.goal.splitter.units
        if len(folds) >= PARTS:
            return np.repeat(np.arange(len(folds)), [len(fold.held) for fold in folds])
        units = self._held if groups is None else groups[self._held]
        return np.unique(units, return_inverse=True)[1] % PARTS


def _note(left_out: Mapping[str, str]) -> str | None:
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, own in left_out.items() if own == reason]
        notes.append(f"{', '.join(names)} {'are' if names[1:] else 'is'} left out: {reason}")
    return "; ".join(notes) or None


def stored_combination(store: Store, summary: Mapping[str, Any]) -> bytes | None:
    found = store.get_fit(summary["fit"])
    return base64.b64decode(found[1]["origin"]["combination"]) if found else None
