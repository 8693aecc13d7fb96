"""What the cluster has, and what each piece of work may take of it."""

import sys
import time
from dataclasses import dataclass

import ray

from cluster.session import ClusterError

DEFAULT_GPU_SHARE = 0.25
WATCH_SECONDS = 5
NOTICE_SECONDS = 30
PATIENCE_SECONDS = 120  # for a lost node to be replaced


@dataclass(frozen=True)
class Capacity:
    """`workers` pieces of work run at once on a CPU each; neural ones also take `gpu_share`."""

    workers: int
    cpus: int
    gpu_share: float
    gpu_slots: int

    @classmethod
    def of_cluster(cls, workers: int | None, gpu_share: float | None) -> "Capacity":
        """Check a request against the cluster. Ray would wait for ever for what it lacks."""
        nodes = _living_nodes()
        cpus = sum(int(node.get("CPU", 0)) for node in nodes)
        if cpus < (workers or 1):
            raise ClusterError(
                f"The run needs {workers or 1} CPUs, but the cluster has {cpus}. "
                "Lower --workers, or add nodes."
            )
        share = DEFAULT_GPU_SHARE if gpu_share is None else gpu_share
        per_gpu = int(1 / share + 1e-9) if share else 0
        slots = sum(min(int(n.get("GPU", 0)) * per_gpu, int(n.get("CPU", 0))) for n in nodes)
        if gpu_share and not slots:
            raise ClusterError(
                f"gpus_per_trial is {gpu_share}, but no node of the cluster has both a GPU and a "
                "CPU. Remove the setting to run on CPUs."
            )
        return cls(workers or cpus, cpus, share if slots else 0.0, slots)


class Watch:
    """For work that Ray has not placed: says that it waits, and gives up if it waits in vain."""

    def __init__(self) -> None:
        self.moved = self.placeable = time.monotonic()

    def check(self, is_stuck: bool, gpus: float) -> None:
        now, wanted = time.monotonic(), "a CPU and a GPU" if gpus else "a CPU"
        if not is_stuck:
            self.moved = self.placeable = now
        elif any(n.get("CPU", 0) >= 1 and n.get("GPU", 0) >= gpus for n in _living_nodes()):
            self.placeable = now
            if now - self.moved > NOTICE_SECONDS:
                self.moved, free = now, ray.available_resources().get("CPU", 0)
                print(f"Waiting for {wanted}; the cluster has {free:g} CPUs free.", file=sys.stderr)
        elif now - self.placeable > PATIENCE_SECONDS:
            raise ClusterError(
                f"The cluster has lost every node with {wanted}. Finished work is stored: "
                "run the same command again once a node is back."
            )


def _living_nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
