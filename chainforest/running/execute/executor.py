"""Where a node's work is done. This executor is a plain loop in this process."""

import asyncio
import time
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from chainforest.budget import Deadline
from chainforest.data.columns.encoding.raw import RAW_FORMS
from chainforest.data.raw_table import raw_table
from chainforest.errors import describe
from chainforest.running.execute.shipped_rows import ShippedRows
from chainforest.running.plan.fits import Fit, Partition
from chainforest.running.plan.tasks import Task
from cluster.attempts import Attempt
from cluster.devices import Hardware
from cluster.fitting import Checkpoints, learn_dag, refit, run_fit
from rbcc.structure import DagRequest

RunTrial = Callable[[Any, Checkpoints | None], Awaitable[Attempt]]


class Executor:
    """It has no limits on time or memory, since it could not stop the work that passes one.
    Past its `deadline` it starts no more.

    No executor gets a test row's label: the graph's nodes do the scoring.
    """

    has_idle_worker = False

    def __init__(self, tasks: Iterable[Task] = (), deadline: Deadline | None = None) -> None:
        self.deadline, self._turn = deadline, asyncio.Lock()
        self.trial_seconds: dict[str, float] = {}  # by a final fit's key, those of its best trial
        self._tables: dict[str, Callable[[], Any]] = {}
        self._encodings: dict[Hashable, asyncio.Task[Attempt]] = {}
        self._forms: dict[str, set[str]] = defaultdict(set)
        self._most_encodings = 2
        for task in tasks:
            self._most_encodings = max(self._most_encodings, 2 * (2 + len(task.fitted_folds)))
            for rows in filter(None, (task.rows, task.validation, *task.fitted_folds)):
                self._forms[rows.key] |= {
                    member.contender.form for member in task.members or [task]
                }

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def close(self) -> None:
        """End the work that goes on outside the event loop."""

    @property
    def workers(self) -> int:
        return 1

    def kind_of_worker(self, hardware: Hardware) -> Hashable:
        return None

    def expect(self, fits: Iterable[Fit], widths: Mapping[str, tuple[int, Hardware]]) -> None:
        """Hear of the fits to come, and by a node's key how many workers it could keep busy."""

    def ended(self, key: str) -> None:
        """Hear that a node has ended."""

    async def call(
        self, work: Callable[..., Any], *arguments: Any, limited: bool = True
    ) -> Attempt:
        async with self._turn:  # so that the loop runs between two calls, and can be stopped
            await asyncio.sleep(0)
        if self.deadline and self.deadline.left <= 0:
            await asyncio.Future()  # until the graph cancels it
        start = time.perf_counter()
        try:
            outcome = Attempt(work(*arguments))
        except Exception as error:
            outcome = Attempt(error=describe(error), traceback=traceback.format_exc())
        return replace(outcome, seconds=time.perf_counter() - start)

    async def learn_dag(self, request: DagRequest, rows: Partition) -> Attempt:
        return await self.call(learn_dag, request, self._dag_rows(rows))

    async def fit(self, fit: Fit, estimator: Any) -> Attempt:
        rows = await self._encoded(fit.rows, fit.contender.form)
        return await self.call(run_fit, estimator, fit.contender.hardware, rows)

    async def learn_encoder(self, rows: Partition, forms: list[str]) -> Attempt:
        """Its value is the encoder, and by form the rows for `refit`."""
        shipped = self._shipped(rows, max(forms, key=lambda form: form in RAW_FORMS))
        outcome = await self._fetch(Hardware(), ShippedRows.with_encoder, shipped, forms)
        if outcome.error:
            return outcome
        encoder, X = outcome.value
        by_form = {f: replace(shipped, form=f, encoded=self._shared((X[f], None))) for f in forms}
        return replace(outcome, value=(encoder, by_form))

    async def refit(self, estimator: Any, hardware: Hardware, rows: ShippedRows) -> Attempt:
        """Its value is the fitted estimator."""
        return await self._fetch(hardware, refit, estimator, hardware, rows)

    @asynccontextmanager
    async def searching(self, task: Task, width: Callable[[], int]) -> AsyncIterator[RunTrial]:
        """Gives what runs the task's trials, of which `width()` could be under way at once."""
        assert task.validation
        rows = await self._encoded(task.validation, task.contender.form)
        hardware = task.contender.hardware
        yield lambda estimator, checkpoints: self.call(
            run_fit, estimator, hardware, rows, checkpoints
        )

    async def _fetch(self, hardware: Hardware, work: Callable[..., Any], *given: Any) -> Attempt:
        """For work whose value outlives the executor."""
        return await self.call(work, *given)

    def _shared(self, value: Any) -> Callable[[], Any]:
        """What gives a worker the value, which many fits read."""
        return lambda: value

    def _shipped(self, rows: Partition, form: str) -> ShippedRows:
        data = rows.data
        X, features, raw = raw_table(data) if form in RAW_FORMS else (data.X, data.features, "")
        if (name := data.fingerprint + raw) not in self._tables:
            self._tables[name] = self._shared((X, features))
        table, y = self._tables[name], data.y[rows.train]
        key = f"{rows.training_key} {rows.context_key} {form}{raw}"
        return ShippedRows(key, rows.target, table, rows.train, y, rows.held, form, rows.context)

    def _dag_rows(self, rows: Partition) -> ShippedRows:
        return self._shipped(rows, "words" if rows.data.has_text else "dense")

    async def _encoded(self, rows: Partition, form: str) -> ShippedRows:
        """Text and generated features are costly, so each is made once for all fits on the rows.

        Tasks start in the order of their splits, so only the latest split's encodings are kept.
        If one fails, each fit tries for itself, and so records the cause.
        """
        shipped = self._shipped(rows, form)
        is_generated = form == "generated"
        if form in RAW_FORMS or not (is_generated or rows.data.has_text):
            return shipped
        shared = self._forms[rows.key] - {"generated", *RAW_FORMS}
        forms = {form} if is_generated else {form} | shared
        if (key := (rows.key, rows.context_key, *sorted(forms))) not in self._encodings:
            self._encodings[key] = asyncio.create_task(self._encode(shipped, sorted(forms)))
            if len(self._encodings) > self._most_encodings:
                del self._encodings[next(iter(self._encodings))]
        if (outcome := await self._encodings[key]).error:
            return shipped
        seconds = outcome.seconds if is_generated else 0.0
        return replace(shipped, encoded=outcome.value[form], feature_seconds=seconds)

    async def _encode(self, rows: ShippedRows, forms: list[str]) -> Attempt:
        """The result passes through the driver, as what it holds cannot be lost with a node."""
        outcome = await self.call(ShippedRows.in_forms, rows, forms, limited=False)
        if outcome.error:
            return outcome
        return replace(outcome, value={f: self._shared(pair) for f, pair in outcome.value.items()})
