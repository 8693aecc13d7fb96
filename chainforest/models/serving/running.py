"""The server's socket, its log and its end."""

import errno
import signal
import socket
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import uvicorn
from fastapi import FastAPI

from chainforest.data import ReadingWarning
from chainforest.errors import InputError

GRACE_SECONDS = 5  # Docker kills a container 10 seconds after asking it to stop
WARNINGS_IN_A_PERIOD, PERIOD_SECONDS = 10, 600


def listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # which would mean every address
        raise InputError("--host is empty. Give an address, such as 127.0.0.1 or 0.0.0.0.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use. Choose another with --port.") from None
        reason = str(error.strerror).partition(" (while")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {reason}.") from None
    # asyncio does so only for its own sockets. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """Until SIGTERM or Ctrl-C, after which running requests have a few seconds to finish."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    for stop in (signal.SIGINT, signal.SIGTERM):  # or uvicorn ends by raising the signal again
        signal.signal(stop, server.handle_exit)
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    print(f"Listening on {address}. POST rows to /predict; /docs shows how.", flush=True)
    with few_warnings():
        server.run([listener])


@contextmanager
def few_warnings(clock: Callable[[], float] = monotonic) -> Iterator[None]:
    """Print the first few different warnings of each period, and remember no others."""
    shown: set[str] = set()
    start = clock()

    def show(message: Warning | str, *_: object) -> None:
        nonlocal start
        if clock() - start >= PERIOD_SECONDS:
            start = clock()
            shown.clear()
        if len(shown) < WARNINGS_IN_A_PERIOD and str(message) not in shown:
            shown.add(str(message))
            print(f"Warning: {message}", file=sys.stderr)
            if len(shown) == WARNINGS_IN_A_PERIOD:
                pause = f"up to {PERIOD_SECONDS // 60} minutes"
                print(f"Further warnings are left out for {pause}.", file=sys.stderr)

    with warnings.catch_warnings():
        # By default Python keeps the text of each warning, to show it only once.
        warnings.simplefilter("always", ReadingWarning)
        warnings.simplefilter("always", UserWarning, append=True)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
