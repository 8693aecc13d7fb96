"""A pool of Ray actors that grows, shrinks and replaces its dead as the queued work requires."""

import asyncio
import time
from bisect import insort
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError

from chainforest.errors import describe
from cluster.attempts import TRIES, Attempt, Limits, after_death, attempt, load
from cluster.devices import Hardware, hide_gpus
from cluster.resources import REFRESH_SECONDS, Capacity, Watch
from cluster.session import ClusterError

IDLE_SECONDS = 10  # after which a worker on a cluster ends, so that its node may go
WORKER_IMPORTS = ("cluster.stacking_pool",)


@ray.remote
class PoolWorker:
    """Learns label DAGs, grows forests, assembles cascades and fits every other estimator."""

    def __init__(self, hides_gpus: bool) -> None:
        if hides_gpus:
            hide_gpus()

    def ready(self, *modules: str) -> None:
        """Answers once Ray has placed and started the actor, and it has imported these."""
        load(*WORKER_IMPORTS, *modules)

    def run(self, limits: Limits, work: Callable[..., Any], *arguments: Any) -> Attempt:
        return attempt(limits, work, *arguments)


@dataclass(frozen=True)
class Role:
    """Ray's dashboard and the process list show its work under the `title`."""

    title: str = "PoolWorker"
    gpus: float = 0.0
    hides_gpus: bool = False


class _Turn(asyncio.Future[Any]):
    """A place in a queue, which ends in an actor."""

    seconds = 0.0


