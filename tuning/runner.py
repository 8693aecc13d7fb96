"""Run many searches side by side in one Ray Tune experiment, so that they share its actors."""

import logging
import sys
import tempfile
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.search import Searcher

from cluster.attempts import Attempt, after_death
from cluster.environment import variables
from cluster.errors import describe
from cluster.resources import REFRESH_SECONDS, Capacity, Watch
from tuning.search import Proposal, Search, Trial
from tuning.settings import PENDING_TRIALS, SETTINGS
from tuning.trial import Evaluation, Objective

RAMP = 16  # trials that may wait for an actor at once, on a cluster that can grow


@dataclass(frozen=True)
class Job:
    """A search, and the driver's part in it.

    `recall` gives a proposal's trial if its fit was made before. `judge` gives it from a new fit,
    as soon as that ends.
    """

    search: Search
    objective: Objective
    recall: Callable[[Proposal], Trial | None]
    judge: Callable[[Proposal, Attempt], Trial]

    def propose(self) -> Proposal | None:
        while (proposal := self.search.propose()) and (trial := self.recall(proposal)):
            self.search.record(trial)
        return proposal


def run_searches(jobs: Sequence[Job], capacity: Capacity, end: float | None = None) -> None:
    """Return once every search has had its trials, or raise TimeoutError at the monotonic `end`."""
    searcher = _Searches(jobs, capacity)
    if not searcher.has_work():
        return
    objectives = [ray.put(job.objective) for job in jobs]
    shares = [searcher.gpu_share if job.objective.hardware.takes_gpu else 0 for job in jobs]
    hidden = [capacity.hides_gpus_from(job.objective.hardware) for job in jobs]
    # Tune reuses an actor only for an equal request. For one bundle, both strategies are alike.
    requests = [
        tune.PlacementGroupFactory([{"CPU": 1, "GPU": share}], "STRICT_PACK" if hides else "PACK")
        for share, hides in zip(shares, hidden, strict=True)
    ]
    trainable = tune.with_resources(
        tune.with_parameters(Evaluation, objectives=objectives, hides_gpus=hidden),
        lambda config: requests[config["search"]],
    )
    # Tune finds trainables by name, so two of one name would run each other's data.
    trainable.__name__ = f"trial_{uuid.uuid4().hex[:8]}"
    pending = max(capacity.workers, 0 if capacity.is_fixed else RAMP)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        variables(SETTINGS | {PENDING_TRIALS: str(pending)}),
        patch.object(logging.getLogger("ray"), "handlers", [logging.NullHandler()]),
        patch.object(logging.getLogger("ray.tune"), "handlers", [logging.NullHandler()]),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            tune.Tuner(
                trainable,
                tune_config=tune.TuneConfig(
                    search_alg=searcher,
                    num_samples=sys.maxsize,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    verbose=0,
                    callbacks=[_Events(searcher, end)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
        except tune.TuneError as error:
            raise error.__cause__ or error from None


class _Searches(Searcher):
    """Hands Tune the next trial of the first search that has one, and retries those that die."""

    def __init__(self, jobs: Sequence[Job], capacity: Capacity) -> None:
        super().__init__(metric="score", mode="max")
        self.jobs, self.unfinished = jobs, deque(range(len(jobs)))
        self.ready: deque[tuple[int, Proposal]] = deque()
        self.running: dict[str, tuple[int, Proposal]] = {}
        self.started: dict[str, float] = {}
        self.deaths: Counter[tuple[int, int]] = Counter()
        self.capacity, self.gpu_share, self.spoiled = capacity, capacity.gpu_share, 0

    @property
    def most_at_once(self) -> int:
        # Tune keeps an actor only if a trial is waiting for it. Trials can wait, though, only when
        # it is the cluster's size that holds them back.
        return self.capacity.workers * (
            2 if self.capacity.cpus <= self.capacity.most_workers else 1
        )

    def follow_cluster(self) -> None:
        widths = {number: self.jobs[number].search.width for number in self.unfinished}
        on_gpu = sum(width for number, width in widths.items() if self._takes_gpu(number))
        self.capacity.want(sum(widths.values()), on_gpu)
        self.capacity.refresh()

    def has_work(self) -> bool:
        gpus_are_booked = self.gpu_trials() > self.capacity.gpu_slots
        while self.unfinished and not self.ready:
            for number in self.unfinished:
                if gpus_are_booked and self._takes_gpu(number):
                    continue
                if proposal := self.jobs[number].propose():
                    self.ready.append((number, proposal))
                    break
                if self.jobs[number].search.finished:
                    self.unfinished.remove(number)
                    break
            else:
                break
        return bool(self.ready)

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.most_at_once:
            return None
        if not self.has_work():
            return None if self.running else Searcher.FINISHED
        number, proposal = self.running[trial_id] = self.ready.popleft()
        return {"search": number, "proposal": proposal}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if not error and trial_id in self.running:
            self.started.pop(trial_id, None)
            outcome = result["outcome"].take()
            self.spoiled += outcome.spoiled
            self._record(*self.running.pop(trial_id), outcome)

    def on_death(self, trial_id: str, cause: Any) -> None:
        number, proposal = self.running.pop(trial_id)
        if self.spoiled and trial_id not in self.started:  # it was handed an actor that had to end
            self.spoiled -= 1
        else:
            self.deaths[number, proposal.number] += 1
        elapsed = time.monotonic() - self.started.pop(trial_id, time.monotonic())
        limits, deaths = self.jobs[number].objective.limits, self.deaths[number, proposal.number]
        if isinstance(cause, ray.exceptions.RayTaskError):
            error: str | None = describe(cause.cause)
        elif failure := after_death(limits, elapsed, deaths, cause):
            error = failure.error
        else:
            self.ready.appendleft((number, proposal))
            return
        self._record(number, proposal, Attempt(error=error, seconds=elapsed))

    def gpu_trials(self) -> int:
        return sum(self._takes_gpu(number) for number, _ in self.running.values())

    def _takes_gpu(self, number: int) -> bool:
        return bool(self.gpu_share) and self.jobs[number].objective.hardware.takes_gpu

    def _record(self, number: int, proposal: Proposal, outcome: Attempt) -> None:
        job = self.jobs[number]
        job.search.record(job.judge(proposal, outcome))

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher for a restore that we never ask for

    def __deepcopy__(self, memo: Any) -> "_Searches":
        return self

    def save(self, checkpoint_path: str) -> None:
        pass


class _Events(tune.Callback):
    """Tells the searcher what Tune's searcher interface does not."""

    def __init__(self, searcher: _Searches, end: float | None) -> None:
        self.searcher, self.end = searcher, end
        self.checked, self.watch = time.monotonic(), Watch(searcher.capacity)

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.searcher.started[trial.trial_id] = time.monotonic()

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.searcher.on_death(trial.trial_id, trial.get_pickled_error())

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        now = time.monotonic()
        if self.end and now > self.end:
            raise TimeoutError
        if now - self.checked > REFRESH_SECONDS:
            self.checked = now
            searcher = self.searcher
            searcher.follow_cluster()
            is_stuck = bool(searcher.running) and not searcher.started
            self.watch.check(is_stuck, searcher.gpu_share if searcher.gpu_trials() else 0)
