"""Jobs, GPUs and faults on a head and a worker node. The tests share one cluster."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import requests

from chainforest.data.catalogue.built_in import known_dag
from reports.store.folder import RunFolder
from reports.store.location import Location
from reports.store.locking import LOCK
from tests import stores
from tests.commands import (
    COMMAND,
    ROOT,
    as_frame,
    chainforest,
    environment,
    in_process,
    table,
    undrawn_command,
    working_in,
)
from tests.drivers import Traps, assert_same_outcome
from tests.nodes import kill_tree, two_nodes, wait_until

pytestmark = pytest.mark.ray

FIT_ROWS, TRIAL_ROWS = 120, 90
# The tuned tree's own seed keeps its final fit apart from the untuned one's, if the defaults win.
STUDY = """
datasets = [
    { source = "labels.csv", labels = "y*", methods = ["rbcc"] },
    { source = "easy.csv", target = "class", methods = ["tree", "tuned-tree", "forest"] },
    { source = "noise.csv", target = "class", methods = ["tree", "tuned-tree", "forest"] },
]
methods = [
    { method = "rbcc", params = { epochs = 8, n_networks = 1 } },
    { method = "forest", params = { n_estimators = 10 }, space = {} },
    { name = "tree", method = "user_models:Trapped", params.traps = "TRAPS" },
    { name = "tuned-tree", method = "user_models:Trapped", params = { traps = "TRAPS", random_state = 1 }, space.max_depth = { low = 1, high = 9 } },
]
splits.holdout = 0.5
tuning = { trials = 8, parallel_trials = 2 }
"""  # noqa: E501


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, traps = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("traps")
    as_frame(known_dag(n_rows=240)).to_csv(folder / "labels.csv", index=False)
    features, classes = np.random.default_rng(0).normal(size=(240, 3)), np.arange(240) % 2
    for name, shift in (("easy", 20), ("noise", 0)):
        frame = pd.DataFrame(features + shift * classes[:, None]).add_prefix("x")
        frame.assign(**{"class": classes}).to_csv(folder / f"{name}.csv", index=False)
    shutil.copy(ROOT / "tests/user_models.py", folder)
    study = STUDY.replace("TRAPS", str(traps))
    (folder / "study.toml").write_text(study)
    (folder / "cpu.toml").write_text(
        study.replace('method = "rbcc",', 'method = "rbcc", gpu = false,')
    )
    runs = tmp_path_factory.mktemp("runs")
    shutil.copytree(folder, runs / "upload")
    for package in ("chainforest", "cluster", "rbcc", "reports", "stacking", "tuning"):
        shutil.copytree(ROOT / package, runs / "upload" / package)
    return SimpleNamespace(folder=folder, traps=Traps(traps), runs=runs)


@pytest.fixture(scope="module")
def undisturbed(work, plain_executor):
    with working_in(work.folder):
        in_process("run", "cpu.toml", "--out", work.runs / "one")
    return work.runs / "one"


@pytest.fixture(scope="module")
def whole_cluster():
    """Gives the running cluster, or a new one if a test has killed its worker node."""
    nodes = None

    def get():
        nonlocal nodes
        if nodes is None or nodes.worker.poll() is not None:
            stack.close()
            nodes = stack.enter_context(two_nodes())
        return nodes

    with ExitStack() as stack:
        yield get


@pytest.fixture
def cluster(whole_cluster):
    return whole_cluster()


@pytest.fixture(scope="module")
def job_run(whole_cluster, work):
    work.traps.set(FIT_ROWS, FIT_ROWS)  # or the first worker up could do all alone
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(submit, whole_cluster(), work, "study.toml", "--out", work.runs / "job")
        try:
            work.traps.caught(2, job.done)
            work.traps.set(TRIAL_ROWS, TRIAL_ROWS)
            work.traps.release()
            work.traps.caught(2, job.done)
        finally:
            work.traps.release()
    (work.runs / "job.log").write_text(job.result())
    return work.runs / "job"


def submit(cluster, work, *arguments, succeeds=True):
    command = [
        sys.executable,
        "-m",
        "ray.scripts.scripts",
        "job",
        "submit",
        "--address",
        cluster.jobs,
    ]
    command += ["--working-dir", ".", "--", *COMMAND, "run", *map(str, arguments)]
    env = {**cluster.env, "PYTHONPATH": ""}
    done = subprocess.run(
        command, cwd=work.runs / "upload", env=env, text=True, capture_output=True
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout


class Job:
    """Submitted as KubeRay does it: with no working folder, and without waiting for it."""

    def __init__(self, cluster, *command):
        self.url = f"{cluster.jobs}/api/jobs/"
        self.headers = {"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}
        self.url += self.ask("POST", json={"entrypoint": shlex.join(map(str, command))})["job_id"]

    def ask(self, method, path="", **options):
        reply = requests.request(method, self.url + path, headers=self.headers, **options)
        assert reply.ok, reply.text
        return reply.json()

    def ending(self):
        status = self.ask("GET")["status"]
        return status if status in ("SUCCEEDED", "FAILED", "STOPPED") else None

    def log(self):
        return self.ask("GET", "/logs")["logs"]


def test_searches_side_by_side_each_report_their_own_data(job_run):
    scores = table(job_run, "trials").query("method == 'tuned-tree'").groupby("dataset")["score"]
    assert scores.min()["easy"] == 1
    assert scores.max()["noise"] < 0.8


def test_a_job_uses_both_nodes_for_dags_trials_and_the_pool(job_run):
    for name in ("dag_edges", "trials", "results"):
        assert table(job_run, name)["node"].nunique() == 2, name


def test_two_nodes_choose_and_score_as_the_plain_executor_does(job_run, undisturbed):
    assert_same_outcome(job_run, undisturbed, but="key")  # which `gpu = false` changes
    trials = table(job_run, "trials").query("method == 'rbcc'")
    assert set(trials["status"]) == {"ok", "stopped"}
    assert '"dag": "hill-climb", "dropout": "auto"' in trials["params"].iloc[0]


def test_a_gpu_that_torch_cannot_use_is_neither_a_limit_nor_recorded(job_run):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a GPU")
    assert "but torch cannot use it" in (job_run.parent / "job.log").read_text()
    for name in ("trials", "results"):
        rows = table(job_run, name)
        assert set(zip(rows["device"], rows["gpus"], strict=True)) == {("cpu", 0)}


def test_a_device_error_fails_one_fit_and_no_other(cluster, work):
    on_card = f'method = "user_models:OnCard", gpu = true, params.traps = "{work.traps.folder}"'
    (work.folder / "card.toml").write_text(f"""
        datasets = ["easy.csv"]
        methods = [
            {{ {on_card}, name = "fitted" }},
            {{ {on_card}, name = "searched", params.setting = 1, space.setting = [2, 3, 4] }},
            "majority",
        ]
        splits = {{ holdout = 0.5, repeats = 2 }}
        tuning.trials = 2
    """)
    work.traps.set(FIT_ROWS, TRIAL_ROWS)
    as_if_usable = "import ray, cluster.resources as r"
    as_if_usable += "; r._probe = ray.remote(num_cpus=0)(lambda: True)"
    # Or each of four workers would import torch, which this estimator does not use.
    as_if_usable += "; from cluster.attempts import Limits; Limits.not_counting = lambda x, *_: x"
    command = [*undrawn_command(as_if_usable), "run", "card.toml", "--allow-failures"]
    command += ["--address", cluster.address, "--out", out := work.runs / "card"]
    subprocess.run(command, cwd=work.folder, env=cluster.env, check=True)
    for name, size in (("results", 6), ("trials", 4)):
        rows = table(out, name)
        assert rows["status"].value_counts().to_dict() == {"ok": size - 1, "failed": 1}
        assert "device-side assert" in rows["error"].dropna().item()
        assert rows["gpus"].tolist() == [0.25 * (method != "majority") for method in rows["method"]]


@pytest.fixture(scope="module")
def trees(work, plain_executor):
    """A study for jobs without a working folder, and its local run."""
    (study := work.folder / "trees.toml").write_text(f"""
        datasets = ["{work.folder / "noise.csv"}"]
        methods = [{{ method = "tests.user_models:Trapped", params.traps = "{work.traps.folder}" }}]
        splits = {{ holdout = 0.5, repeats = 6 }}
    """)
    in_process("run", study, "--out", work.runs / "trees")
    return study


def test_a_killed_job_is_resumed_from_another_host_on_an_s3_that_fails(cluster, work, trees):
    # So that the lease outlasts any start but is soon waited out, the first's clock is ahead.
    first_host = "import socket, time; socket.gethostname = lambda: 'first'\n"
    first_host += "from reports.store import locking; import types\n"
    first_host += (
        "locking.time = types.SimpleNamespace(**{**vars(time), 'time': lambda: time.time() + 600})"
    )
    second_host = "from reports.store import locking; locking.LEASE_SECONDS = 3"
    second_host += "; locking.RENEW_SECONDS = 1"
    with stores.s3() as store:
        store.faults.share, arguments = 0.2, ["run", trees, "--out", store.uri]
        work.traps.set(FIT_ROWS)
        first = Job(cluster, *undrawn_command(first_host), *arguments)
        work.traps.caught(1, first.ending)
        wait_until(lambda: len(RunFolder(store.uri).keys("tasks")) == 5)
        assert "Another run is writing" in in_process(*arguments, expect=2).stderr

        psutil.Process(json.loads(Location(store.uri).read(LOCK))["pid"]).kill()
        work.traps.release()
        second = Job(cluster, *undrawn_command(second_host), *arguments)
        assert wait_until(second.ending) == "SUCCEEDED", second.log()
        assert "A run on first has claimed" in second.log()
        assert "1 tasks to run, 5 done before" in second.log()
        assert store.faults.count > 20

        store.faults.share = 0
        assert_same_outcome(store.uri, work.runs / "trees")
        assert "0 tasks to run" in in_process(*arguments).stderr
        assert "/study/report.html" in in_process("report", store.uri).stdout


def test_a_stopped_job_leaves_a_sound_folder_and_names_the_disk_that_holds_it(cluster, work, trees):
    work.traps.set(FIT_ROWS)
    job, out = Job(cluster, *COMMAND, "run", trees, "--out", "kept"), cluster.folder / "kept"
    work.traps.caught(1, job.ending)
    wait_until(lambda: len(RunFolder(out).keys("tasks")) == 5)
    job.ask("POST", "/stop")
    assert wait_until(job.ending) == "STOPPED"
    work.traps.release()
    assert f"Warning: this job writes to {out} on the disk of the node" in job.log()
    assert RunFolder(out).manifest()["gathered"]
    assert len(pd.read_parquet(out / "results.parquet")) == 5
    assert "1 tasks to run, 5 done before" in in_process("run", trees, "--out", out).stderr
    assert_same_outcome(out, work.runs / "trees")


def test_a_stopped_job_gathers_its_tables_on_s3_and_gives_up_its_lease(cluster, work, trees):
    with stores.s3() as store:
        work.traps.set(FIT_ROWS)
        job = Job(cluster, *COMMAND, "run", trees, "--out", store.uri)
        work.traps.caught(1, job.ending)
        wait_until(lambda: len(RunFolder(store.uri).keys("tasks")) == 5)
        assert Location(store.uri).exists(LOCK)
        job.ask("POST", "/stop")
        assert wait_until(job.ending) == "STOPPED"
        work.traps.release()
        assert RunFolder(store.uri).manifest()["gathered"]
        assert not Location(store.uri).exists(LOCK)


def test_a_job_refuses_a_folder_that_ray_would_delete(cluster, work):
    assert "deleted after the job" in submit(cluster, work, "easy.csv", succeeds=False)


def test_more_than_the_cluster_has_is_an_error(cluster, work):
    arguments = [
        "easy.csv",
        "--workers",
        3,
        "--wait-for-workers=1",
        "--address",
        cluster.address,
        "--out",
        work.runs / "big",
    ]
    refused = chainforest("run", *arguments, cwd=work.folder, env=cluster.env, expect=2)
    assert "needs 3 CPUs, but the cluster has 2" in refused.stderr


def test_killed_workers_drivers_and_nodes_change_no_result(cluster, work, plain_executor):
    # The traps strike only trees, and rbcc would load torch in every driver and worker.
    study = (work.folder / "study.toml").read_text().splitlines()
    (work.folder / "struck.toml").write_text("\n".join(s for s in study if "rbcc" not in s))
    out, undisturbed, drivers = work.runs / "disturbed", work.runs / "calm", []
    with working_in(work.folder):
        in_process("run", "struck.toml", "--out", undisturbed)

    def start(*arguments, env=cluster.env):
        command = [*undrawn_command(), "run", "struck.toml", "--out", str(out), *arguments]
        # A test run in the background ignores Ctrl-C, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        drivers.append(subprocess.Popen(command, cwd=work.folder, env=env, start_new_session=True))
        return drivers[-1]

    set_traps, release = work.traps.set, work.traps.release

    def trapped(count=1):
        return work.traps.caught(count, drivers[-1].poll)

    def stored_trials():
        return {path: path.stat().st_mtime_ns for path in out.glob("store/trials/*.parquet")}

    try:
        # A local driver is killed in mid-search, after one of its pool's actors.
        set_traps(FIT_ROWS, TRIAL_ROWS)
        driver = start("--workers", "2", env=environment(TMPDIR=work.runs))
        trapped()[0].kill()
        release()
        trapped()
        with working_in(work.folder):
            second = in_process("run", "struck.toml", "--out", out, expect=2)
        assert "Another run is writing" in second.stderr
        wait_until(stored_trials)
        finished = stored_trials()
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        driver.wait()
        wait_until(lambda: all(not p.is_running() or p.status() == "zombie" for p in family), 60)
        release()
        assert "report.html" in in_process("report", out).stdout

        # On the cluster, a trial's worker is killed, and then the driver gets Ctrl-C.
        set_traps(TRIAL_ROWS)
        driver = start("--address", cluster.address)
        victim = trapped()[0]
        set_traps(FIT_ROWS)
        victim.kill()
        release()
        trapped()
        driver.send_signal(signal.SIGINT)
        assert driver.wait(60) == 130
        release()
        assert 4 <= len(table(out)) < 6

        # The worker node is killed while each node holds a fit.
        for key in table(undisturbed).query("method == 'tree'")["key"]:
            fit = RunFolder(out).get("tasks", key)["fit"][0]
            (out / f"store/fits/{fit}.parquet").write_bytes(b"damaged")
        set_traps(FIT_ROWS, FIT_ROWS)
        driver = start("--address", cluster.address)
        trapped(2)
        kill_tree(cluster.worker)
        release()
        assert driver.wait(300) == 0
    finally:
        for driver in drivers:
            kill_tree(driver)
        release("*")
    assert_same_outcome(out, undisturbed)
    assert finished.items() <= stored_trials().items()
