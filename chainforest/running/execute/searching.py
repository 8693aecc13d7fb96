"""A task's search and its trials. A trial is a fit on the validation rows, with its score."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from chainforest.core.prediction import Prediction
from chainforest.running.estimators.identity import to_json
from chainforest.running.execute.executor import RunTrial
from chainforest.running.execute.graph import Graph, Node
from chainforest.running.execute.nodes import DagNode, FitNode
from chainforest.running.execute.records import finished_facts
from chainforest.running.execute.scoring import TrialScorer
from chainforest.running.plan.tasks import Task
from chainforest.running.storage.fits import store_outcome
from chainforest.versions import libraries_text
from cluster.attempts import PLACE, Attempt
from cluster.fitting import Checkpoints
from reports.store.gathering import trial_key
from reports.store.pieces import Store
from tuning.search import CHECKPOINTS, Proposal, Search, Trial


@dataclass(frozen=True, eq=False)
class SearchNode(Node):
    """Its value is the parameters that it chose. A task without trials has chosen none."""

    task: Task
    learns = True

    @property
    def key(self) -> str:
        return f"{self.task.search_key} of {self.task.trials}"

    @cached_property
    def trial_keys(self) -> list[str]:
        return [trial_key(str(self.task.search_key), n) for n in range(self.task.trials)]

    @cached_property
    def dags(self) -> list[DagNode]:
        """All that a trial or the final fit may ask for. An inner fold asks for its own."""
        partitions = (p for p in (self.task.validation, self.task.rows) if p and len(p.held))
        return [DagNode(rows, request) for rows in partitions for request in self.task.dag_requests]

    def stored(self, store: Store) -> Mapping[str, Any] | None:
        """A search with a failed trial might have chosen otherwise, so it is taken up again."""
        if not (task := self.task).trials:
            return {}
        # The second is the same task, scored for another positive class.
        facts = finished_facts(store, task.key) or finished_facts(store, task.decisions_key)
        trials = (store.get("trials", key) for key in self.trial_keys)
        is_whole = facts and all(t and t["status"][0].as_py() != "failed" for t in trials)
        return json.loads(facts["params"]) if is_whole else None

    def seconds(self, store: Store) -> float:
        """What its trials took, in whichever run."""
        trials = (store.get("trials", key) for key in self.trial_keys)
        return sum(trial["seconds"][0].as_py() or 0 for trial in trials if trial)

    async def needs(self, graph: Graph) -> Sequence[Node]:
        return self.dags

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        task, goal = self.task, self.task.goal
        assert task.validation
        score = TrialScorer(goal.metric, task.rule, goal.truth(task.validation.held))
        search, running = self._resumed(graph.store), set[asyncio.Task[Attempt]]()
        async with graph.executor.searching(task, lambda: search.width) as run_trial:
            while not search.finished:
                while proposal := search.propose():
                    running.add(graph.outcome(TrialNode(self, proposal, score, run_trial)))
                for number in search.trials:
                    graph.progress.skip(self.trial_keys[number])
                if running:
                    ended, running = await asyncio.wait(running, return_when="FIRST_COMPLETED")
                    for outcome in ended:
                        search.record(outcome.result().value)
        if best := search.best():
            # Final fits wait for all trials, and a long one that came last would run alone.
            graph.executor.trial_seconds[task.fit(best.params, task.rows).key] = best.seconds
            return Attempt(best.params)
        return Attempt(error=f"every trial failed; the first: {search.trials[0].error}")

    def signed(self, trial: dict[str, Any]) -> dict[str, Any]:
        """A search maximises, so a loss changes sign on its way in and again on its way out."""
        sign, score = self.task.goal.metric.sign, trial["score"]
        return {
            "score": None if score is None else sign * score,
            "interim_scores": tuple(sign * interim for interim in trial["interim_scores"]),
        }

    def _resumed(self, store: Store) -> Search:
        task, stored = self.task, {}
        for found in filter(None, (store.get("trials", key) for key in self.trial_keys)):
            (record,) = found.to_pylist()
            facts = {name: record[name] for name in ("status", "error", "seconds", *PLACE)}
            number, params = record["trial"], json.loads(record["params"])
            stored[number] = Trial(number, params, **facts, **self.signed(record))
        space, defaults, tuning = task.contender.space, task.contender.defaults(), task.tuning
        window, stops = tuning.parallel_trials, tuning.early_stopping
        return Search(space, defaults, task.trials, task.seed, window, stops, stored)


@dataclass(frozen=True, eq=False)
class TrialNode(Node):
    """Its value is a `Trial`, also if that failed."""

    search: SearchNode
    proposal: Proposal
    score: TrialScorer
    run_trial: RunTrial
    learns = True

    @property
    def key(self) -> str:
        return self.search.trial_keys[self.proposal.number]

    @cached_property
    def fitting(self) -> FitNode:
        task = self.search.task
        assert task.validation
        checkpoints = CHECKPOINTS if task.stops_trials_early else ()
        return FitNode(task.fit(self.proposal.params, task.validation, *checkpoints))

    def stored(self, store: Store) -> Trial | None:
        """A fit that another search stopped may be one that this search would let run."""
        if not (prediction := self.fitting.stored(store)):
            return None
        trial = self._scored(prediction)
        if prediction.stopped and trial.status == "ok":
            return None
        return self._kept(store, trial, prediction.origin["libraries"])

    async def needs(self, graph: Graph) -> Sequence[Node]:
        """It learns an unforeseen DAG itself, as the search holds the workers that others would."""
        planned = {dag.key for dag in self.search.dags}
        return [dag for dag in await self.fitting.needs(graph) if dag.key in planned]

    async def run(self, graph: Graph, needed: list[Attempt]) -> Attempt:
        fit, score, (number, params, bars) = self.fitting.fit, self.score, self.proposal
        if not (outcome := self.fitting.with_dag(needed)).error:
            stops = Checkpoints(fit.checkpoints, lambda at, found: score(found) < bars[at])
            outcome = await self.run_trial(outcome.value, stops if fit.checkpoints else None)
        if outcome.error:
            facts = {name: getattr(outcome, name) for name in ("error", "seconds", *PLACE)}
            trial = Trial(number, params, "failed", **facts)
        else:
            trial = self._scored(store_outcome(graph.store, fit, outcome))
        kept = self._kept(graph.store, trial, libraries_text())
        return Attempt(kept, trial.error, outcome.seconds)

    def summary(self, outcome: Attempt) -> str:
        trial, score = outcome.value, self.search.signed(vars(outcome.value))["score"]
        result = trial.error or f"{trial.status}, validation {score:.3f}"
        return f"{self.search.task.title}, trial {trial.number}: {result}"

    def _scored(self, prediction: Prediction) -> Trial:
        facts: dict[str, Any] = {name: prediction.origin.get(name) for name in (*PLACE, "seconds")}
        trial = Trial(self.proposal.number, self.proposal.params, "ok", **facts)
        interim: tuple[float, ...] = ()
        try:
            for earlier, bar in zip(prediction.earlier, self.proposal.bars, strict=False):
                interim = (*interim, score := self.score(earlier))
                if score < bar:
                    return replace(trial, status="stopped", score=score, interim_scores=interim)
            return replace(trial, score=self.score(prediction), interim_scores=interim)
        except ValueError as error:
            return replace(trial, status="failed", error=str(error))

    def _kept(self, store: Store, trial: Trial, libraries: str) -> Trial:
        record = {**vars(trial), **self.search.signed(vars(trial)), "libraries": libraries}
        record |= {"trial": trial.number, "params": to_json(trial.params)}
        store.put("trials", self.key, record | {"metric": self.search.task.goal.metric.name})
        return trial
