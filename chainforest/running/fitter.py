"""Run fits on the pool, each key once, and store what they leave."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from chainforest.running.dags import Dags
from chainforest.running.fits import Fit
from chainforest.running.shipping import Shipper
from chainforest.running.stored_fits import store_outcome, stored_prediction
from cluster.attempts import Attempt, Limits
from cluster.errors import describe
from cluster.fitting import fit_limits, run_fit
from cluster.pool import Pool
from cluster.stacking_pool import StackingPool
from reports.store.pieces import Store
from stacking.base import LayeredClassifier


class Fitter:
    def __init__(
        self, pool: Pool, store: Store, shipper: Shipper, dags: Dags, limits: Limits
    ) -> None:
        self.pool, self.store, self.shipper, self.dags = pool, store, shipper, dags
        self.limits, self.forests = limits, StackingPool(pool, limits)
        self._running: dict[str, asyncio.Task[Attempt]] = {}

    def expect(self, fits: Iterable[Fit]) -> None:
        """Name the fits that will come, so that those with one first forest can share it."""
        layered = {f.key: f for f in fits if isinstance(f.contender.estimator, LayeredClassifier)}
        for key, fit in layered.items():
            if not self.store.get_fit(key):
                with suppress(Exception):  # it fails again in its turn, and is recorded then
                    rows = self.shipper.ship(fit.rows, fit.contender.form)
                    self.forests.expect(fit.estimator(), rows.key)

    async def outcome(self, fit: Fit) -> Attempt:
        """Its value is the fit's `Prediction`, which is in the store by then."""
        if fit.key not in self._running:
            if stored := stored_prediction(self.store, fit):
                return Attempt(stored)
            self._running[fit.key] = asyncio.create_task(self._run_and_store(fit))
        return await self._running[fit.key]

    async def _run_and_store(self, fit: Fit) -> Attempt:
        outcome = await self._run(fit)
        if outcome.error:
            return outcome  # and stays among the running, for other tasks that need this fit
        del self._running[fit.key]
        return replace(outcome, value=store_outcome(self.store, fit, outcome))

    async def _run(self, fit: Fit) -> Attempt:
        pool, hardware = self.pool, fit.contender.hardware
        rows = await self.shipper.ship_encoded(pool, fit.rows, fit.contender.form)
        try:
            estimator = fit.estimator()
        except Exception as raised:  # a user's set_params can raise anything
            return Attempt(error=describe(raised))
        if isinstance(estimator, LayeredClassifier):
            return await self.forests.fit(estimator, hardware, rows, len(rows.train))
        dag_seconds = 0.0
        if hasattr(estimator, "dag_request") and (request := estimator.dag_request()):
            dag = await self.dags.outcome(pool, fit.rows, request)
            if dag.error:
                return Attempt(error=f"learning its DAG failed: {dag.error}")
            edges, dag_seconds = dag.value
            estimator.set_params(dag=edges)
        limits = fit_limits(self.limits, estimator, hardware)
        outcome = await pool.call(
            pool.role_for(hardware), limits, run_fit, estimator, hardware, rows
        )
        if outcome.error:
            return outcome
        # A method is charged for its DAG as if it had not shared it.
        seconds = outcome.value.fit_seconds + dag_seconds
        return replace(outcome, value=replace(outcome.value, fit_seconds=seconds))
