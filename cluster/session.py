"""This process's connection to Ray: joining a cluster, the job around it, and its signals."""

import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

PRIVATE = "chainforest"  # a resource that only our own Ray has
CONNECT_SECONDS = 10
WAIT_SECONDS = 300.0  # for nodes that the cluster lacks, or has lost


class ClusterError(RuntimeError):
    """The cluster cannot be reached, or cannot meet a request."""


def inside_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def set_by_ray() -> dict[str, str]:
    """The variables that `ray.init` assigns, at values that change nothing."""
    return {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT", "")}


def terminate_as_ctrl_c() -> AbstractContextManager[None]:
    """`ray job stop` and schedulers send SIGTERM, which would end the process at once."""
    return _sigterm_kept(meanwhile=signal.default_int_handler)


@contextmanager
def joined(address: str) -> Iterator[None]:
    from cluster.ray_internals import forget_token

    forget_token()
    try:
        init(address=address)
    except Exception as error:  # Ray's timeouts are of this very class
        shutdown()
        raise ClusterError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        shutdown()
        forget_token()


def refuse_unreachable(address: str | None) -> None:
    """Ray itself would retry for many minutes."""
    if address in (None, "auto"):
        return
    if "://" in str(address):
        raise ClusterError(
            f"--address takes the head's host:port (often port 6379) or 'auto', not {address}. "
            "To run from outside the cluster, use ray job submit."
        )
    try:
        parts = urlsplit(f"//{address}")
        if not parts.port:
            raise ValueError("it has no port")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise ClusterError(f"No Ray cluster answers at {address}: {error}.") from None


def init(**options: object) -> None:
    import ray

    from cluster.ray_internals import without_crash_handler

    with _sigterm_kept(), without_crash_handler(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)  # type: ignore[arg-type]


def shutdown() -> None:
    import ray

    with _sigterm_kept():
        ray.shutdown()


@contextmanager
def _sigterm_kept(meanwhile: Any = None) -> Iterator[None]:
    """Ray replaces the handler as it starts, and may reset it, unseen by Python, as it ends."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
            stack.callback(signal.signal, signal.SIGTERM, handler)
            signal.signal(signal.SIGTERM, meanwhile or handler)
        yield
