"""Start a private Ray on this machine, or join a cluster."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

LONGEST_SOCKET_FOLDER = 40  # Ray's socket paths must fit in 107 bytes
CONNECT_SECONDS = 10


class ClusterError(RuntimeError):
    """The cluster cannot be reached, or cannot meet a request."""


def inside_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def is_temporary_in_job(path: Path) -> bool:
    """Whether `path` lies in the copy of the working folder that Ray deletes after a job."""
    return inside_job() and "runtime_resources" in path.resolve().parts


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[None]:
    """Use the caller's Ray, else the cluster at `address` or around this job, else a local one."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
    elif address or inside_job():
        with _joined(address or os.environ.get("RAY_ADDRESS", "auto")), _terminate_as_ctrl_c():
            yield
    else:
        with _local(workers), _terminate_as_ctrl_c():
            yield


@contextmanager
def _terminate_as_ctrl_c() -> Iterator[None]:
    """`ray job stop` and schedulers send SIGTERM, on which Ray's own handler aborts the process."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    _forget_token()
    try:
        _init(address=address)
    except Exception as error:  # Ray's timeouts are of this very class
        ray.shutdown()
        raise ClusterError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()
        _forget_token()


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


@contextmanager
def _local(workers: int | None) -> Iterator[None]:
    """A Ray that listens on loopback, contacts nothing, and leaves no file or process behind."""
    from ray._private import node, ray_constants

    quiet = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on 127.0.0.1 only
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # without one, Ray writes its own to ~/.ray
        "PYTHONPATH": os.pathsep.join(_added_import_folders()),
    }
    parent = None if len(tempfile.gettempdir()) + 12 < LONGEST_SOCKET_FOLDER else "/tmp"
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory("", "ray", parent, True))
        stack.callback(_forget_token)
        stack.enter_context(patch.dict(os.environ, quiet))
        _forget_token()
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        reaper = stack.enter_context(ExitStack())  # entered first, so that it acts last
        stack.callback(_shut_down, scratch)
        # The API server is the process that asks cloud metadata services where it runs. The two
        # monitors serve an autoscaler and forwarded logs, which one machine has no use for.
        unneeded = ("start_api_server", "start_monitor", "start_log_monitor")
        stubs: dict[str, Any] = dict.fromkeys(unneeded, lambda *_, **__: None)
        with patch.multiple(node.Node, **stubs):
            try:
                _init(address="local", num_cpus=workers, include_dashboard=False, _temp_dir=scratch)
            except Exception as error:  # Ray's timeouts are of this very class
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise ClusterError(
                    f"Ray did not start on this machine: {cause}. If the machine is busy or short "
                    "of memory, run it again later or with fewer --workers."
                ) from None
        reaper.enter_context(_start_reaper(scratch))
        yield


def _forget_token() -> None:
    """Ray reads its token once in a process, and would show it to the next cluster too."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()


def _added_import_folders() -> list[str]:
    """Workers import compiled libraries, so they need what the caller has put on `sys.path`.

    Ray itself gives them the current folder and the script's.
    """
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    script = getattr(sys.modules["__main__"], "__file__", None) or "none"
    given = {Path.cwd(), Path(script).resolve().parent}
    standard = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib")]
    added = [
        str(folder)
        for folder in (Path(entry).resolve() for entry in sys.path)
        if folder.is_dir()
        and folder not in given
        and not any(folder.is_relative_to(own) for own in standard)
    ]
    return list(dict.fromkeys(filter(None, [*inherited, *added])))


def _init(**options: object) -> None:
    import ray

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)  # type: ignore[arg-type]


def _start_reaper(scratch: str) -> subprocess.Popen[bytes]:
    script = Path(__file__).with_name("reaper.py")
    pids = [str(process.pid) for process in _processes_of(scratch)]
    command = [sys.executable, "-P", str(script), scratch, *pids]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def _shut_down(scratch: str) -> None:
    """`ray.shutdown` returns while workers are still ending; wait for them, and end stragglers."""
    import ray

    ours = _processes_of(scratch)
    ray.shutdown()
    for process in ours:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(ours, timeout=1)


def _processes_of(scratch: str) -> set[psutil.Process]:
    """Our children that were told of Ray's folder, and all their descendants."""
    found: set[psutil.Process] = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if f"{scratch}/" in " ".join(child.cmdline()):
                found |= {child, *child.children(recursive=True)}
    return found
