"""Put the unfinished tasks in order: the untuned ones, waves of searches, then their ensembles."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import ray

from chainforest.budget import Deadline
from chainforest.ensemble.combining import combine
from chainforest.experiment import Resources
from chainforest.running.combining import NO_MEMBER, Panel, is_stored, member_fits
from chainforest.running.dags import Dags, dag_group, planned_dags
from chainforest.running.fits import Fit
from chainforest.running.fitter import Fitter
from chainforest.running.progress import Progress
from chainforest.running.schedule import Schedule, Work
from chainforest.running.scoring import failed_record, scored_record
from chainforest.running.searching import TaskSearch
from chainforest.running.shipped_rows import ShippedRows
from chainforest.running.shipping import Shipper
from chainforest.running.tasks import Folding, Task, foldings
from cluster.attempts import Attempt, Limits
from cluster.loops import complete, in_lanes
from cluster.pool import Pool, Role
from reports.store.pieces import Store

TASKS_IN_FLIGHT_PER_WORKER = 3
# Tune's bookkeeping grows with an experiment's trials, and results are due as the run goes.
TRIALS_PER_WAVE_PER_WORKER = 100


class Driver:
    """With a `deadline` it stops there, and leaves the ensembles' last step to its caller.

    `finished` holds the keys of the work that has ended, and `failures` the errors among it.
    """

    def __init__(
        self,
        tasks: list[Task],
        store: Store,
        pool: Pool,
        resources: Resources,
        quiet: bool,
        deadline: Deadline | None = None,
    ) -> None:
        self.tasks, self.store, self.shipper = tasks, store, Shipper(tasks)
        self.pool, self.capacity = pool, pool.capacity
        self.limits, self.deadline = Limits(resources.time_limit, resources.memory_gb), deadline
        self.work: list[Work] = []
        for task in tasks:
            self.work += [own for own in foldings(task) if not is_stored(store, own)]
            self.work += [] if deadline and task.members else [task]
        self._wanted: Counter[bool] = Counter()
        self._want(self.work)
        self.capacity.await_workers(self._time_left)
        self._keys = {own.key for own in self.work}
        self._foldings: dict[str, asyncio.Task[float]] = {}
        self.finished: set[str] = set()
        self.failures: dict[str, str] = {}
        self._chosen: dict[str, Mapping[str, Any]] = {}
        dags = planned_dags(tasks)
        steps = [own.group for own in self.work] + [t.group for t in tasks for _ in range(t.trials)]
        steps += [dag_group(*wanted) for wanted in dags.values()]
        self.progress = Progress(steps, self._workers, quiet, deadline)
        self.dags = Dags(dags, store, self.shipper, self.limits, self.progress)

    def run(self, schedule: Schedule | None = None) -> None:
        """A `schedule` says which of the untuned work to do, and in what order."""
        contenders = (own.contender for task in self.tasks for own in task.members or [task])
        for module in {module for contender in contenders for module in contender.own_modules}:
            ray.cloudpickle.register_pickle_by_value(module)
        with self.progress, suppress(TimeoutError) if self.deadline else nullcontext():
            complete(self._on_pool([own for own in self.work if not own.is_tuned], schedule))
            for wave in self._waves():
                complete(self._on_pool(self._search(wave)))
            complete(self._on_pool([own for own in self.work if own.is_tuned and not own.trials]))

    async def _on_pool(self, work: list[Work], schedule: Schedule | None = None) -> None:
        """Learn every DAG that is missing, and finish the work."""
        async with asyncio.timeout(self._time_left), self.pool as pool:
            fitter = Fitter(pool, self.store, self.shipper, self.dags, self.limits)
            fitter.expect(fit for own in work for fit in self._fits(own))
            self._wanted.clear()
            self._want(work)

            async def lane(queue: Iterator[Work]) -> None:
                for own in queue:
                    await self._finish(fitter, own)
                    self.finished.add(own.key)
                    self._want([own], -1)

            if schedule:
                # Few at a time, so that each is admitted when little else is still uncertain.
                queue = schedule.admitted(work, self._workers, self.finished)
                await in_lanes(partial(lane, queue), lambda: self._workers() + 1)
                return
            # Each kind of worker has lanes of its own, so that work that waits holds up no other.
            by_role: dict[Role, list[Work]] = {}
            for own in work:
                by_role.setdefault(pool.role_for(own.contender.hardware), []).append(own)
            lanes = [
                in_lanes(partial(lane, queue), lambda: TASKS_IN_FLIGHT_PER_WORKER * self._workers())
                for queue in map(iter, by_role.values())
            ]
            await asyncio.gather(*self.dags.learn_planned(pool), *lanes)

    def _want(self, work: list[Work], sign: int = 1) -> None:
        """Tell the cluster how many more, or fewer, fits are still to make."""
        for own in work:
            self._wanted[own.contender.hardware.takes_gpu] += sign * len(own.estimates)
        self.capacity.want(self._wanted.total(), self._wanted[True])

    def _workers(self) -> int:
        return self.capacity.workers

    @property
    def _time_left(self) -> float | None:
        return self.deadline.left if self.deadline else None

    def _fits(self, work: Work) -> list[Fit]:
        if isinstance(work, Folding):
            return member_fits(self.store, work)
        return [] if work.members else work.fits(self._chosen.get(work.key, {}))

    async def _finish(self, fitter: Fitter, work: Work) -> None:
        if isinstance(work, Folding):
            seconds = await self._folded(fitter, work)
            error = work.error_in(self.failures)
            result = f"left out, as it failed: {error}" if error else "done"
            self.progress.advance(work.group, f"{work.title}: {result}", seconds, bool(error))
        elif work.members:
            await self._combine(fitter, work)
        else:
            params, fits = self._chosen.get(work.key, {}), self._fits(work)
            outcomes = await asyncio.gather(*map(fitter.outcome, fits))
            seconds = sum(outcome.seconds for outcome in outcomes)
            if failure := _first_failure(outcomes):
                self._keep(work, failed_record(params, failure), seconds)
            else:
                predictions = [outcome.value for outcome in outcomes]
                self._keep(work, scored_record(work, params, fits[0].key, predictions), seconds)

    def _folded(self, fitter: Fitter, folding: Folding) -> "asyncio.Task[float]":
        if folding.key not in self._foldings:
            self._foldings[folding.key] = asyncio.create_task(self._fold(fitter, folding))
        return self._foldings[folding.key]

    async def _fold(self, fitter: Fitter, folding: Folding) -> float:
        """The seconds that the folds took."""
        if folding.error_in(self.failures):
            return 0.0
        final, *folds = await asyncio.gather(*map(fitter.outcome, self._fits(folding)))
        errors = (f"in an inner fold: {fold.error}" for fold in folds if fold.error)
        if error := final.error or next(errors, None):
            self.failures[folding.key] = error
        return sum(fold.seconds for fold in folds)

    async def _combine(self, fitter: Fitter, task: Task) -> None:
        due = (own for own in foldings(task) if own.key in self._keys)
        await asyncio.gather(*(self._folded(fitter, o) for o in due if o.key not in self.finished))
        panel, pool, outcome = Panel.of(self.store, task, self.failures), fitter.pool, NO_MEMBER
        if panel.fits:
            outcome = await pool.call(pool.cpu, self.limits, combine, panel.lesson(self.store))
        self._keep(task, panel.record(self.store, outcome), outcome.seconds)

    def _keep(self, task: Task, record: dict[str, Any], seconds: float) -> None:
        self.store.put("tasks", task.key, record)
        metric, error = task.goal.metric.name, record.get("error")
        if error:
            self.failures[task.key] = error
        score = record["scores"][metric]
        result = f"no {metric}" if score is None else f"{metric} {score:.3f}"
        message = f"{task.title}: {f'failed: {error}' if error else result}"
        self.progress.advance(task.group, message, seconds, bool(error))

    def _waves(self) -> Iterator[list[Task]]:
        """Each is sized for the workers that there are by then."""
        left = [task for task in self.tasks if task.trials]
        while left:
            size = self._workers() * max(2, TRIALS_PER_WAVE_PER_WORKER // left[0].trials)
            yield left[:size]
            del left[:size]

    def _search(self, tasks: list[Task]) -> list[Work]:
        """The tasks for which a search has chosen."""
        from tuning.runner import run_searches  # ray.tune takes seconds to import

        searches = [TaskSearch(task, self.store, self.progress) for task in tasks]
        jobs = [
            own.job(rows, self.dags, self.limits, self.capacity.most_workers)
            for own, rows in zip(searches, complete(self._validation_rows(searches)), strict=True)
        ]
        self.pool.make_room()
        run_searches(jobs, self.capacity, self.deadline.end if self.deadline else None)
        for own in searches:
            self.progress.skip(own.task.group, own.resumed)
            if best := own.search.best():
                self._chosen[own.task.key] = best.params
            else:
                error = f"every trial failed; the first: {own.search.trials[0].error}"
                self._keep(own.task, failed_record({}, Attempt(error=error)), 0.0)
                self.finished.add(own.task.key)
        return [task for task in tasks if task.key in self._chosen]

    async def _validation_rows(self, searches: Iterable[TaskSearch]) -> list[ShippedRows]:
        async with asyncio.timeout(self._time_left), self.pool as pool:
            forms = ((own.rows, own.task.contender.form) for own in searches)
            return await asyncio.gather(*(self.shipper.ship_encoded(pool, *f) for f in forms))


def _first_failure(outcomes: list[Attempt]) -> Attempt | None:
    final, *folds = outcomes
    if final.error:
        return final
    for number, fold in enumerate(folds, 1):
        if fold.error:
            where = (
                f"inner fold {number} of its decision rule, which --no-decision-rules leaves out"
            )
            return replace(fold, error=f"in {where}: {fold.error}")
    return None
