"""A run's work as one graph. A node starts when the nodes that it needs have ended."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from chainforest.running.execute.executor import Executor
from chainforest.running.execute.progress import Progress
from cluster.attempts import Attempt
from reports.store.pieces import Store

POLL_SECONDS, WIDENING_SECONDS = 0.05, 0.5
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
Batch = Sequence[tuple[Iterable[Node], Callable[[], int]]]


class Graph:
    """`ended` has the outcome of every node that has ended, failed ones too, by its key."""

    def __init__(self, store: Store) -> None:
        self.store, self.executor, self.progress = store, Executor(), Progress({})
        self.ended: dict[str, Attempt] = {}
        self._running: dict[str, asyncio.Task[Attempt]] = {}
        self._may_learn = False

    def has(self, node: Node) -> bool:
        return node.key in self.ended or node.stored(self.store) is not None

    def derive(self, nodes: Iterable[Node], progress: Progress | None = None) -> None:
        """End those of `nodes` that need no new fit, here in this process."""

        async def one_by_one() -> None:
            for node in nodes:
                await self.outcome(node)

        self.executor, self.progress, self._may_learn = Executor(), progress or Progress({}), False
        with self.progress:
            _complete(one_by_one())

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
        # Closed out here, since a KeyboardInterrupt inside a task can cut the loop's cleanup short.
        with progress, closing(executor):
            _complete(self._run(batches, seconds))

    def outcome(self, node: Node) -> asyncio.Task[Attempt]:
        """Every task starts here, so that a run that stops can cancel them all."""
        if node.key not in self._running:
            task = self._running[node.key] = asyncio.create_task(self._compute(node))
            task.add_done_callback(partial(self._forget, node.key))
        return self._running[node.key]

    def _forget(self, key: str, task: asyncio.Task[Attempt]) -> None:
        del self._running[key]
        if not task.cancelled():
            task.exception()  # the first error ends the run, and asyncio would print the others

    async def _compute(self, node: Node) -> Attempt:
        ended = self.ended.get(node.key)
        if ended and (ended.error or not node.is_large):
            return ended
        if (value := node.stored(self.store)) is not None:
            self.progress.skip(node.key)
            return self._end(node, Attempt(value))
        if node.learns and not self._may_learn:
            return _NOT_FITTED
        needs = await node.needs(self)
        for need in sorted(needs, key=lambda need: -need.estimate):
            self.outcome(need)  # the longest starts first
        needed = await asyncio.gather(*map(self.outcome, needs))
        if any(outcome is _NOT_FITTED for outcome in needed):
            return _NOT_FITTED
        outcome = await node.run(self, needed)
        self.progress.advance(node.key, node.summary(outcome), outcome.seconds, bool(outcome.error))
        return self._end(node, outcome)

    def _end(self, node: Node, outcome: Attempt) -> Attempt:
        self.ended[node.key] = replace(outcome, value=None) if node.is_large else outcome
        self.executor.ended(node.key)
        return outcome

    async def _run(self, batches: Iterable[Batch], seconds: float | None) -> None:
        started: list[asyncio.Task[None]] = []
        async with self.executor:
            try:
                async with asyncio.timeout(seconds) as deadline:
                    for batch in batches:
                        started += [asyncio.create_task(self._feed(*queue)) for queue in batch]
                        await self._until_a_worker_idles(started)
                    await asyncio.gather(*started)
            except TimeoutError:
                if not deadline.expired():
                    raise
            finally:
                for task in (left := [*started, *self._running.values()]):
                    task.cancel()
                await asyncio.gather(*left, return_exceptions=True)

    async def _feed(self, nodes: Iterable[Node], width: Callable[[], int]) -> None:
        """A node is taken only when there is room for it. The width grows with the cluster."""
        running = set()
        for node in nodes:
            running.add(self.outcome(node))
            while len(running) >= width():
                ended, running = await asyncio.wait(
                    running, timeout=WIDENING_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                await asyncio.gather(*ended)
        await asyncio.gather(*running)

    async def _until_a_worker_idles(self, started: list[asyncio.Task[None]]) -> None:
        """For two polls, since one may fall between a node's end and the next one's start."""
        idle_polls = 0
        while idle_polls < 2 and (running := [task for task in started if not task.done()]):
            for task in (await asyncio.wait(running, timeout=POLL_SECONDS))[0]:
                task.result()
            idle_polls = idle_polls + 1 if self.executor.has_idle_worker else 0


def _complete(work: Coroutine[Any, Any, None]) -> None:
    if not _has_running_loop():
        return asyncio.run(work)
    # A notebook's loop is running in this thread, so ours needs another.
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
    loop.close()


def _has_running_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
