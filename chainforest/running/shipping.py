"""What travels to the workers. A test row's label never does: the driver does the scoring."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import ray

from chainforest.data import Encoder
from chainforest.data.columns.encoder import encode
from chainforest.running.fits import Partition
from chainforest.running.plan import Task
from cluster.attempts import Attempt, Limits
from cluster.pool import Pool
from cluster.responses import Target


@dataclass(frozen=True, eq=False)
class ShippedRows:
    """`table` refers to the features and their descriptions, which the object store holds once.

    A worker encodes the rows in `form` itself, unless `encoded` refers to the result.
    """

    training_key: str
    target: Target
    table: Any
    train: np.ndarray
    y: np.ndarray
    held: np.ndarray
    form: str
    encoded: Any = None

    @property
    def key(self) -> str:
        return f"{self.training_key} {self.form}"

    def training(self) -> tuple[Any, np.ndarray]:
        return self._rows(0, self.train), self.y.astype(np.int64)

    def held_out(self) -> Any:
        return self._rows(1, self.held)

    def in_forms(self, forms: Iterable[str]) -> dict[str, tuple[Any, Any]]:
        X, features = self._table
        return encode(features, X[self.train], self.y, X[self.held], forms)

    def _rows(self, side: int, rows: np.ndarray) -> Any:
        if self.encoded is None:
            return self._encoder.transform(self._table[0][rows])
        return ray.get(self.encoded)[side].copy()  # an estimator may write to its input

    @cached_property
    def _table(self) -> Any:
        return ray.get(self.table)

    @cached_property
    def _encoder(self) -> Encoder:
        X, features = self._table
        return Encoder(features, self.form).fit(X[self.train], self.y)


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
                self._forms[rows.key].add(task.contender.form)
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
