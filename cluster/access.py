"""A run's Ray and its pool, which start when they are first needed and last to the run's end."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING

from chainforest.devices import torch_has_gpu
from cluster.session import inside_job, is_connected, joined, refuse_unreachable, set_by_ray

if TYPE_CHECKING:
    from cluster.pool import Pool

MOST_EARLY_WORKERS = 4  # the plan is unknown so far, and may be small


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[None]:
    """Use the caller's Ray, else the cluster at `address` or around this job, else a local one."""
    if is_connected():
        yield
    elif address or inside_job():
        with joined(address or os.environ.get("RAY_ADDRESS", "auto")):
            yield
    else:
        from cluster.local import private_ray

        with private_ray(workers):
            yield


class Access(ExitStack):
    """Unless it `allows_ray`, the caller does all the work in its own process."""

    def __init__(
        self,
        address: str | None,
        workers: int | None,
        gpu_share: float | None,
        wait: float,
        allows_ray: bool = True,
    ) -> None:
        super().__init__()
        self.address, self.workers, self.gpu_share, self.wait = address, workers, gpu_share, wait
        self._is_on_this_machine = not allows_ray or self.starts_private_ray
        self.has_gpu = cache(self._finds_gpu)  # one answer, however often a budget plans

    @cached_property
    def pool(self) -> "Pool":
        self.enter_context(connected(self.address, self.workers))
        from cluster.pool import Pool
        from cluster.resources import Capacity

        pool = Pool(Capacity(self.workers, self.gpu_share, self.wait))
        self.callback(pool.close)
        return pool

    @property
    def starts_private_ray(self) -> bool:
        return not (self.address or inside_job() or is_connected())

    def variables(self) -> dict[str, str]:
        """Those that `pool` has yet to set in the environment."""
        from cluster.local import private_variables

        if is_connected():
            return {}
        return set_by_ray() | (private_variables() if self.starts_private_ray else {})

    def start_early(self, modules: Sequence[str]) -> None:
        """On a Ray of our own, have the first workers import while the caller plans."""
        if self.starts_private_ray:
            self.pool.warm(min(self.pool.capacity.workers, MOST_EARLY_WORKERS), modules)

    def _finds_gpu(self) -> bool:
        """Whether networks will get one. It starts no Ray, since all the work may be stored."""
        from cluster.ray_internals import counts_gpu_here
        from cluster.resources import Capacity

        if self._is_on_this_machine:
            return self.gpu_share != 0 and counts_gpu_here() and torch_has_gpu()
        if self.gpu_share is not None:  # a run waits for the share that it asks for
            return self.gpu_share > 0
        refuse_unreachable(self.address)
        with connected(self.address, self.workers):
            return Capacity(self.workers, None, self.wait).finds_gpu()
