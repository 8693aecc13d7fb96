"""A head and worker nodes on loopback, which contact nothing outside."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.commands import environment

# The setting that keeps Ray on loopback also makes its command line refuse to join a head.
# Ray's other processes each import and poll, so a node starts only those that its tests need:
# the dashboard and its agent to take jobs, and the monitor to autoscale.
RAY = [
    sys.executable,
    "-c",
    """
import contextlib, sys
from ray._private import node, ray_constants, services
from ray.scripts.scripts import main
from cluster.ray_internals import only_what_one_machine_needs
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda *_, **__: "127.0.0.1"
monitor, unneeded = node.Node.start_monitor, lambda *_, **__: None
node.Node.start_monitor = node.Node.start_log_monitor = node.Node.start_ray_client_server = unneeded
takes_jobs = "--include-dashboard=true" in sys.argv
with contextlib.nullcontext() if takes_jobs else only_what_one_machine_needs():
    if "--autoscaling-config=autoscaling.json" in sys.argv:
        node.Node.start_monitor = monitor
    main()
""",
]
AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
}


def free_port():
    """Ray binds it seconds later, so it lies outside what the system and Ray's workers take."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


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
def head_node(cpus, autoscaled_nodes=0, takes_jobs=False):
    """Nodes of one CPU join it by `add_node`, or by Ray's autoscaler with its fake provider."""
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
            RAY_JOB_STOP_WAIT_TIME_S=60,  # or a busy machine would decide what a stop saves
            **AWS,
        )
        port, dashboard = free_port(), free_port()

        def start(name, *arguments, **settings):
            log = scratch / f"{name}.log"
            common = [
                "--block",
                "--node-ip-address=127.0.0.1",
                f"--temp-dir={scratch / name}",
            ]
            node = subprocess.Popen(
                [*RAY, "start", *common, "--object-store-memory=200000000", *arguments],
                env={**env, "PYTHONUNBUFFERED": "1", **settings},
                cwd=scratch,
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(kill_tree, node)
            wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
            assert node.poll() is None, log.read_text()
            return node

        def add_node(gpus=0):
            sizes = ["--num-cpus=1", f"--num-gpus={gpus}", "--dashboard-agent-listen-port=0"]
            return start(f"w{next(numbers)}", f"--address={address}", *sizes)

        address, numbers = f"127.0.0.1:{port}", count()
        options = [
            *("--head", f"--num-cpus={cpus}", "--num-gpus=0", f"--port={port}"),
            f"--include-dashboard={str(takes_jobs).lower()}",
            f"--dashboard-port={dashboard}",
            f"--dashboard-agent-listen-port={free_port()}",
            f"--ray-client-server-port={free_port()}",
        ]
        settings = {}
        if autoscaled_nodes:
            config, settings = _autoscaling(address, autoscaled_nodes)
            (scratch / "autoscaling.json").write_text(json.dumps(config))
            options += ["--autoscaling-config=autoscaling.json"]
        yield SimpleNamespace(
            head=start("h", *options, **settings),
            add_node=add_node,
            env=env,
            address=address,
            jobs=f"http://127.0.0.1:{dashboard}",
            folder=scratch,
        )


@contextmanager
def two_nodes():
    """One CPU on each. The worker node declares a GPU, which it need not have."""
    with head_node(cpus=1, takes_jobs=True) as cluster:
        cluster.worker = cluster.add_node(gpus=1)
        yield cluster


def _autoscaling(address, most):
    """A head's file and variables. Ray's own AutoscalingCluster ends every Ray on the machine."""
    from ray.autoscaler._private.fake_multi_node import node_provider as fake

    resources = {"CPU": 1, "object_store_memory": 200_000_000}
    config = {
        "cluster_name": "fake",
        "max_workers": most,
        "idle_timeout_minutes": 0.15,
        "upscaling_speed": 10,
        "provider": {
            "type": "external",  # as "fake_multinode" it needs a file that Ray's wheel lacks
            "module": f"{fake.__name__}.FakeMultiNodeProvider",
            "gcs_address": address,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": fake.FAKE_HEAD_NODE_ID,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": resources, "node_config": {}, "max_workers": most},
        },
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{step}_commands": [] for step in ("setup", "head_setup", "worker_setup")},
    }
    return config, {
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_NODE_TYPE_NAME": "ray.head.default",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": fake.FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": fake.FAKE_HEAD_NODE_ID,
    }
