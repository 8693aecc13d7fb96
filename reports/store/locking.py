"""One driver at a time for each run folder."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import filelock
import psutil

from reports.store.location import Location, RunFolderError

LOCK = ".lock"
RENEW_SECONDS = 15
LEASE_SECONDS = 60
SETTLE_SECONDS = 1.0


@contextmanager
def exclusive(location: Location) -> Iterator[None]:
    if location.local is None:
        with _lease(location):
            yield
        return
    location.local.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(location.local / LOCK)  # the system frees it if the driver is killed
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise _taken(location, "") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(location: Location) -> Iterator[None]:
    """Object stores have no locks. The holder keeps rewriting a file; a stale one is free."""
    if (holder := _holder(location)) and _is_alive(holder):
        raise _taken(
            location, f" If it was killed, its claim lapses within {LEASE_SECONDS} seconds."
        )
    claim = {"id": uuid.uuid4().hex, "host": socket.gethostname(), "pid": psutil.Process().pid}

    def renew() -> None:
        location.write(LOCK, json.dumps({**claim, "time": time.time()}))

    def is_ours() -> bool:
        return _holder(location).get("id") == claim["id"]

    def keep_renewing() -> None:
        while not done.wait(RENEW_SECONDS):
            with suppress(OSError):
                if is_ours():
                    renew()
                else:
                    location.refusal = _taken(location, " It took over while this one stalled.")

    renew()
    time.sleep(SETTLE_SECONDS)  # of two drivers that start together, the later write wins
    if not is_ours():
        raise _taken(location, "")
    done, renewer = threading.Event(), threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        if is_ours():
            location.delete(LOCK)


def _holder(location: Location) -> dict[str, Any]:
    try:
        return dict(json.loads(location.read(LOCK)))
    except (FileNotFoundError, ValueError):
        return {}


def _is_alive(holder: dict[str, Any]) -> bool:
    if holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"]):
        return False
    return bool(time.time() - holder["time"] < LEASE_SECONDS)


def _taken(location: Location, advice: str) -> RunFolderError:
    return RunFolderError(
        f"Another run is writing to {location.shown}. Wait for it, or choose another --out.{advice}"
    )
