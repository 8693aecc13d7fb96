"""Refuse a fit that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_bytes() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in map(Path, CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def check_memory(needs: dict[str, float], max_gigabytes: float | None) -> None:
    """`needs` maps each remedy to the bytes of the part that it would shrink."""
    total = sum(needs.values()) / 1e9
    limit = max_gigabytes or machine_bytes() / 1e9
    if total > limit:
        source = "max_memory_gb allows" if max_gigabytes else "this machine has"
        raise MemoryError(
            f"This fit needs about {total:.3g} GB, but {source} {limit:.3g} GB. "
            f"{max(needs, key=lambda remedy: needs[remedy])}."
        )
