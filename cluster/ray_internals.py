"""Every use of Ray's private names. Check this file first when Ray's version changes."""

import inspect
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import _raylet
from ray._private import accelerators, node, ray_constants, services, utils, worker
from ray._raylet import AuthenticationTokenLoader, persist_port  # type: ignore[attr-defined]

UNSERVED = ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN")


def is_head_started_here() -> bool:
    return bool(worker._global_node and worker._global_node.is_head())  # a ray:// client has none


def counts_gpu_here() -> bool:
    """Whether a Ray that started on this machine would count one. It does not import torch."""
    manager = accelerators.get_accelerator_manager_for_resource("GPU")
    return bool(manager and manager.get_current_node_num_accelerators())


def forget_token() -> None:
    """Ray reads its token once in a process, and would show it to the next cluster too."""
    AuthenticationTokenLoader.instance().reset_cache()


def without_crash_handler() -> AbstractContextManager[Any]:
    """Ray's native crash handler takes SIGTERM, and leaves it fatal halfway through a shutdown."""
    return patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)


def on_loopback() -> AbstractContextManager[Any]:
    """Ray has read the variable for this at its import."""
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def _reserved_port() -> int:
    """The system hands a just-closed connection's port to nobody who does not ask for it."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        server.accept()[0].close()
        return int(server.getsockname()[1])


@contextmanager
def only_what_one_machine_needs() -> Iterator[None]:
    """Leave out four of Ray's processes, and do not wait for a fifth.

    The API server is the one that asks cloud metadata services where it runs. The two monitors
    serve an autoscaler and forwarded logs. The dashboard's agent, like that of the runtime
    environments, imports for seconds, and the node waits until each has put its ports in files.
    """
    start_raylet, start_process = services.start_raylet, services.start_ray_process
    agent = "--dashboard_agent_command="
    idle = subprocess.list2cmdline(
        [sys.executable, "-IS", Path(__file__).with_name("idle_agent.py")]
    )

    def with_ports(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(start_raylet).bind(*arguments, **options).arguments
        port = options["runtime_env_agent_port"] = _reserved_port()
        for name, number in {"RUNTIME_ENV_AGENT": port, **dict.fromkeys(UNSERVED, -1)}.items():
            file = getattr(_raylet, f"{name}_PORT_NAME")
            persist_port(given["session_dir"], given["node_id"], file, number)
        return start_raylet(*arguments, **options)

    def without_agent(command: list[str], *arguments: Any, **options: Any) -> Any:
        command = [agent + idle if part.startswith(agent) else part for part in command]
        return start_process(command, *arguments, **options)

    unneeded = ("start_api_server", "start_monitor", "start_log_monitor")
    stubs: dict[str, Any] = dict.fromkeys(unneeded, lambda *_, **__: None)
    with (
        patch.multiple(node.Node, **stubs),
        patch.multiple(services, start_raylet=with_ports, start_ray_process=without_agent),
        patch.object(utils, "get_dashboard_dependency_error", lambda: None),  # it imports them all
    ):
        yield
