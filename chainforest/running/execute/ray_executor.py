"""The executor of `run`: trials go to Ray Tune, and all other work to the pool."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import ray

from chainforest.budget import Deadline
from chainforest.running.execute.executor import Executor, RunTrial
from chainforest.running.plan.fits import Fit, Partition
from chainforest.running.plan.tasks import Task
from cluster.attempts import Attempt, Limits
from cluster.devices import Hardware
from cluster.fitting import DAG_IMPORTS, fit_limits, learn_dag, pickled, run_fit
from cluster.pool import Pool
from cluster.stacking_pool import StackingPool
from rbcc.structure import DagRequest
from stacking.base import LayeredClassifier

if TYPE_CHECKING:
    from tuning.runner import TrialRunner


class RayExecutor(Executor):
    def __init__(
        self, tasks: list[Task], pool: Pool, limits: Limits, deadline: Deadline | None
    ) -> None:
        super().__init__(tasks, deadline)
        self.pool, self.limits = pool, limits
        self._forests, self._stack = StackingPool(pool, limits), ExitStack()
        self._trials: TrialRunner | None = None
        self._widths: dict[str, tuple[int, Hardware]] = {}
        self._wanted: Counter[bool] = Counter()  # by whether the work takes a GPU
        for member in (member for task in tasks for member in task.members or [task]):
            for module in (*member.contender.user_modules, *member.goal.user_modules):
                ray.cloudpickle.register_pickle_by_value(module)

    async def __aenter__(self) -> Self:
        await self.pool.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.pool.__aexit__()

    def close(self) -> None:
        self._stack.close()

    @property
    def workers(self) -> int:
        return self.pool.capacity.workers

    @property
    def has_idle_worker(self) -> bool:  # type: ignore[override]
        return self.pool.spare > 0

    def kind_of_worker(self, hardware: Hardware) -> Hashable:
        return self.pool.role_for(hardware)

    def expect(self, fits: Iterable[Fit], widths: Mapping[str, tuple[int, Hardware]]) -> None:
        """Returns once the cluster has the workers that the run asks for."""
        self._widths |= widths
        for width, hardware in widths.values():
            self._want(width, hardware)
        self.pool.capacity.await_workers(self.deadline.left if self.deadline else None)
        # Those with one first forest can share it.
        for fit in (fit for fit in fits if isinstance(fit.contender.estimator, LayeredClassifier)):
            with suppress(Exception):  # it fails again in its turn, and is recorded then
                self._forests.expect(
                    fit.estimator(), self._shipped(fit.rows, fit.contender.form).key
                )

    def ended(self, key: str) -> None:
        if key in self._widths:
            width, hardware = self._widths.pop(key)
            self._want(-width, hardware)

    async def call(
        self, work: Callable[..., Any], *arguments: Any, limited: bool = True
    ) -> Attempt:
        limits = self.limits if limited else Limits()
        return await self.pool.call(self.pool.cpu, limits, work, *arguments)

    async def learn_dag(self, request: DagRequest, rows: Partition) -> Attempt:
        limits = self.limits.not_counting(*DAG_IMPORTS)
        return await self.pool.call(self.pool.dag, limits, learn_dag, request, self._dag_rows(rows))

    async def fit(self, fit: Fit, estimator: Any) -> Attempt:
        rows, hardware = await self._encoded(fit.rows, fit.contender.form), fit.contender.hardware
        if isinstance(estimator, LayeredClassifier):
            return await self._forests.fit(estimator, hardware, rows, len(rows.train))
        role, limits = self.pool.role_for(hardware), fit_limits(self.limits, estimator, hardware)
        took = self.trial_seconds.pop(fit.key, 0)
        return await self.pool.call(role, limits, run_fit, estimator, hardware, rows, seconds=took)

    @asynccontextmanager
    async def searching(self, task: Task, width: Callable[[], int]) -> AsyncIterator[RunTrial]:
        from tuning.runner import TrialRunner  # ray.tune takes seconds to import

        assert task.validation
        contender = task.contender
        rows = await self._encoded(task.validation, contender.form)
        if self._trials is None:
            self._trials = self._stack.enter_context(TrialRunner(self.pool).serving())
        limits = fit_limits(self.limits, contender.estimator, contender.hardware)
        with self._trials.search(width):
            yield partial(self._trials.run, limits, contender.hardware, rows)

    async def _fetch(self, hardware: Hardware, work: Callable[..., Any], *given: Any) -> Attempt:
        outcome = await self.pool.call(
            self.pool.role_for(hardware), self.limits, pickled, work, *given
        )
        return (
            outcome
            if outcome.error
            else replace(outcome, value=ray.cloudpickle.loads(outcome.value))
        )

    def _want(self, more: int, hardware: Hardware) -> None:
        self._wanted[hardware.takes_gpu] += more
        self.pool.capacity.want(self._wanted.total(), self._wanted[True])

    def _shared(self, value: Any) -> Callable[[], Any]:
        return partial(ray.get, ray.put(value))
