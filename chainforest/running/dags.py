"""Label DAGs: each is learned once for its training rows, by an actor, and then stored."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any

from chainforest.data import Dataset
from chainforest.running.fits import Partition
from chainforest.running.progress import Group, Progress
from chainforest.running.shipping import Shipper
from chainforest.running.tasks import Task
from chainforest.versions import libraries_text
from cluster.attempts import Attempt, Limits
from cluster.fitting import DAG_IMPORTS, learn_dag
from cluster.pool import Pool
from rbcc.graph import Edge
from rbcc.structure import DagRequest
from reports.store.pieces import Store

Wanted = dict[str, tuple[Partition, DagRequest]]


def planned_dags(tasks: Iterable[Task]) -> Wanted:
    """All that a search or a final fit may ask for. An inner fold's is learned when it asks."""
    return {
        rows.dag_key(request): (rows, request)
        for task in tasks
        for rows in filter(None, (task.validation, task.rows))
        for request in task.dag_requests
    }


def dag_group(rows: Partition, request: DagRequest) -> Group:
    return rows.data.name, request.learner


class Dags:
    """An outcome's value is the edges, and the seconds that learning them took."""

    def __init__(
        self, planned: Wanted, store: Store, shipper: Shipper, limits: Limits, progress: Progress
    ) -> None:
        self.planned, self.store, self.shipper, self.progress = planned, store, shipper, progress
        self.limits = limits.not_counting(*DAG_IMPORTS)
        self._outcomes: dict[str, Attempt] = {}
        self._learning: dict[str, asyncio.Task[None]] = {}

    def learn_planned(self, pool: Pool) -> list[Awaitable[Attempt]]:
        return [self.outcome(pool, *wanted) for wanted in self.planned.values()]

    async def outcome(self, pool: Pool, rows: Partition, request: DagRequest) -> Attempt:
        if (key := rows.dag_key(request)) not in self._outcomes:
            if key not in self._learning:
                self._learning[key] = asyncio.create_task(self._learn(pool, key, rows, request))
            await self._learning[key]
        return self._outcomes[key]

    def learned(self, rows: Partition, requests: Iterable[DagRequest]) -> dict[DagRequest, Any]:
        outcomes = {request: self._outcomes[rows.dag_key(request)] for request in requests}
        return {request: found.value[0] for request, found in outcomes.items() if not found.error}

    async def _learn(self, pool: Pool, key: str, rows: Partition, request: DagRequest) -> None:
        group, is_counted = dag_group(rows, request), key in self.planned
        if (stored := self.store.get("dags", key)) is not None:
            self._outcomes[key] = Attempt(_stored_dag(stored.to_pylist()[0], rows.data))
            self.progress.skip(group, is_counted)
            return
        shipped = self.shipper.ship(rows, "words" if rows.data.has_text else "dense")
        outcome = await pool.call(pool.dag, self.limits, learn_dag, request, shipped)
        self._outcomes[key] = outcome
        if not outcome.error:
            self.store.put("dags", key, _record(request, rows.data, outcome))
        if is_counted:
            result = outcome.error or f"{len(outcome.value[0])} edges"
            message = f"{rows.data.name}, {request.learner} DAG: {result}"
            self.progress.advance(group, message, outcome.seconds, bool(outcome.error))


def _record(request: DagRequest, data: Dataset, outcome: Attempt) -> dict[str, Any]:
    edges, seconds = outcome.value
    named = [
        {"parent": data.labels[parent], "child": data.labels[child]} for parent, child in edges
    ]
    origin = {"seconds": seconds, "node": outcome.node, "libraries": libraries_text()}
    return {**vars(request), "edges": named, **origin}


def _stored_dag(record: dict[str, Any], data: Dataset) -> tuple[list[Edge], float]:
    column = {label: place for place, label in enumerate(data.labels)}
    return [(column[e["parent"]], column[e["child"]]) for e in record["edges"]], record["seconds"]