class Pool:
    """At most `capacity.workers` actors, of whichever roles have work waiting.

    Work is handed only to an actor that is up, so none waits on one that Ray cannot place.
    Each `async with` is one spell of work. Idle actors stay for the next, until `close`.
    """

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.dag, self.cpu = Role("DagActor"), Role()
        self.gpu, self.cpu_only = Role(gpus=capacity.share), Role(hides_gpus=True)
        self._waiting: dict[Role, deque[_Turn]] = {
            role: deque() for role in (self.dag, self.gpu, self.cpu, self.cpu_only)
        }
        self._idle: dict[Role, list[Any]] = defaultdict(list)
        self._idle_since: dict[Any, float] = {}
        self._starting: dict[Role, dict[Any, asyncio.Task[None]]] = defaultdict(dict)
        self._roles: dict[Any, Role] = {}
        self._counts: Counter[Role] = Counter()
        self._failed_starts, self._is_open = 0, False
        self._reserved = self.busy = 0

    async def __aenter__(self) -> Self:
        self._is_open, self._watcher = True, asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        self._watcher.cancel()
        for waiting in self._waiting.values():
            waiting.clear()
        for actor in self._roles.keys() - set(chain(*self._idle.values())):
            self._retire(actor)
        self._reserved = self.busy = 0

    def warm(self, count: int, modules: Sequence[str]) -> None:
        """Start workers before there is work. Only on a private Ray are they sure of a place."""
        for _ in range(count):
            (actor := self._new(self.cpu)).ready.remote(*modules)
            self._rest(self.cpu, actor)

    def reserve(self, workers: int) -> None:
        """Leave this many workers to Tune. Work that is under way goes on to its end."""
        self._reserved = workers
        self._balance()

    def close(self) -> None:
        self.capacity.release()
        for actor in self._roles:
            ray.kill(actor)

    def role_for(self, hardware: Hardware) -> Role:
        if self.capacity.hides_gpus_from(hardware):
            return self.cpu_only
        return self.gpu if hardware.takes_gpu and self.capacity.gpu_share else self.cpu

    @property
    def size(self) -> int:
        return max(0, self.capacity.workers - self._reserved)

    @property
    def spare(self) -> int:
        """How many workers have nothing to do and nothing waiting for them."""
        return max(0, self.size - self.busy - sum(map(len, self._waiting.values())))

    async def call(
        self, role: Role, limits: Limits, work: Callable[..., Any], *given: Any, seconds: float = 0
    ) -> Attempt:
        """Run `work(*given)` on an actor, and on another if that dies. Most `seconds` go first."""
        deaths = 0
        while True:
            (granted := _Turn()).seconds = seconds
            insort(self._waiting[role], granted, key=lambda turn: -turn.seconds)
            self._balance()
            actor, start = await granted, time.monotonic()
            try:
                run = actor.run.options(name=f"{role.title}.run")
                outcome = await run.remote(limits, work, *given)
            except RayTaskError as error:  # the work or its result could not be carried
                outcome = Attempt(error=describe(error.cause))
            except RayError as error:
                deaths += 1
                self._retire(actor)
                self._retire_idle(self._idle)  # they may have died with the same node
                outcome = after_death(limits, time.monotonic() - start, deaths, error)
            self.busy -= 1
            if actor in self._roles:
                if outcome.spoiled:
                    self._retire(actor)
                else:
                    self._rest(self._roles[actor], actor)
            self._balance()
            if outcome:
                await asyncio.sleep(0)  # the actor gets its next work before this is dealt with
                return outcome

    def _balance(self) -> None:
        if not self._is_open:
            return
        while self.gpu.gpus and self._waiting[self.gpu] and not self.capacity.gpu_share:
            self._waiting[self.cpu].append(self._waiting[self.gpu].popleft())  # the GPUs are gone
        for role, waiting in self._waiting.items():
            while waiting and self.busy < self.size and (self._idle[role] or self._borrow(role)):
                if not (granted := waiting.popleft()).done():
                    granted.set_result(self._idle[role].pop())
                    self.busy += 1
        if self._reserved:
            self._make_room()
        for role, waiting in self._waiting.items():
            most = max(self.capacity.gpu_slots, 1) if role.gpus else self.capacity.workers
            while len(waiting) > len(self._starting[role]) and self._counts[role] < most:
                if self.busy + sum(map(len, self._starting.values())) >= self.size:
                    if not self._retire_unneeded_start():
                        return
                elif len(self._roles) >= self.capacity.workers and not self._retire_one_unneeded():
                    return
                actor = self._new(role)
                self._starting[role][actor] = asyncio.create_task(self._start(role, actor))

    def _make_room(self) -> None:
        """End the actors that have no work, but hold what Tune's actors need."""
        for role in self._waiting:
            if role.gpus or not self.capacity.is_private:
                if self._idle[role]:
                    self.capacity.demand.withdraw()  # or its queued tasks take the CPUs first
                self._retire_idle([role])
                while self._starting[role] and len(self._roles) > self.size:
                    self._retire(next(reversed(self._starting[role])))

    def _new(self, role: Role) -> Any:
        # On a private Ray the pool's own count is the limit, so an actor can idle through a search.
        cpus = 0 if self.capacity.is_private else 1
        options = {"num_cpus": cpus, "num_gpus": role.gpus, "scheduling_strategy": "SPREAD"}
        self._roles[actor := PoolWorker.options(**options).remote(role.hides_gpus)] = role  # type: ignore[attr-defined]
        self._counts[role] += 1
        return actor

    def _rest(self, role: Role, actor: Any) -> None:
        self._idle[role].append(actor)
        self._idle_since[actor] = time.monotonic()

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
            self._rest(role, actor)
            self._failed_starts = 0
        self._balance()

    def _retire_unneeded_start(self) -> bool:
        for role, waiting in self._waiting.items():
            if len(self._starting[role]) > len(waiting):
                self._retire(next(reversed(self._starting[role])))
                return True
        return False

    def _retire_one_unneeded(self) -> bool:
        if self._retire_unneeded_start():
            return True
        if idle := next(filter(None, self._idle.values()), None):
            self._retire(idle.pop())
        return idle is not None

    def _retire_idle(self, roles: Iterable[Role], seconds: float = 0.0) -> None:
        for idle in map(self._idle.__getitem__, roles):
            while idle and time.monotonic() - self._idle_since[idle[0]] >= seconds:
                self._retire(idle.pop(0))

    def _retire(self, actor: Any) -> None:
        if (role := self._roles.pop(actor, None)) is None:
            return
        self._counts[role] -= 1
        self._idle_since.pop(actor, None)
        if starting := self._starting[role].pop(actor, None):
            starting.cancel()
        ray.kill(actor)

    def _give_up(self, role: Role, reason: str) -> None:
        while self._waiting[role]:
            if not (granted := self._waiting[role].popleft()).done():
                granted.set_exception(ClusterError(reason))

    async def _watch(self) -> None:
        """Follow the cluster. After a node is lost, other roles may hold what is left of it."""
        watches = {role: Watch(self.capacity) for role in self._waiting}
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                self._follow(watches)
            except Exception as error:  # nobody awaits the watcher, so the waiting work is told
                for role in self._waiting:
                    self._give_up(role, f"The cluster cannot be followed: {describe(error)}")

    def _follow(self, watches: dict[Role, Watch]) -> None:
        self.capacity.refresh()
        if not self.capacity.is_fixed:
            self._retire_idle(self._idle, IDLE_SECONDS)
        for role, waiting in self._waiting.items():
            is_stuck = bool(waiting) and 0 < self._counts[role] == len(self._starting[role])
            while is_stuck and not self.capacity.is_private and self._retire_one_unneeded():
                pass
            self._balance()
            try:
                watches[role].check(is_stuck, role.gpus)
            except ClusterError as error:
                self._give_up(role, str(error))
