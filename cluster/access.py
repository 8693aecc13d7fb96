"""A run's Ray and its pool, which start when they are first needed and last to the run's end."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from cluster.session import inside_job, is_connected, joined, set_by_ray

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
    def __init__(
        self, address: str | None, workers: int | None, gpu_share: float | None, wait: float
    ) -> None:
        super().__init__()
        self.address, self.workers, self.gpu_share, self.wait = address, workers, gpu_share, wait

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
