"""Run trials in Ray Tune, in a thread, on the workers that the pool leaves to them."""

import asyncio
import logging
import os
import sys
import tempfile
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.search import Searcher

from chainforest.errors import describe
from cluster.attempts import Attempt, Limits, after_death
from cluster.devices import Hardware
from cluster.environment import variables
from cluster.fitting import Checkpoints, Rows
from cluster.pool import Pool
from cluster.resources import REFRESH_SECONDS, Watch
from tuning.settings import PENDING_TRIALS, SETTINGS
from tuning.trial import Evaluation, Parcel, run_trial

RAMP = 16  # trials that may wait for an actor at once, on a cluster that can grow
POLL_SECONDS = 0.02


class _Stopped(Exception):
    pass


@dataclass(eq=False)
class _Request:
    limits: Limits
    hardware: Hardware
    work: Callable[[], Any]
    outcome: Future[Attempt] = field(default_factory=Future)
    parcel: Parcel | None = None
    started: float | None = None
    deaths: int = 0


class TrialRunner(Searcher):
    """The searches share one Tune experiment, and so its actors. It lasts while any is open.

    To Tune it is a searcher that hands on the trials it is given, and retries those that die.
    """

    def __init__(self, pool: Pool) -> None:
        super().__init__(metric="score", mode="max")
        self.pool, self.capacity = pool, pool.capacity
        self.running: dict[str, _Request] = {}
        self.is_stopped = False
        self._waiting: deque[_Request] = deque()
        self._widths: set[Callable[[], int]] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._spoiled = 0

    @contextmanager
    def serving(self) -> Iterator[Self]:
        """On leaving, it ends the trials that are under way, and waits for Tune to end.

        The process's settings are changed here. From Tune's thread, that would cross with the
        caller's changes to the warning filters, and could leave all warnings off for good.
        """
        with (
            variables(SETTINGS),
            patch.object(logging.getLogger("ray"), "handlers", [logging.NullHandler()]),
            patch.object(logging.getLogger("ray.tune"), "handlers", [logging.NullHandler()]),
            warnings.catch_warnings(action="ignore"),
        ):
            try:
                yield self
            finally:
                self.is_stopped, thread = True, self._thread
                if thread:
                    thread.join()

    @contextmanager
    def search(self, width: Callable[[], int]) -> Iterator[None]:
        """Within it, the pool leaves `width()` workers to this search."""
        self._widths.add(width)
        try:
            yield
        finally:
            self._widths.remove(width)
            self._reserve()

    async def run(
        self, limits: Limits, hardware: Hardware, rows: Rows, estimator: Any, at: Checkpoints | None
    ) -> Attempt:
        work = partial(run_trial, self.capacity.most_workers, estimator, hardware, rows, at)
        request = _Request(limits, hardware, work)
        request.outcome.set_running_or_notify_cancel()  # so that only Tune's thread ends it
        self._reserve()
        with self._lock:
            self._waiting.append(request)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, daemon=True)
                self._thread.start()
        try:
            return await asyncio.wrap_future(request.outcome)
        finally:
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._reserve)

    def suggest(self, trial_id: str) -> Any:
        while not (request := self._next()):
            if self.running:
                return None
            if self.is_stopped or not self._widths:
                return Searcher.FINISHED
            time.sleep(POLL_SECONDS)  # told None with nothing running, Tune sleeps for a second
        self.running[trial_id], request.parcel = request, Parcel((request.limits, request.work))
        hides_gpus = self.capacity.hides_gpus_from(request.hardware)
        return {"fit": request.parcel, "gpus": self._gpus(request), "hides_gpus": hides_gpus}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if not error and trial_id in self.running:
            outcome = result["outcome"].take()
            self._spoiled += outcome.spoiled
            self._ended(trial_id).outcome.set_result(outcome)

    def on_death(self, trial_id: str, cause: Any) -> None:
        request = self._ended(trial_id)
        if self._spoiled and request.started is None:  # it was handed an actor that had to end
            self._spoiled -= 1
        else:
            request.deaths += 1
        elapsed = time.monotonic() - (request.started or time.monotonic())
        if isinstance(cause, ray.exceptions.RayTaskError):
            request.outcome.set_result(Attempt(error=describe(cause.cause), seconds=elapsed))
        elif failure := after_death(request.limits, elapsed, request.deaths, cause):
            request.outcome.set_result(failure)
        else:
            request.started = None
            with self._lock:
                self._waiting.appendleft(request)

    @property
    def gpu_trials(self) -> int:
        return sum(bool(self._gpus(request)) for request in self.running.values())

    def _reserve(self) -> None:
        self.pool.reserve(sum(width() for width in self._widths))

    def _next(self) -> _Request | None:
        capacity, busy = self.capacity, self.pool.busy
        # Tune keeps an actor only if a trial is waiting for it. Trials can wait, though, only when
        # it is the cluster's size that holds them back.
        may_wait = capacity.cpus <= capacity.most_workers and not busy
        if self.is_stopped or len(self.running) >= (capacity.workers - busy) * (1 + may_wait):
            return None
        are_gpus_booked = self.gpu_trials > capacity.gpu_slots
        with self._lock:
            for request in self._waiting:
                if not (are_gpus_booked and self._gpus(request)):
                    self._waiting.remove(request)
                    return request
        return None

    def _gpus(self, request: _Request) -> float:
        return self.capacity.gpu_share if request.hardware.takes_gpu else 0

    def _ended(self, trial_id: str) -> _Request:
        request = self.running.pop(trial_id)
        assert request.parcel
        request.parcel.take()
        return request

    def _serve(self) -> None:
        """A search may open while an experiment ends, and then gets a new one."""
        error: BaseException | None = None
        while True:
            with self._lock:
                if error or self.is_stopped or not self._waiting:
                    for request in (*self.running.values(), *self._waiting):
                        request.outcome.set_exception(error or _Stopped())
                    self.running, self._waiting, self._thread = {}, deque(), None
                    return
            try:
                self._experiment()
            except BaseException as raised:  # or the searches would wait for ever
                error = raised.__cause__ or raised if isinstance(raised, tune.TuneError) else raised

    def _experiment(self) -> None:
        trainable = tune.with_resources(Evaluation, _resources)
        # Tune finds trainables by name, so two runs would otherwise take each other's.
        trainable.__name__ = f"trial_{uuid.uuid4().hex[:8]}"
        pending = max(self.capacity.workers, 0 if self.capacity.is_fixed else RAMP)
        os.environ[PENDING_TRIALS] = str(pending)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            tune.Tuner(
                trainable,
                tune_config=tune.TuneConfig(
                    search_alg=self,
                    num_samples=sys.maxsize,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    verbose=0,
                    callbacks=[_Events(self)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher for a restore that we never ask for

    def __deepcopy__(self, memo: Any) -> "TrialRunner":
        return self

    def save(self, checkpoint_path: str) -> None:
        pass


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    """Tune reuses an actor only for an equal request. For one bundle, both strategies are alike."""
    strategy = "STRICT_PACK" if config["hides_gpus"] else "PACK"
    return tune.PlacementGroupFactory([{"CPU": 1, "GPU": config["gpus"]}], strategy)


class _Events(tune.Callback):
    """Tells the runner what Tune's searcher interface does not."""

    def __init__(self, runner: TrialRunner) -> None:
        self.runner, self.checked, self.watch = runner, time.monotonic(), Watch(runner.capacity)

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.runner.running[trial.trial_id].started = time.monotonic()

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.runner.on_death(trial.trial_id, trial.get_pickled_error())

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        runner, now = self.runner, time.monotonic()
        if runner.is_stopped and runner.running:
            raise _Stopped
        if now - self.checked > REFRESH_SECONDS:
            self.checked, requests = now, runner.running.values()
            is_stuck = bool(requests) and not any(request.started for request in requests)
            self.watch.check(is_stuck, runner.capacity.gpu_share if runner.gpu_trials else 0)
