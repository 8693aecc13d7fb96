"""Run one piece of work in a worker, within limits, and report how it went as plain data."""

import faulthandler
import gc
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import psutil
import ray

from chainforest.errors import describe
from cluster.devices import is_device_lost, usage
from cluster.environment import collector_paused

TRIES = 3
CHECK_SECONDS = 0.2
GRACE_SECONDS = 5
PLACE = ("node", "gpus", "device")  # where an attempt ran


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None
    memory_gb: float | None = None
    spent: float = 0.0
    imports: tuple[str, ...] = ()

    def not_counting(self, *modules: str) -> "Limits":
        """Import these first: they take seconds, but only in a worker that is new."""
        return replace(self, imports=modules)

    def after(self, seconds: float) -> "Limits":
        return replace(self, spent=self.spent + seconds)

    def overrun(self, elapsed: float) -> str | None:
        if self.seconds and self.spent + elapsed > self.seconds:
            return f"passed the time limit of {self.seconds:g} seconds"
        return None


@dataclass(frozen=True)
class Attempt:
    """`value`, or else `error`, and where the work ran. A `spoiled` worker must be replaced."""

    value: Any = None
    error: str | None = None
    seconds: float = 0.0
    node: str | None = None
    gpus: float | None = None
    device: str | None = None
    traceback: str | None = None
    spoiled: bool = False


class _LimitExceeded(BaseException):
    """Not an Exception, so that no estimator's `except Exception` swallows it."""


def load(*modules: str) -> None:
    if missing := [module for module in modules if module not in sys.modules]:
        gc.collect()
        with collector_paused():
            for module in missing:
                import_module(module)
            gc.freeze()  # so that no later collection goes through the libraries


def attempt(limits: Limits, work: Callable[..., Any], *arguments: Any) -> Attempt:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # or n_jobs=-1 would take other workers' cores
    load(*limits.imports)
    start = time.perf_counter()
    try:
        with _enforced(limits):
            outcome = Attempt(work(*arguments))
    except _LimitExceeded as exceeded:
        outcome = Attempt(error=str(exceeded), spoiled=True)
    except (Exception, SystemExit) as raised:
        trace, spoiled = traceback.format_exc(), isinstance(raised, MemoryError)
        outcome = Attempt(error=describe(raised), traceback=trace, spoiled=spoiled)
    seconds, node = time.perf_counter() - start, ray.get_runtime_context().get_node_id()[:8]
    spoiled = outcome.spoiled or is_device_lost(outcome.traceback)
    return replace(outcome, seconds=seconds, node=node, spoiled=spoiled, **usage())


def after_death(limits: Limits, elapsed: float, deaths: int, cause: object) -> Attempt | None:
    """The failure to record when a worker dies, or None if the work deserves another try."""
    if overrun := limits.overrun(elapsed - GRACE_SECONDS):
        return Attempt(error=overrun, seconds=elapsed)
    if deaths < TRIES:
        return None
    if isinstance(cause, ray.exceptions.OutOfMemoryError):
        return Attempt(error=f"ran out of memory {deaths} times", seconds=elapsed)
    error = f"its worker died {deaths} times, as happens when it crashes or runs out of memory"
    return Attempt(error=error, seconds=elapsed)


def _bytes_used(worker: psutil.Process) -> int:
    """By the worker and its descendants. A forked child adds only the pages that are its own."""
    used = worker.memory_info().rss
    for child in worker.children(recursive=True):
        with suppress(psutil.Error):
            used += child.memory_full_info().uss
    return int(used)


@contextmanager
def _enforced(limits: Limits) -> Iterator[None]:
    if not (limits.seconds or limits.memory_gb):
        yield
        return
    start, process = time.perf_counter(), psutil.Process()
    overrun: str | None = None

    def check(*_: object) -> None:
        nonlocal overrun
        overrun = overrun or limits.overrun(time.perf_counter() - start)
        if limits.memory_gb and _bytes_used(process) > limits.memory_gb * 1e9:
            overrun = overrun or f"ran out of memory: passed the limit of {limits.memory_gb:g} GB"
        if overrun:
            # First, since an estimator may wait for its children while the error passes through.
            for child in process.children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
            raise _LimitExceeded(overrun)

    if limits.seconds:
        # Native code never sees a signal handler, so past the grace the process ends itself.
        left = max(limits.seconds - limits.spent, 0) + GRACE_SECONDS
        faulthandler.dump_traceback_later(left, exit=True, file=sys.__stderr__ or 2)
    previous = signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, CHECK_SECONDS, CHECK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        faulthandler.cancel_dump_traceback_later()
        if overrun:  # again, as a library may swallow it, or like CatBoost raise KeyboardInterrupt
            raise _LimitExceeded(overrun)
