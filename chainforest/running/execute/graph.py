"""A run's work as one graph. A node starts when the nodes that it needs have ended."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from chainforest.running.execute.executor import Executor
from chainforest.running.execute.progress import Progress
from cluster.attempts import Attempt
from cluster.loops import complete, in_lanes
from reports.store.pieces import Store

POLL_SECONDS = 0.05
_NOT_FITTED = Attempt(error="it has yet to be fitted")


class Node:
    """A piece of work. Nodes with equal keys are the same work, which is done once."""

    # Whether it learns from rows, and does not only derive something from other nodes.
    learns = False
    # Whether its value is too large to hold, so that later nodes read it from the store.
    is_large = False

    @property
    def key(self) -> str:
        raise NotImplementedError

    @property
    def estimate(self) -> float:
        """Seconds on one core."""
        return 0.0

    def stored(self, store: Store) -> Any:
        """Its value, if the store has it. Otherwise None."""
        raise NotImplementedError

    async def needs(self, graph: "Graph") -> Sequence["Node"]:
        """The nodes to wait for. They may depend on another's value, as fits do on a search's."""
        return ()

    async def run(self, graph: "Graph", needed: list[Attempt]) -> Attempt:
        """Do the work and store its value. `needed` follows `needs`, and may hold failures."""
        raise NotImplementedError

    def summary(self, outcome: Attempt) -> str:
        """A line for the progress display."""
        return ""


# Some queues of nodes, each with how many of its nodes may be under way at once.
Batch = Sequence[tuple[Iterator[Node], Callable[[], int]]]


class Graph:
    """`ended` has the outcome of every node that has ended, failed ones too, by its key."""

    def __init__(self, store: Store) -> None:
        self.store, self.executor, self.progress = store, Executor(), Progress({})
        self.ended: dict[str, Attempt] = {}
        self._running: dict[str, asyncio.Task[Attempt]] = {}
        self._may_learn = False

    def has(self, node: Node) -> bool:
        return node.key in self.ended or node.stored(self.store) is not None

    def derive(self, nodes: Iterable[Node]) -> None:
        """End those of `nodes` that need no new fit, here in this process."""

        async def one_by_one() -> None:
            for node in nodes:
                await self.outcome(node)

        self.executor, self.progress, self._may_learn = Executor(), Progress({}), False
        complete(one_by_one())

    def run(
        self,
        batches: Iterable[Batch],
        executor: Executor,
        progress: Progress,
        seconds: float | None = None,
    ) -> None:
        """End the nodes of each batch, or as many as `seconds` allow.

        The next batch starts as soon as a worker has nothing to do.
        """
        self.executor, self.progress, self._may_learn = executor, progress, True
        with progress:
            complete(self._run(batches, seconds))

    async def outcome(self, node: Node) -> Attempt:
        ended = self.ended.get(node.key)
        if ended and (ended.error or not node.is_large):
            return ended
        if node.key not in self._running:
            if (value := node.stored(self.store)) is not None:
                self.progress.skip(node.key)
                return self._end(node, Attempt(value))
            if node.learns and not self._may_learn:
                return _NOT_FITTED
            self._running[node.key] = asyncio.create_task(self._compute(node))
        return await self._running[node.key]

    async def _compute(self, node: Node) -> Attempt:
        try:
            needs = await node.needs(self)
            longest_first = sorted(needs, key=lambda need: -need.estimate)
            outcomes = await asyncio.gather(*map(self.outcome, longest_first))
            if any(outcome is _NOT_FITTED for outcome in outcomes):
                return _NOT_FITTED
            by_key = {need.key: found for need, found in zip(longest_first, outcomes, strict=True)}
            outcome = await node.run(self, [by_key[need.key] for need in needs])
        finally:
            del self._running[node.key]
        self.progress.advance(node.key, node.summary(outcome), outcome.seconds, bool(outcome.error))
        return self._end(node, outcome)

    def _end(self, node: Node, outcome: Attempt) -> Attempt:
        self.ended[node.key] = replace(outcome, value=None) if node.is_large else outcome
        self.executor.ended(node.key)
        return outcome

    async def _run(self, batches: Iterable[Batch], seconds: float | None) -> None:
        async def lane(queue: Iterator[Node]) -> None:
            for node in queue:
                await self.outcome(node)

        started: list[asyncio.Task[None]] = []
        async with self.executor:
            try:
                async with asyncio.timeout(seconds) as deadline:
                    for batch in batches:
                        lanes = (in_lanes(partial(lane, nodes), width) for nodes, width in batch)
                        started += map(asyncio.create_task, lanes)
                        await self._until_a_worker_idles(started)
                    await asyncio.gather(*started)
            except TimeoutError:
                if not deadline.expired():
                    raise
            finally:
                for task in (left := [*started, *self._running.values()]):
                    task.cancel()
                await asyncio.gather(*left, return_exceptions=True)
                self._running.clear()

    async def _until_a_worker_idles(self, started: list[asyncio.Task[None]]) -> None:
        """For two polls, since one may fall between a node's end and the next one's start."""
        idle_polls = 0
        while idle_polls < 2 and (running := [task for task in started if not task.done()]):
            for task in (await asyncio.wait(running, timeout=POLL_SECONDS))[0]:
                task.result()
            idle_polls = idle_polls + 1 if self.executor.has_idle_worker else 0
