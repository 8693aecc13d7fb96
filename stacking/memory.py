"""Refuse a fit that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import psutil

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_WORKERS = ContextVar("workers", default=1)


@contextmanager
def machine_shared_by(workers: int) -> Iterator[None]:
    """Within this, a fit without `max_memory_gb` may take one worker's share of the memory."""
    token = _WORKERS.set(workers)
    try:
        yield
    finally:
        _WORKERS.reset(token)


def machine_bytes() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in map(Path, CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def check_memory(needs: dict[str, float], max_gigabytes: float | None) -> None:
    """`needs` maps each remedy to the bytes of the part that it would shrink."""
    total, workers = sum(needs.values()) / 1e9, _WORKERS.get()
    limit = max_gigabytes or machine_bytes() / workers / 1e9
    if total <= limit:
        return
    remedy = max(needs, key=lambda remedy: needs[remedy])
    source = "max_memory_gb allows" if max_gigabytes else "this machine has"
    if workers > 1 and not max_gigabytes:
        source = f"each of this machine's {workers} workers has"
        remedy += ". Or lower --workers, or allow more with max_memory_gb"
    raise MemoryError(
        f"This fit needs about {total:.3g} GB, but {source} {limit:.3g} GB. {remedy}."
    )
