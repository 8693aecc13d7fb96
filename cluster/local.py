"""A private Ray that listens on loopback, contacts nothing, and leaves no file or process."""

import os
import secrets
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from cluster.environment import variables
from cluster.ray_internals import forget_token, on_loopback, only_what_one_machine_needs
from cluster.session import PRIVATE, ClusterError, init, set_by_ray, shutdown

LONGEST_SOCKET_FOLDER = 40  # Ray's socket paths must fit in 107 bytes
SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: listen on 127.0.0.1 only
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or the driver would wait for a process on every CPU, which a small run never uses.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # These reports would go to the dashboard's agent.
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_ray_event": "0",
    "RAY_enable_core_worker_ray_event_to_aggregator": "0",
}


def private_variables() -> dict[str, str]:
    return SETTINGS | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # without one, Ray writes its own to ~/.ray
        "PYTHONPATH": os.pathsep.join(_added_import_folders()),
    }


@contextmanager
def private_ray(workers: int | None) -> Iterator[None]:
    parent = None if len(tempfile.gettempdir()) + 12 < LONGEST_SOCKET_FOLDER else "/tmp"
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory("", "ray", parent, True))
        stack.callback(forget_token)
        stack.enter_context(variables(set_by_ray() | private_variables()))
        forget_token()
        stack.enter_context(on_loopback())
        reaper = stack.enter_context(ExitStack())  # entered first, so that it acts last
        stack.callback(_shut_down, scratch)
        with only_what_one_machine_needs():
            try:
                init(
                    address="local",
                    num_cpus=workers,
                    resources={PRIVATE: 1},
                    include_dashboard=False,
                    _temp_dir=scratch,
                )
            except Exception as error:  # Ray's timeouts are of this very class
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise ClusterError(
                    f"Ray did not start on this machine: {cause}. If the machine is busy or short "
                    "of memory, run it again later or with fewer --workers."
                ) from None
        reaper.enter_context(_start_reaper(scratch))
        yield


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
        and not any(folder.is_relative_to(library) for library in standard)
    ]
    return list(dict.fromkeys(filter(None, [*inherited, *added])))


def _start_reaper(scratch: str) -> subprocess.Popen[bytes]:
    script = Path(__file__).with_name("reaper.py")
    pids = [str(process.pid) for process in _processes_of(scratch)]
    command = [sys.executable, "-P", str(script), scratch, *pids]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def _shut_down(scratch: str) -> None:
    """`ray.shutdown` returns while workers are still ending; wait for them, and end stragglers."""
    ours = _processes_of(scratch)
    shutdown()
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
