"""One driver at a time for each run folder."""

import json
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import filelock
import psutil

from reports.store.location import Location, RunFolderError

LOCK = ".lock"
RENEW_SECONDS = 5
LEASE_SECONDS = 60
SETTLE_SECONDS = 1.0
LOOK_SECONDS = 1.0
# A reader asks for the size and then for that many bytes, and a renewal may come in between.
CLAIM_BYTES = 512


@contextmanager
def exclusive(location: Location, say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    if location.local is None:
        with _lease(location, say):
            yield
        return
    location.local.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(location.local / LOCK)  # the system frees it if the driver is killed
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        raise _taken(location, "") from None
    with held:
        yield


@contextmanager
def _lease(location: Location, say: Callable[[str], None]) -> Iterator[None]:
    """Object stores have no locks. The holder keeps rewriting a file; a stale one is free."""
    _wait_until_free(location, say)
    claim = {"id": uuid.uuid4().hex, "host": socket.gethostname(), "pid": psutil.Process().pid}

    def renew() -> None:
        location.write(LOCK, json.dumps({**claim, "time": time.time()}).ljust(CLAIM_BYTES))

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
        with suppress(OSError):  # it lapses by itself
            if is_ours():
                location.delete(LOCK)


def _wait_until_free(location: Location, say: Callable[[str], None]) -> None:
    """Return once the folder is free. Only a renewal tells a living holder from a dead one."""
    if not (holder := _holder(location)) or _has_died_here(holder):
        return
    # The holder's clock may be ahead of ours, or behind.
    left = min(holder["time"] + LEASE_SECONDS - time.time(), LEASE_SECONDS)
    left = max(left, 2 * RENEW_SECONDS + LOOK_SECONDS)
    say(
        f"A run on {holder['host']} has claimed {location.shown}. Waiting up to {left:.0f} "
        "seconds to see whether it is still alive."
    )
    end = time.monotonic() + left
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, LOOK_SECONDS))
        if not (now := _holder(location)):
            return
        if now != holder:
            raise _taken(location, "")


def _holder(location: Location) -> dict[str, Any]:
    try:
        return dict(json.loads(location.read(LOCK)))
    except (FileNotFoundError, ValueError):
        return {}


def _has_died_here(holder: dict[str, Any]) -> bool:
    return holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])


def _taken(location: Location, advice: str) -> RunFolderError:
    return RunFolderError(
        f"Another run is writing to {location.shown}. Wait for it, or choose another --out.{advice}"
    )
