"""The nodes that end in a row of the results, or in an ensemble member's inner folds."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chainforest.ensemble.combining import Combined, CombinerInput, combine
from chainforest.running.estimators.identity import content_key, to_json
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.execute.nodes import FitNode
from chainforest.running.execute.records import (
    FACTS,
    failed_record,
    finished_facts,
    scored_record,
    scoring_key,
)
from chainforest.running.execute.searching import SearchNode
from chainforest.running.plan.fits import Fit, Partition
from chainforest.running.plan.tasks import Task
from chainforest.running.storage.fits import origin_of, put_prediction, stored_prediction
from chainforest.running.storage.format_1 import format_1_prediction
from cluster.attempts import Attempt
from reports.store.gathering import scored_task
from reports.store.pieces import Store

MOST_CELLS, FEWEST_ROWS = 100_000, 2000  # out of fold, for a combiner's few dozen weights
PARTS = 3  # on which combiners are judged, where there are fewer folds


@dataclass(frozen=True, eq=False)
class TaskNode(Node):
    """One method on one split, scored. Its value is the `FACTS` of its record."""

    task: Task

    @property
    def key(self) -> str:
        return self.task.key

    @property
    def title(self) -> str:
        return self.task.title

    @property
    def group(self) -> tuple[str, str]:
        """Nodes of one group take about equally long."""
        return self.task.group

    @property
    def folds(self) -> Sequence[Partition]:
        return self.task.fitted_folds

    @property
    def estimates(self) -> list[float]:
        """The seconds of each fit that it adds, or 0 where they are unknown."""
        return [self.task.estimate_on(rows) for rows in (self.task.rows, *self.folds)]

    @property
    def estimate(self) -> float:
        return sum(self.estimates)

    @cached_property
    def search(self) -> SearchNode:
        return SearchNode(self.task)

    def fits(self, params: Mapping[str, Any]) -> list[Fit]:
        return self.task.fits(params, self.folds)

    def stored(self, store: Store) -> Any:
        task = self.task
        old, facts = format_1_prediction(store, task), finished_facts(store, task.key)
        if (params := self.search.stored(store)) is None:
            return None
        has_enough = facts and (facts["outputs"] or not task.needs_ranking)
        if has_enough and self._is_current(store, facts):
            return facts
        has_outputs = old and (facts or finished_facts(store, task.decisions_key)).get("outputs")
        if old and not task.needs_ranking and not has_outputs:
            record = scored_record(task, params, task.key_without_rule, [old])
            return self._kept(store, record).value
        return None

    async def needs(self, graph: Graph) -> Sequence[Node]:
        if (chosen := await graph.outcome(self.search)).error:
            return [self.search]
        fits = self.fits(chosen.value)
        return [self.search, *(FitNode(fit, self.task.estimate_on(fit.rows)) for fit in fits)]

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        chosen, *fitted = needed
        where = "in inner fold {} of its decision rule, which --no-decision-rules leaves out"
        where = where if self.task.folds else "in inner fold {}, which only --min-accuracy needs"
        if failure := _first_failure(needed, where):
            record = failed_record(chosen.value or {}, failure)
        else:
            key, predictions = self.fits(chosen.value)[0].key, [fit.value for fit in fitted]
            record = scored_record(self.task, chosen.value, key, predictions)
        return self._kept(graph.store, record, sum(fit.seconds for fit in fitted))

    def summary(self, outcome: Attempt) -> str:
        if outcome.error:
            return f"{self.title}: failed: {outcome.error}"
        metric = self.task.goal.metric.name
        score = outcome.value["scores"][metric]
        return f"{self.title}: " + (f"no {metric}" if score is None else f"{metric} {score:.3f}")

    def _is_current(self, store: Store, facts: dict[str, Any]) -> bool:
        return facts["scoring"] == scoring_key(self.task) and bool(scored_task(store, self.key))

    def _kept(self, store: Store, record: dict[str, Any], seconds: float = 0.0) -> Attempt:
        if record["status"] == "ok":
            searches = map(SearchNode, self.task.members or [self.task])
            record["total_seconds"] += sum(search.seconds(store) for search in searches)
        store.put("tasks", self.key, record)
        facts = {name: record.get(name) for name in (*FACTS, "scores")}
        return Attempt(facts, record.get("error"), seconds)


@dataclass(frozen=True, eq=False)
class MemberNode(TaskNode):
    """The task's fits on an ensemble's inner folds. Its value is those, after its final fit."""

    ensemble: Task

    @cached_property
    def key(self) -> str:
        return content_key(self.task.key, [fold.key for fold in self.folds])

    @property
    def title(self) -> str:
        return f"{self.task.title}, inner folds for {self.ensemble.contender.name}"

    @property
    def group(self) -> tuple[str, str]:
        return self.task.rows.data.name, f"{self.task.contender.name}, inner folds"

    @property
    def folds(self) -> Sequence[Partition]:
        return self.ensemble.folds

    @property
    def estimates(self) -> list[float]:
        known = self.task.fitted_folds
        return [self.task.estimate_on(fold) for fold in self.folds if fold not in known]

    def stored(self, store: Store) -> list[Fit] | None:
        if (params := self.search.stored(store)) is None:
            return None
        fits = self.fits(params)
        return fits if all(store.get_fit(fit.key) for fit in fits) else None

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        seconds = sum(fold.seconds for fold in needed[2:])
        if failure := _first_failure(needed, "in an inner fold"):
            return Attempt(error=failure.error, seconds=seconds)
        return Attempt(self.fits(needed[0].value), seconds=seconds)

    def summary(self, outcome: Attempt) -> str:
        result = f"left out, as it failed: {outcome.error}" if outcome.error else "done"
        return f"{self.title}: {result}"


@dataclass(frozen=True, eq=False)
class EnsembleNode(TaskNode):
    """Combines the members that have not failed. Without one, it is made again in the next run."""

    @cached_property
    def members(self) -> list[MemberNode]:
        return [MemberNode(member, self.task) for member in self.task.members]

    @property
    def estimates(self) -> list[float]:
        return [0.0]

    def stored(self, store: Store) -> Any:
        if not (facts := finished_facts(store, self.key)):
            return None
        fits = {}
        for member in self.members:
            if (params := member.search.stored(store)) is None:
                return None
            fits[member.task.contender.name] = member.fits(params)
        has_every_member = facts["fit"] == self._key_of(fits)
        return facts if has_every_member and self._is_current(store, facts) else None

    async def needs(self, graph: Graph) -> Sequence[Node]:
        return self.members

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        fits, left_out = {}, dict(self.task.left_out)
        for member, outcome in zip(self.task.members, needed, strict=True):
            if outcome.error:
                left_out[member.contender.name] = f"it failed: {outcome.error}"
            else:
                fits[member.contender.name] = outcome.value
        outcome = Attempt(error="every member failed")
        if fits:
            outcome = await graph.executor.call(combine, self._input(graph.store, fits))
        if outcome.error:
            return self._kept(graph.store, failed_record({}, outcome), outcome.seconds)
        record = self._stored_record(graph.store, outcome, fits, left_out)
        return self._kept(graph.store, record, outcome.seconds)

    def _key_of(self, fits: Mapping[str, list[Fit]]) -> str:
        keys = {name: [fit.key for fit in member] for name, member in fits.items()}
        return content_key(self.task.decisions_key, keys)

    def _input(self, store: Store, fits: Mapping[str, list[Fit]]) -> CombinerInput:
        """It holds no label of a test row."""
        task, (held, taken, parts) = self.task, out_of_fold_rows(self.task)
        predictions: dict[str, Any] = {
            name: [stored_prediction(store, fit) for fit in member] for name, member in fits.items()
        }
        combiner, truth = task.contender.build(task.seed, {}), task.goal.truth(held[taken])
        return CombinerInput(
            combiner, predictions, taken, truth, parts[taken], task.goal.metric, task.rule
        )

    def _stored_record(
        self,
        store: Store,
        outcome: Attempt,
        fits: Mapping[str, list[Fit]],
        left_out: dict[str, str],
    ) -> dict[str, Any]:
        """Store the prediction, and with it the combination that `export` needs."""
        combined: Combined = outcome.value
        origin = {**origin_of(outcome), "combination": base64.b64encode(combined.packed).decode()}
        seconds = combined.final.fit_seconds + (self.task.probe.seconds if self.task.probe else 0)
        final = replace(
            combined.final, fit_seconds=seconds, note=left_out_note(left_out), origin=origin
        )
        put_prediction(store, key := self._key_of(fits), final)
        members = [
            {**member, "params": fits[member["method"]][0].params}
            for member in combined.summary["members"]
        ]
        summary = {**combined.summary, "members": members, "left_out": left_out, "fit": key}
        held, taken, _ = out_of_fold_rows(self.task)
        record = scored_record(self.task, {}, key, [final, combined.out_of_fold], held[taken])
        return {**record, "ensemble": to_json(summary)}


def out_of_fold_rows(task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that the folds hold out, the places among them to learn from, and each row's part.

    What is learned from some parts may be judged on another.
    """
    held = np.concatenate([fold.held for fold in task.folds])
    if len(task.folds) >= PARTS:
        parts = np.repeat(np.arange(len(task.folds)), [len(fold.held) for fold in task.folds])
    else:
        units = task.goal.splitter.units
        parts = np.unique(held if units is None else units[held], return_inverse=True)[1] % PARTS
    most = max(MOST_CELLS // task.rows.target.size, FEWEST_ROWS) if task.members else None
    return held, np.sort(np.random.default_rng(task.seed).permutation(len(held))[:most]), parts


def node_of(task: Task) -> TaskNode:
    return EnsembleNode(task) if task.members else TaskNode(task)


def members_of(task: Task) -> list[MemberNode]:
    return EnsembleNode(task).members


def _first_failure(needed: list[Attempt], where: str) -> Attempt | None:
    """Among a search, a final fit and inner folds. `where` names a fold."""
    for number, outcome in enumerate(needed, -1):
        if outcome.error:
            prefix = f"{where.format(number)}: " if number > 0 else ""
            return replace(outcome, error=prefix + outcome.error)
    return None


def left_out_note(left_out: Mapping[str, str]) -> str | None:
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name, given in left_out.items() if given == reason]
        notes.append(f"{', '.join(names)} {'are' if names[1:] else 'is'} left out: {reason}")
    return "; ".join(notes) or None
