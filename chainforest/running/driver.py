"""Drive the tasks that are still to do: DAG actors, then Tune's searches, then the pool."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress
from operator import not_
from typing import Any

import ray

from chainforest.experiment import Resources
from chainforest.running import records
from chainforest.running.contenders import build_estimator
from chainforest.running.plan import Partition, Task
from chainforest.running.progress import Group, Progress
from chainforest.running.shipping import ShippedRows, signed, validation_score
from cluster.attempts import Attempt, Limits, describe
from cluster.fitting import DAG_IMPORTS, fit_and_predict, fit_limits, learn_dag
from cluster.pool import Pool
from cluster.resources import Capacity
from cluster.stacking_pool import StackingPool
from rbcc.structure import DagRequest
from reports.store.folder import RunFolder
from reports.store.gathering import trial_key
from stacking.base import LayeredClassifier
from tuning.search import Search, Trial

TASKS_IN_FLIGHT_PER_WORKER = 3
# Tune's bookkeeping grows with an experiment's trials, and results are due as the run goes.
TRIALS_PER_WAVE_PER_WORKER = 100

Choice = tuple[Task, dict[str, Any]]


class Driver:
    def __init__(
        self, tasks: list[Task], folder: RunFolder, resources: Resources, quiet: bool
    ) -> None:
        self.tasks, self.folder = tasks, folder
        self.capacity = Capacity.of_cluster(resources.workers, resources.gpus_per_trial)
        self.limits = Limits(resources.time_limit, resources.memory_gb)
        self.tables: dict[str, Any] = {}
        self.dags: dict[str, Attempt] = {}
        self.learning: dict[str, asyncio.Task[None]] = {}
        self.wanted_dags = {
            rows.dag_key(request): (rows, request)
            for task in tasks
            for rows in filter(None, (task.validation, task.rows))
            for request in task.dag_requests
        }
        steps = [_group(task) for task in tasks for _ in range(task.trials + 1)]
        steps += [(rows.data.name, request.learner) for rows, request in self.wanted_dags.values()]
        self.progress = Progress(steps, self.capacity.workers, quiet)

    def run(self) -> None:
        for module in {module for task in self.tasks for module in task.contender.own_modules}:
            ray.cloudpickle.register_pickle_by_value(module)
        with self.progress:
            _complete(self._on_pool([(task, {}) for task in self.tasks if not task.trials]))
            for wave in self._waves():
                _complete(self._on_pool(self._search(wave)))

    async def _on_pool(self, choices: list[Choice]) -> None:
        """Learn every DAG that is missing, and fit and test each task with its parameters."""
        async with Pool(self.capacity) as pool:
            forests = StackingPool(pool, self.limits)
            for task, params in choices:
                if isinstance(task.contender.estimator, LayeredClassifier):
                    forests.expect(task.contender.build(task.seed, params), task.rows.training_key)
            self.learning = {
                key: asyncio.create_task(self._learn_dag(pool, key))
                for key in self.wanted_dags
                if key not in self.dags
            }

            async def lane(queue: Iterator[Choice]) -> None:
                for task, params in queue:
                    self._finish(task, params, await self._fit(pool, forests, task, params))

            # Work that waits for a GPU has lanes of its own, so that it holds up no other.
            on_gpu = [bool(pool.neural.gpus) and t.contender.method.neural for t, _ in choices]
            queues = [compress(choices, on_gpu), compress(choices, map(not_, on_gpu))]
            width = TASKS_IN_FLIGHT_PER_WORKER * self.capacity.workers
            lanes = [lane(queue) for queue in queues for _ in range(width)]
            await asyncio.gather(*self.learning.values(), *lanes)

    async def _learn_dag(self, pool: Pool, key: str) -> None:
        rows, request = self.wanted_dags[key]
        group = (rows.data.name, request.learner)
        if (stored := self.folder.get("dags", key)) is not None:
            self.dags[key] = Attempt(records.stored_dag(stored.to_pylist()[0], rows.data))
            self.progress.skip(group)
            return
        limits = self.limits.not_counting(*DAG_IMPORTS)
        outcome = await pool.call(pool.dag, limits, learn_dag, request, self._ship(rows))
        self.dags[key] = outcome
        if not outcome.error:
            self.folder.put("dags", key, records.dag_record(request, rows.data, outcome))
        result = outcome.error or f"{len(outcome.value[0])} edges"
        message = f"{rows.data.name}, {request.learner} DAG: {result}"
        self.progress.advance(group, message, outcome.seconds, bool(outcome.error))

    async def _fit(
        self, pool: Pool, forests: StackingPool, task: Task, params: Mapping[str, Any]
    ) -> Attempt:
        neural = task.contender.method.neural
        try:
            estimator = task.contender.build(task.seed, params)
        except Exception as raised:  # a user's set_params can raise anything
            return Attempt(error=describe(raised))
        if isinstance(estimator, LayeredClassifier):
            return await forests.fit(estimator, neural, self._ship(task.rows), len(task.rows.train))
        dag_seconds = 0.0
        if task.dag_requests and (request := estimator.dag_request()):
            if (key := task.rows.dag_key(request)) not in self.dags:
                await self.learning[key]
            if error := self.dags[key].error:
                return Attempt(error=f"learning its DAG failed: {error}")
            edges, dag_seconds = self.dags[key].value
            estimator.set_params(dag=edges)
        role, rows = pool.neural if neural else pool.cpu, self._ship(task.rows)
        limits = fit_limits(self.limits, neural)
        outcome = await pool.call(role, limits, fit_and_predict, estimator, neural, rows)
        if outcome.error:
            return outcome
        # A method is charged for its DAG as if it had not shared it.
        fitted = replace(outcome.value, fit_seconds=outcome.value.fit_seconds + dag_seconds)
        return replace(outcome, value=fitted)

    def _finish(self, task: Task, params: Mapping[str, Any], outcome: Attempt) -> None:
        record = records.task_record(task, params, outcome)
        self.folder.put("tasks", task.key, record)
        failed = record["status"] == "failed"
        result = (
            f"failed: {record['error']}"
            if failed
            else f"{task.metric} {record['scores'][task.metric]:.3f}"
        )
        self.progress.advance(_group(task), f"{task.title}: {result}", outcome.seconds, failed)

    def _waves(self) -> Iterator[list[Task]]:
        if searched := [task for task in self.tasks if task.trials]:
            workers = self.capacity.workers
            size = workers * max(2, TRIALS_PER_WAVE_PER_WORKER // searched[0].trials)
            yield from (searched[start : start + size] for start in range(0, len(searched), size))

    def _search(self, tasks: list[Task]) -> list[Choice]:
        from tuning.runner import Job, run_searches  # ray.tune takes seconds to import
        from tuning.trial import Objective

        jobs = []
        for task in tasks:
            assert task.validation
            contender, rows, data = task.contender, task.validation, task.rows.data
            seed = task.seed if contender.seeded else None
            objective = Objective(
                partial(build_estimator, contender.estimator, seed, self._learned(task, rows)),
                partial(validation_score, task.metric, data.y[rows.held], len(data.labels)),
                self._ship(rows),
                contender.method.neural,
                fit_limits(self.limits, contender.method.neural),
            )
            jobs.append(
                Job(self._resumed_search(task), objective, partial(self._store_trial, task))
            )
        run_searches(jobs, self.capacity)
        choices = []
        for task, job in zip(tasks, jobs, strict=True):
            trials, stored = job.search.trials, job.search.stored
            self.progress.skip(_group(task), sum(trials[n] is stored.get(n) for n in trials))
            if best := job.search.best():
                choices.append((task, best.params))
            else:
                self._finish(
                    task, {}, Attempt(error=f"every trial failed; the first: {trials[0].error}")
                )
        return choices

    def _resumed_search(self, task: Task) -> Search:
        found = (self.folder.get("trials", _trial_key(task, n)) for n in range(task.trials))
        stored = [
            records.stored_trial(table.to_pylist()[0]) for table in found if table is not None
        ]
        return Search(
            task.contender.space,
            task.contender.defaults(),
            task.trials,
            task.seed,
            task.tuning.parallel_trials,
            task.tuning.early_stopping,
            {trial.number: trial for trial in stored},
        )

    def _store_trial(self, task: Task, trial: Trial) -> None:
        record = records.trial_record(trial, task.metric)
        self.folder.put("trials", _trial_key(task, trial.number), record)
        result = (
            trial.error or f"{trial.status}, validation {signed(task.metric, trial.score or 0):.3f}"
        )
        message = f"{task.title}, trial {trial.number}: {result}"
        self.progress.advance(_group(task), message, trial.seconds, bool(trial.error))

    def _learned(self, task: Task, rows: Partition) -> dict[DagRequest, Any]:
        outcomes = {request: self.dags[rows.dag_key(request)] for request in task.dag_requests}
        return {request: found.value[0] for request, found in outcomes.items() if not found.error}

    def _ship(self, rows: Partition) -> ShippedRows:
        data = rows.data
        if data.fingerprint not in self.tables:
            self.tables[data.fingerprint] = ray.put((data.X, data.features))
        table = self.tables[data.fingerprint]
        return ShippedRows(rows.training_key, table, rows.train, data.y[rows.train], rows.held)


def _group(task: Task) -> Group:
    return task.rows.data.name, task.contender.name


def _trial_key(task: Task, number: int) -> str:
    assert task.search_key
    return trial_key(task.search_key, number)


def _complete(work: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        has_loop = False
    else:
        has_loop = True
    if not has_loop:
        asyncio.run(work)
        return
    # A notebook's own loop is running in this thread, so ours needs another.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
    loop.close()
