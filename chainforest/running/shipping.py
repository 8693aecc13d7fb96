"""What travels to the workers. A test row's label never does: the driver does the scoring."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import Any

import ray

from chainforest.running.fits import Partition
from chainforest.running.shipped_rows import ShippedRows
from chainforest.running.tasks import Task
from cluster.attempts import Attempt, Limits
from cluster.pool import Pool


class Shipper:
    """Puts each data set's features in Ray's object store once, and has its text encoded.

    Text is costly to encode, so one worker does that for all the methods on the same rows. Tasks
    start in the order of their splits, so only the latest split's encodings are kept.
    """

    def __init__(self, tasks: list[Task]) -> None:
        self._tables: dict[str, Any] = {}
        self._forms: dict[str, set[str]] = defaultdict(set)
        for task in tasks:
            for rows in filter(None, (task.rows, task.validation, *task.folds)):
                self._forms[rows.key] |= {own.contender.form for own in task.members or [task]}
        self._encodings: dict[str, asyncio.Task[Attempt]] = {}
        self._most_kept = 2 + max(len(task.folds) for task in tasks)

    def ship(self, rows: Partition, form: str) -> ShippedRows:
        data = rows.data
        if data.fingerprint not in self._tables:
            self._tables[data.fingerprint] = ray.put((data.X, data.features))
        table, y = self._tables[data.fingerprint], data.y[rows.train]
        return ShippedRows(rows.training_key, rows.target, table, rows.train, y, rows.held, form)

    async def ship_encoded(self, pool: Pool, rows: Partition, form: str) -> ShippedRows:
        """If the encoding fails, each fit tries for itself, and so records the cause."""
        shipped = self.ship(rows, form)
        if not rows.data.has_text:
            return shipped
        if rows.key not in self._encodings:
            work = self._encode(pool, shipped, sorted(self._forms[rows.key]))
            self._encodings[rows.key] = asyncio.create_task(work)
            if len(self._encodings) > self._most_kept:
                del self._encodings[next(iter(self._encodings))]
        encoding = self._encodings[rows.key]
        outcome = encoding.result() if encoding.done() else await encoding
        return shipped if outcome.error else replace(shipped, encoded=outcome.value[form])

    async def _encode(self, pool: Pool, rows: ShippedRows, forms: list[str]) -> Attempt:
        """The result passes through the driver, as what it holds cannot be lost with a node."""
        outcome = await pool.call(pool.cpu, Limits(), ShippedRows.in_forms, rows, forms)
        if outcome.error:
            return outcome
        return Attempt({form: ray.put(pair) for form, pair in outcome.value.items()})
