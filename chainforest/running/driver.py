"""Put the unfinished tasks in order: the untuned ones, then waves of searches and their fits."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from operator import not_
from typing import Any

import ray

from chainforest.experiment import Resources
from chainforest.running.dags import Dags, dag_group, planned_dags
from chainforest.running.fitter import Fitter
from chainforest.running.progress import Progress
from chainforest.running.scoring import failed_record, scored_record
from chainforest.running.searching import TaskSearch
from chainforest.running.shipped_rows import ShippedRows
from chainforest.running.shipping import Shipper
from chainforest.running.tasks import Task
from cluster.attempts import Attempt, Limits
from cluster.loops import complete
from cluster.pool import Pool
from cluster.resources import Capacity
from reports.store.pieces import Store

TASKS_IN_FLIGHT_PER_WORKER = 3
# Tune's bookkeeping grows with an experiment's trials, and results are due as the run goes.
TRIALS_PER_WAVE_PER_WORKER = 100

Choice = tuple[Task, dict[str, Any]]


class Driver:
    def __init__(self, tasks: list[Task], store: Store, resources: Resources, quiet: bool) -> None:
        self.tasks, self.store, self.shipper = tasks, store, Shipper(tasks)
        self.capacity = Capacity.of_cluster(resources.workers, resources.gpus_per_trial)
        self.limits = Limits(resources.time_limit, resources.memory_gb)
        dags = planned_dags(tasks)
        steps = [task.group for task in tasks for _ in range(task.trials + 1)]
        steps += [dag_group(*wanted) for wanted in dags.values()]
        self.progress = Progress(steps, self.capacity.workers, quiet)
        self.dags = Dags(dags, store, self.shipper, self.limits, self.progress)

    def run(self) -> None:
        for module in {module for task in self.tasks for module in task.contender.own_modules}:
            ray.cloudpickle.register_pickle_by_value(module)
        with self.progress:
            complete(self._on_pool([(task, {}) for task in self.tasks if not task.trials]))
            for wave in self._waves():
                complete(self._on_pool(self._search(wave)))

    async def _on_pool(self, choices: list[Choice]) -> None:
        """Learn every DAG that is missing, and finish each task with its parameters."""
        async with Pool(self.capacity) as pool:
            fitter = Fitter(pool, self.store, self.shipper, self.dags, self.limits)
            fitter.expect(fit for task, params in choices for fit in task.fits(params))

            async def lane(queue: Iterator[Choice]) -> None:
                for task, params in queue:
                    await self._finish(fitter, task, params)

            # Work that waits for a GPU has lanes of its own, so that it holds up no other.
            on_gpu = [bool(pool.neural.gpus) and t.contender.method.neural for t, _ in choices]
            queues = [compress(choices, on_gpu), compress(choices, map(not_, on_gpu))]
            width = TASKS_IN_FLIGHT_PER_WORKER * self.capacity.workers
            lanes = [lane(queue) for queue in queues for _ in range(width)]
            await asyncio.gather(*self.dags.learn_planned(pool), *lanes)

    async def _finish(self, fitter: Fitter, task: Task, params: Mapping[str, Any]) -> None:
        fits = task.fits(params)
        outcomes = await asyncio.gather(*map(fitter.outcome, fits))
        seconds = sum(outcome.seconds for outcome in outcomes)
        if failure := _first_failure(outcomes):
            self._keep(task, failed_record(params, failure), seconds)
        else:
            predictions = [outcome.value for outcome in outcomes]
            self._keep(task, scored_record(task, params, fits[0].key, predictions), seconds)

    def _keep(self, task: Task, record: dict[str, Any], seconds: float) -> None:
        self.store.put("tasks", task.key, record)
        metric, error = task.goal.metric.name, record.get("error")
        score = record["scores"][metric]
        result = f"no {metric}" if score is None else f"{metric} {score:.3f}"
        message = f"{task.title}: {f'failed: {error}' if error else result}"
        self.progress.advance(task.group, message, seconds, bool(error))

    def _waves(self) -> Iterator[list[Task]]:
        if searched := [task for task in self.tasks if task.trials]:
            workers = self.capacity.workers
            size = workers * max(2, TRIALS_PER_WAVE_PER_WORKER // searched[0].trials)
            yield from (searched[start : start + size] for start in range(0, len(searched), size))

    def _search(self, tasks: list[Task]) -> list[Choice]:
        from tuning.runner import run_searches  # ray.tune takes seconds to import

        searches = [TaskSearch(task, self.store, self.progress) for task in tasks]
        jobs = [
            own.job(rows, self.dags, self.limits, self.capacity.workers)
            for own, rows in zip(searches, complete(self._validation_rows(searches)), strict=True)
        ]
        run_searches(jobs, self.capacity)
        choices = []
        for own in searches:
            self.progress.skip(own.task.group, own.resumed)
            if best := own.search.best():
                choices.append((own.task, best.params))
            else:
                error = f"every trial failed; the first: {own.search.trials[0].error}"
                self._keep(own.task, failed_record({}, Attempt(error=error)), 0.0)
        return choices

    async def _validation_rows(self, searches: list[TaskSearch]) -> list[ShippedRows]:
        async with Pool(self.capacity) as pool:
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
