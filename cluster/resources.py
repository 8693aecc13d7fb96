"""What the cluster has at present, what a run may take of it, and the wait for what it lacks."""

import sys
import time
from contextlib import ExitStack
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from chainforest.devices import torch_has_gpu
from cluster.demand import Demand
from cluster.devices import Hardware
from cluster.ray_internals import is_head_started_here
from cluster.session import PRIVATE, WAIT_SECONDS, ClusterError

DEFAULT_GPU_SHARE = 0.25
REFRESH_SECONDS = 1.0
NOTICE_SECONDS = 30

_probe = ray.remote(num_cpus=0, max_calls=1)(torch_has_gpu)


class Capacity:
    """`workers` pieces of work run at once on a CPU each; those for a GPU also take `gpu_share`.

    `refresh` brings both up to date, and asks for the nodes that the work named by `want` could
    use. A Ray that this process started `is_fixed`: no node will join it. One that `is_private`
    also runs nothing but this run.
    """

    def __init__(
        self, workers: int | None, gpu_share: float | None, wait: float = WAIT_SECONDS
    ) -> None:
        self.most_workers, self.wait = workers or sys.maxsize, wait
        self._asked_workers, self._asked_share = workers, gpu_share
        self.share = DEFAULT_GPU_SHARE if gpu_share is None else gpu_share
        self.is_fixed = is_head_started_here()
        self.demand, self._wanted, self._wanted_on_gpu = Demand(), 0, 0
        self._probes: dict[str, Any] = {}
        self._usable: dict[str, bool] = {}
        self._was_met = False
        self.refresh()
        self.is_private = any(PRIVATE in node for node in self._nodes.values())

    @property
    def workers(self) -> int:
        return max(1, min(self.cpus, self.most_workers))

    @property
    def gpu_share(self) -> float:
        """A share that the user set is kept, whatever torch makes of the GPUs."""
        is_usable = self.gpu_slots and any(self._usable.get(name) for name in self._nodes)
        return self.share if self._asked_share or is_usable else 0.0

    def finds_gpu(self) -> bool:
        """Whether torch can use one on some node that is there now."""
        self._probe_gpus(quiet=True)
        if probes := list(self._probes.values()):
            ray.wait(probes, num_returns=len(probes), timeout=self.wait)
            self._probe_gpus(quiet=True)
        return bool(self.gpu_share)

    def hides_gpus_from(self, hardware: Hardware) -> bool:
        """That takes workers of their own, so it is not done where no GPU can be."""
        may_have_gpu = not self.is_fixed or any(node.get("GPU") for node in self._nodes.values())
        return hardware.gpu is False and may_have_gpu

    def want(self, workers: int, on_gpu: int = 0) -> None:
        """How much of the remaining work could run at once, and how much of that on GPUs."""
        self._wanted, self._wanted_on_gpu = workers, on_gpu

    def refresh(self) -> None:
        self._nodes = {n["NodeID"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        per_gpu = int(1 / self.share + 1e-9) if self.share else 0
        sizes = [(int(n.get("GPU", 0)), int(n.get("CPU", 0))) for n in self._nodes.values()]
        self.cpus = sum(cpus for _, cpus in sizes)
        self.gpu_slots = sum(min(gpus * per_gpu, cpus) for gpus, cpus in sizes)
        if self._wanted_on_gpu and self.share:
            self._probe_gpus()
        if not self.is_fixed:
            on_gpu = min(self._wanted_on_gpu, self.most_workers) if self.gpu_share else 0
            more_gpus = max(on_gpu - self.gpu_slots, 0)
            others = self._wanted - (self._wanted_on_gpu if on_gpu else 0)
            self.demand.ask(min(others + on_gpu, self.most_workers) - self.cpus - more_gpus)
            if self.share:
                self.demand.ask(more_gpus, self.share)

    def release(self) -> None:
        self.want(0)
        self.demand.withdraw()

    def await_workers(self, time_left: float | None = None) -> None:
        """Return once the cluster meets the request. Ray would wait for ever for what it lacks.

        A request is met only once: a `Watch` sees to the nodes that are lost afterwards.
        """
        limit = self.wait if time_left is None else max(min(self.wait, time_left), 0)
        start, noticed = time.monotonic(), None
        self.refresh()
        with ExitStack() as stack:
            while not self._was_met and (lack := self._lack()):
                now = time.monotonic()
                if self.is_fixed:
                    raise ClusterError(" ".join(lack))
                if now - start >= limit:
                    raise ClusterError(
                        f"{lack[0]} That did not change in {limit:.0f} seconds. {lack[1]} "
                        "To wait longer, raise --wait-for-workers."
                    )
                if noticed is None:
                    bundles = [{"CPU": 1.0} for _ in range(self._asked_workers or 1)]
                    bundles[0] |= {"GPU": self._asked_share} if self._asked_share else {}
                    asked = ray.util.placement_group(bundles)  # which an autoscaler sees
                    stack.callback(ray.util.remove_placement_group, asked)
                if noticed is None or now - noticed >= NOTICE_SECONDS:
                    noticed = now
                    _say(f"{lack[0]} Waiting for workers, up to {start + limit - now:.0f} seconds.")
                time.sleep(REFRESH_SECONDS / 2)
                self.refresh()
        self._was_met = True
        if probes := list(self._probes.values()):
            patience = max(self.wait, NOTICE_SECONDS)
            if time_left is not None:
                patience = min(patience, max(start + time_left - time.monotonic(), 0))
            ray.wait(probes, num_returns=len(probes), timeout=patience)
            self.refresh()

    def can_place(self, gpus: float) -> bool:
        return any(n.get("CPU", 0) >= 1 and n.get("GPU", 0) >= gpus for n in self._nodes.values())

    def _lack(self) -> tuple[str, str] | None:
        """What is missing, and the remedy."""
        if self.cpus < (needed := self._asked_workers or 1):
            cpus = f"{needed} CPUs" if needed > 1 else "a CPU"
            remedy = "Lower --workers, or add nodes." if self.cpus else "Add a node with CPUs."
            return f"The run needs {cpus}, but the cluster has {self.cpus}.", remedy
        if self._asked_share and not self.gpu_slots:
            return (
                f"gpus_per_trial is {self.share}, but no node of the cluster has both a GPU and a "
                "CPU.",
                "Remove the setting to run on CPUs.",
            )
        return None

    def _probe_gpus(self, quiet: bool = False) -> None:
        """Have each new node with a GPU say whether torch can use it."""
        for name, node in self._nodes.items():
            if node.get("GPU") and name not in self._usable and name not in self._probes:
                there = NodeAffinitySchedulingStrategy(name, soft=False)
                self._probes[name] = _probe.options(scheduling_strategy=there).remote()
        for name, probe in list(self._probes.items()):
            if ray.wait([probe], timeout=0)[0]:
                try:
                    self._usable[name] = ray.get(self._probes.pop(name))
                except ray.exceptions.RayError:
                    self._usable[name] = False
                is_first = list(self._usable.values()).count(False) == 1
                if is_first and not (self._usable[name] or quiet):
                    _say(
                        f"Warning: Ray counts a GPU on node {name[:8]}, but torch cannot use it as "
                        "a CUDA device. Networks there run on CPUs. Check that torch supports the "
                        "card and its driver, and that the driver is on the library path."
                    )


class Watch:
    """For work that Ray has not placed: says that it waits, and gives up if it waits in vain."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.noticed = self.placeable = time.monotonic()

    def check(self, is_stuck: bool, gpus: float) -> None:
        now, wanted = time.monotonic(), "a CPU and a GPU" if gpus else "a CPU"
        if not is_stuck:
            self.noticed = self.placeable = now
            return
        if can_place := self.capacity.can_place(gpus):
            self.placeable = now
        elif now - self.placeable > self.capacity.wait:
            raise ClusterError(
                f"The cluster has lost every node with {wanted}. Finished work is stored: "
                "run the same command again once a node is back."
            )
        if now - self.noticed > NOTICE_SECONDS:
            self.noticed, left = now, self.placeable + self.capacity.wait - now
            if can_place:
                free = ray.available_resources().get("CPU", 0)
                _say(f"Waiting for {wanted}; the cluster has {free:g} CPUs free.")
            else:
                _say(f"No node has {wanted}. Waiting for one, up to {left:.0f} seconds.")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
