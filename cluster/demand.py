"""Ask an autoscaler for nodes, by keeping tasks that do nothing queued for them.

`request_resources` would be one call. But its request is the whole cluster's and outlives a killed
driver, and autoscaler v2 adds no node at all for a request that it cannot meet in full.
"""

from collections import defaultdict
from typing import Any

import ray

MOST_QUEUED = 1000


@ray.remote(num_cpus=1, max_retries=0, max_calls=0)
def _placeholder() -> None:
    pass


class Demand:
    def __init__(self) -> None:
        self._queued: dict[float, list[Any]] = defaultdict(list)

    def ask(self, count: int, gpus: float = 0.0) -> None:
        """For `count` more workers than the cluster has, each with a CPU and `gpus`."""
        count, queued = min(max(count, 0), MOST_QUEUED), self._queued[gpus]
        if queued:
            queued[:] = ray.wait(queued, num_returns=len(queued), timeout=0)[1]
        while len(queued) > count:
            ray.cancel(queued.pop())
        if len(queued) < count:
            free = ray.available_resources()
            if free.get("CPU", 0) < 1 or free.get("GPU", 0) < gpus:  # or they would only run
                task = _placeholder.options(num_gpus=gpus)
                queued += [task.remote() for _ in range(count - len(queued))]

    def withdraw(self) -> None:
        for gpus in self._queued:
            self.ask(0, gpus)
