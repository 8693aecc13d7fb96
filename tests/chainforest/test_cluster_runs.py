"""Jobs, GPUs and faults on a head and a worker node. The tests share one cluster."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import boto3
import numpy as np
import pandas as pd
import psutil
import pytest
from moto.server import ThreadedMotoServer

from chainforest.builtin_data import known_dag
from reports.store.folder import RunFolder
from reports.store.schemas import PLANNED
from tests.commands import (
    COMMAND,
    ROOT,
    TASK,
    as_frame,
    chainforest,
    environment,
    in_process,
    table,
    working_in,
)
from tests.nodes import free_port, kill_tree, two_nodes, wait_until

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
    (folder / "cpu.toml").write_text(study + "resources.gpus_per_trial = 0\n")
    runs = tmp_path_factory.mktemp("runs")
    shutil.copytree(folder, runs / "upload")
    for package in ("chainforest", "cluster", "rbcc", "reports", "stacking", "tuning"):
        shutil.copytree(ROOT / package, runs / "upload" / package)
    return SimpleNamespace(folder=folder, traps=traps, runs=runs)


@pytest.fixture(scope="module")
def undisturbed(work, shared_ray):
    with working_in(work.folder):
        in_process("run", "study.toml", "--workers", 1, "--out", work.runs / "one")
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
    submit(whole_cluster(), work, "study.toml", "--out", work.runs / "job")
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


def assert_same_outcome(run, reference):
    for name in ("results", "trials", "predictions", "dag_edges"):
        rows = [
            table(folder, name).filter(regex="^(?!.*seconds|node|gpus)")
            for folder in (run, reference)
        ]
        pd.testing.assert_frame_equal(*rows)
    assert not table(run).duplicated(TASK).any()


def test_searches_side_by_side_each_report_their_own_data(job_run):
    scores = table(job_run, "trials").query("method == 'tuned-tree'").groupby("dataset")["score"]
    assert scores.min()["easy"] == 1
    assert scores.max()["noise"] < 0.8


def test_a_job_uses_both_nodes_for_dags_trials_and_the_pool(job_run):
    for name in ("dag_edges", "trials", "results"):
        assert table(job_run, name)["node"].nunique() == 2, name


def test_two_workers_choose_and_score_as_one_does(job_run, undisturbed):
    assert_same_outcome(job_run, undisturbed)
    trials = table(job_run, "trials").query("method == 'rbcc'")
    assert set(trials["status"]) == {"ok", "stopped"}
    assert '"dag": "hill-climb", "dropout": "auto"' in trials["params"].iloc[0]


def test_neural_work_takes_a_share_of_the_gpu_and_forests_none(job_run, undisturbed):
    for name in ("trials", "results"):
        rows = table(job_run, name)
        assert rows["gpus"].tolist() == [0.25 * (method == "rbcc") for method in rows["method"]]
        assert not table(undisturbed, name)["gpus"].any() or shutil.which("nvidia-smi")


def test_a_job_writes_to_s3(cluster, work, undisturbed, monkeypatch):
    for name, value in cluster.env.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}").create_bucket(Bucket="runs")
        uri = f"s3://runs/study?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        arguments = ["study.toml", "--methods", "forest,tree", "--workers", 1, "--out", uri]
        submit(cluster, work, *arguments)
        stored = RunFolder(uri).tables("results")["results"].to_pandas()
        expected = table(undisturbed).query("method in ['forest', 'tree']")
        assert set(zip(stored["key"], stored["accuracy"], strict=True)) == set(
            zip(expected["key"], expected["accuracy"], strict=True)
        )
        with working_in(work.folder):
            again = in_process("run", "study.toml", "--methods", "tree", "--out", uri)
        assert "0 tasks to run" in again.stderr
        assert "s3://runs/study/report.html" in in_process("report", uri).stdout
    finally:
        server.stop()


def test_a_job_refuses_a_folder_that_ray_would_delete(cluster, work):
    assert "deleted after the job" in submit(cluster, work, "easy.csv", succeeds=False)


def test_more_than_the_cluster_has_is_an_error(cluster, work):
    arguments = [
        "easy.csv",
        "--workers",
        3,
        "--address",
        cluster.address,
        "--out",
        work.runs / "big",
    ]
    refused = chainforest("run", *arguments, cwd=work.folder, env=cluster.env, expect=2)
    assert "needs 3 CPUs, but the cluster has 2" in refused.stderr


def with_only_rbccs_search(run, out):
    """`run` as if it had been killed with only rbcc's DAGs and trials stored."""
    shutil.copytree(run / "store/dags", out / "store/dags")
    (out / "store/trials").mkdir()
    for path in run.glob("store/trials/*.parquet"):
        if '"dag"' in pd.read_parquet(path)["params"][0]:
            shutil.copy(path, out / "store/trials")
    for name in PLANNED:
        shutil.copy(run / f"{name}.parquet", out)
    manifest = {**RunFolder(run).manifest(), "gathered": False}
    (out / "manifest.json").write_text(json.dumps(manifest))
    return out


def test_killed_workers_drivers_and_nodes_change_no_result(cluster, work, undisturbed):
    # The traps strike only trees, and rbcc's search would load torch in four more workers.
    out, drivers = with_only_rbccs_search(undisturbed, work.runs / "disturbed"), []

    def start(*arguments, env=cluster.env):
        command = [*COMMAND, "run", "cpu.toml", "--out", str(out), *arguments]
        # A test run in the background ignores Ctrl-C, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        drivers.append(subprocess.Popen(command, cwd=work.folder, env=env, start_new_session=True))
        return drivers[-1]

    def set_traps(*rows):
        for number, size in enumerate(rows):
            (work.traps / f"{size}-{number}").touch()

    def trapped(count=1):
        wait_until(lambda: len(list(work.traps.glob("pid-*"))) == count or drivers[-1].poll())
        return [psutil.Process(int(path.name[4:])) for path in work.traps.glob("pid-*")]

    def release():
        for path in work.traps.glob("pid-*"):
            path.unlink()

    def stored_trials():
        return {path: path.stat().st_mtime_ns for path in out.glob("store/trials/*.parquet")}

    assert len(stored_trials()) == 8
    try:
        # A local driver is killed in mid-search, after one of its pool's actors.
        set_traps(FIT_ROWS, TRIAL_ROWS)
        driver = start("--workers", "2", env=environment(TMPDIR=work.runs))
        trapped()[0].kill()
        release()
        trapped()
        with working_in(work.folder):
            second = in_process("run", "cpu.toml", "--out", out, expect=2)
        assert "Another run is writing" in second.stderr
        wait_until(lambda: len(stored_trials()) > 8)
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
        assert 4 <= len(table(out)) < 7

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
        for trap in work.traps.iterdir():
            trap.unlink()
    assert_same_outcome(out, undisturbed)
    assert finished.items() <= stored_trials().items()
