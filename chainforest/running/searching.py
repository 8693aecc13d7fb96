"""A task's search: its trials are fits, which Tune runs and the driver stores and scores."""

import json
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from chainforest.running.contenders import build_estimator
from chainforest.running.dags import Dags
from chainforest.running.fits import Fit
from chainforest.running.identity import to_json
from chainforest.running.progress import Progress
from chainforest.running.scoring import TrialScorer
from chainforest.running.shipped_rows import ShippedRows
from chainforest.running.stored_fits import store_outcome, stored_prediction
from chainforest.running.tasks import Task
from chainforest.versions import libraries_text
from cluster.attempts import PLACE, Attempt, Limits
from cluster.fitting import fit_limits
from cluster.prediction import Prediction
from reports.store.gathering import trial_key
from reports.store.pieces import Store
from tuning.search import CHECKPOINTS, Proposal, Search, Trial

if TYPE_CHECKING:
    from tuning.runner import Job


class TaskSearch:
    """A search maximises, so a loss changes sign on its way in and again on its way out."""

    def __init__(self, task: Task, store: Store, progress: Progress) -> None:
        assert task.validation
        self.task, self.rows, self.store, self.progress = task, task.validation, store, progress
        contender, tuning = task.contender, task.tuning
        self.score = TrialScorer(task.goal.metric, task.rule, task.goal.truth(self.rows.held))
        self.checkpoints = CHECKPOINTS if task.stops_trials_early else ()
        found = (store.get("trials", self._key(number)) for number in range(task.trials))
        stored = [self._stored_trial(record.to_pylist()[0]) for record in found if record]
        self.search = Search(
            contender.space,
            contender.defaults(),
            task.trials,
            task.seed,
            tuning.parallel_trials,
            tuning.early_stopping,
            {trial.number: trial for trial in stored},
        )

    def job(self, rows: ShippedRows, dags: Dags, limits: Limits, workers: int) -> "Job":
        from tuning.runner import Job  # ray.tune takes seconds to import
        from tuning.trial import Objective

        task, contender = self.task, self.task.contender
        seed, hardware = task.seed if contender.seeded else None, contender.hardware
        learned = dags.learned(self.rows, task.dag_requests)
        objective = Objective(
            partial(build_estimator, contender.estimator, seed, learned),
            self.score if self.checkpoints else None,
            rows,
            hardware,
            fit_limits(limits, contender.estimator, hardware),
            workers,
        )
        return Job(self.search, objective, self._recall, self._judge)

    @property
    def resumed(self) -> int:
        """How many of its trials were taken whole from an earlier run."""
        return sum(trial is self.search.stored.get(n) for n, trial in self.search.trials.items())

    def _fit(self, proposal: Proposal) -> Fit:
        return self.task.fit(proposal.params, self.rows, *self.checkpoints)

    def _recall(self, proposal: Proposal) -> Trial | None:
        """A fit that another search stopped may be one that this search would let run."""
        if not (prediction := stored_prediction(self.store, self._fit(proposal))):
            return None
        trial = self._trial(proposal, prediction)
        if prediction.stopped and trial.status == "ok":
            return None
        return self._kept(trial, prediction.origin["libraries"], 0.0)

    def _judge(self, proposal: Proposal, outcome: Attempt) -> Trial:
        if outcome.error:
            place = {name: getattr(outcome, name) for name in ("error", "seconds", *PLACE)}
            trial = Trial(proposal.number, proposal.params, "failed", **place)
        else:
            trial = self._trial(proposal, store_outcome(self.store, self._fit(proposal), outcome))
        return self._kept(trial, libraries_text(), outcome.seconds)

    def _trial(self, proposal: Proposal, prediction: Prediction) -> Trial:
        place: dict[str, Any] = {name: prediction.origin.get(name) for name in PLACE}
        seconds = prediction.origin["seconds"]
        trial = Trial(proposal.number, proposal.params, "ok", seconds=seconds, **place)
        interim: tuple[float, ...] = ()
        try:
            for earlier, bar in zip(prediction.earlier, proposal.bars, strict=False):
                interim = (*interim, score := self.score(earlier))
                if score < bar:
                    return replace(trial, status="stopped", score=score, interim_scores=interim)
            return replace(trial, score=self.score(prediction), interim_scores=interim)
        except ValueError as error:
            return replace(trial, status="failed", error=str(error))

    def _kept(self, trial: Trial, libraries: str, seconds: float) -> Trial:
        metric, signed = self.task.goal.metric, self._signed(vars(trial))
        named = {"trial": trial.number, "params": to_json(trial.params), "metric": metric.name}
        record = {**vars(trial), **signed, **named, "libraries": libraries}
        self.store.put("trials", self._key(trial.number), record)
        result = trial.error or f"{trial.status}, validation {signed['score']:.3f}"
        message = f"{self.task.title}, trial {trial.number}: {result}"
        self.progress.advance(self.task.group, message, seconds, bool(trial.error))
        return trial

    def _stored_trial(self, record: dict[str, Any]) -> Trial:
        facts = {name: record[name] for name in ("status", "error", "seconds", *PLACE)}
        return Trial(record["trial"], json.loads(record["params"]), **facts, **self._signed(record))

    def _signed(self, trial: dict[str, Any]) -> dict[str, Any]:
        sign, score = self.task.goal.metric.sign, trial["score"]
        return {
            "score": None if score is None else sign * score,
            "interim_scores": tuple(sign * interim for interim in trial["interim_scores"]),
        }

    def _key(self, number: int) -> str:
        return trial_key(str(self.task.search_key), number)
