"""A pool of Ray actors that grows, shrinks and replaces its dead as the queued work requires."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError

from cluster.attempts import TRIES, Attempt, Limits, after_death, attempt
from cluster.errors import describe
from cluster.resources import WATCH_SECONDS, Capacity, Watch
from cluster.session import ClusterError


class _Actor:
    def ready(self) -> None:
        """Answers once Ray has placed and started the actor."""

    def run(self, limits: Limits, work: Callable[..., Any], *arguments: Any) -> Attempt:
        return attempt(limits, work, *arguments)


@ray.remote(num_cpus=1)
class DagActor(_Actor):
    """Learns label DAGs. With none left to learn, it goes on to fit."""


@ray.remote(num_cpus=1)
class PoolWorker(_Actor):
    """Grows forests, assembles cascades and fits every other estimator."""


@dataclass(frozen=True)
class Role:
    actor: Any
    gpus: float = 0.0


class Pool:
    """At most `capacity.workers` actors, of whichever roles have work waiting.

    Work is handed only to an actor that is up, so none waits on one that Ray cannot place.
    """

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.dag, self.cpu = Role(DagActor), Role(PoolWorker)
        self.neural = Role(PoolWorker, capacity.gpu_share)
        self._waiting: dict[Role, deque[asyncio.Future[Any]]] = {
            role: deque() for role in (self.dag, self.neural, self.cpu)
        }
        self._idle: dict[Role, list[Any]] = defaultdict(list)
        self._starting: dict[Role, dict[Any, asyncio.Task[None]]] = defaultdict(dict)
        self._roles: dict[Any, Role] = {}
        self._counts: Counter[Role] = Counter()
        self._failed_starts = 0

    async def __aenter__(self) -> Self:
        self._watcher = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watcher.cancel()
        for actor in list(self._roles):
            self._retire(actor)

    @property
    def spare(self) -> int:
        """How many workers have nothing to do and nothing waiting for them."""
        unoccupied = sum(map(len, [*self._idle.values(), *self._starting.values()]))
        waiting = sum(map(len, self._waiting.values()))
        return max(0, self.capacity.workers - (len(self._roles) - unoccupied) - waiting)

    async def call(
        self, role: Role, limits: Limits, work: Callable[..., Any], *arguments: Any
    ) -> Attempt:
        """Run `work(*arguments)` on an actor, and again on another if that one dies."""
        deaths = 0
        while True:
            granted = asyncio.get_running_loop().create_future()
            self._waiting[role].append(granted)
            self._balance()
            actor, start = await granted, time.monotonic()
            try:
                outcome = await actor.run.remote(limits, work, *arguments)
            except RayTaskError as error:  # the work or its result could not be carried
                outcome = Attempt(error=describe(error.cause))
            except RayError as error:
                deaths += 1
                self._retire(actor)
                for idle in self._idle.values():  # they may have died with the same node
                    while idle:
                        self._retire(idle.pop())
                outcome = after_death(limits, time.monotonic() - start, deaths, error)
            if actor in self._roles:
                if outcome.spoiled:
                    self._retire(actor)
                else:
                    self._idle[role].append(actor)
            self._balance()
            if outcome:
                return outcome

    def _balance(self) -> None:
        for role, waiting in self._waiting.items():
            while waiting and (self._idle[role] or self._borrow(role)):
                if not (granted := waiting.popleft()).done():
                    granted.set_result(self._idle[role].pop())
        for role, waiting in self._waiting.items():
            most = self.capacity.gpu_slots if role.gpus else self.capacity.workers
            while len(waiting) > len(self._starting[role]) and self._counts[role] < most:
                if len(self._roles) >= self.capacity.workers and not self._retire_one_unneeded():
                    return
                actor = role.actor.options(
                    num_gpus=role.gpus, scheduling_strategy="SPREAD"
                ).remote()
                self._roles[actor] = role
                self._counts[role] += 1
                self._starting[role][actor] = asyncio.create_task(self._start(role, actor))

    def _borrow(self, role: Role) -> bool:
        """Take an idle actor that needs the same resources. A new one would import for seconds."""
        other = {self.dag: self.cpu, self.cpu: self.dag}.get(role)
        if other is None or not self._idle[other] or self._waiting[other]:
            return False
        self._idle[role].append(actor := self._idle[other].pop())
        self._roles[actor] = role
        self._counts.update({role: 1, other: -1})
        return True

    async def _start(self, role: Role, actor: Any) -> None:
        try:
            await actor.ready.remote()
        except RayError as error:
            del self._starting[role][actor]
            self._retire(actor)
            self._failed_starts += 1
            if self._failed_starts >= TRIES * self.capacity.workers:
                self._give_up(role, f"Workers cannot start. Is chainforest on every node? {error}")
        else:
            del self._starting[role][actor]
            self._idle[role].append(actor)
            self._failed_starts = 0
        self._balance()

    def _retire_one_unneeded(self) -> bool:
        for role, waiting in self._waiting.items():
            if len(self._starting[role]) > len(waiting):
                self._retire(next(reversed(self._starting[role])))
                return True
            if self._idle[role]:
                self._retire(self._idle[role].pop())
                return True
        return False

    def _retire(self, actor: Any) -> None:
        if (role := self._roles.pop(actor, None)) is None:
            return
        self._counts[role] -= 1
        if starting := self._starting[role].pop(actor, None):
            starting.cancel()
        ray.kill(actor)

    def _give_up(self, role: Role, reason: str) -> None:
        while self._waiting[role]:
            if not (granted := self._waiting[role].popleft()).done():
                granted.set_exception(ClusterError(reason))

    async def _watch(self) -> None:
        """After a node is lost, other roles may hold the CPUs that are left, or none are left."""
        watches = {role: Watch() for role in self._waiting}
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            for role, waiting in self._waiting.items():
                is_stuck = bool(waiting) and 0 < self._counts[role] == len(self._starting[role])
                while is_stuck and self._retire_one_unneeded():
                    pass
                self._balance()
                try:
                    watches[role].check(is_stuck, role.gpus)
                except ClusterError as error:
                    self._give_up(role, str(error))
