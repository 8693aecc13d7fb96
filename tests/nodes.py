"""A head and a worker node on loopback, which contact nothing outside."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.commands import environment

# The setting that keeps Ray on loopback also makes its command line refuse to join a head.
# No test needs an autoscaler, forwarded logs or Ray Client, whose processes each import and poll.
RAY = [
    sys.executable,
    "-c",
    """
from ray._private import node, ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_, **__: "127.0.0.1"
for unneeded in ("start_monitor", "start_log_monitor", "start_ray_client_server"):
    setattr(node.Node, unneeded, lambda *_, **__: None)
main()
""",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


def kill_tree(process):
    """Ray's workers have process groups of their own, so each is killed by its id."""
    with suppress(psutil.Error):
        for member in [process_ := psutil.Process(process.pid), *process_.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def two_nodes():
    """One CPU on each. The worker node declares a GPU, which it need not have."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory("", "c", "/tmp", True)))
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")  # stops Ray asking about clouds
        env = environment(
            HOME=scratch,
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,
            RAY_USAGE_STATS_ENABLED=0,
            RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
            RAY_enable_metrics_collection=0,
            RAY_health_check_period_ms=300,  # at the default, a killed node is missed after 15 s
            AWS_EC2_METADATA_DISABLED="true",
            AWS_ACCESS_KEY_ID="test",
            AWS_SECRET_ACCESS_KEY="test",
            AWS_DEFAULT_REGION="us-east-1",
        )
        port, dashboard = free_port(), free_port()

        def start(name, *arguments):
            log = scratch / f"{name}.log"
            common = [
                "--block",
                "--num-cpus=1",
                "--node-ip-address=127.0.0.1",
                f"--temp-dir={scratch / name}",
            ]
            node = subprocess.Popen(
                [*RAY, "start", *common, "--object-store-memory=200000000", *arguments],
                env={**env, "PYTHONUNBUFFERED": "1"},
                cwd=scratch,
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(kill_tree, node)
            wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
            assert node.poll() is None, log.read_text()
            return node

        head = [
            f"--port={port}",
            f"--dashboard-port={dashboard}",
            f"--ray-client-server-port={free_port()}",
        ]
        start("h", "--head", "--num-gpus=0", f"--dashboard-agent-listen-port={free_port()}", *head)
        address = f"127.0.0.1:{port}"
        worker = start(
            "w", f"--address={address}", "--num-gpus=1", "--dashboard-agent-listen-port=0"
        )
        yield SimpleNamespace(
            env=env, address=address, jobs=f"http://127.0.0.1:{dashboard}", worker=worker
        )
