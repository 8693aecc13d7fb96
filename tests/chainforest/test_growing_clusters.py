"""A head without a CPU, and nodes that come and go while a run is under way."""

import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from chainforest.data.catalogue.built_in import digits
from tests.commands import as_frame, chainforest, in_process, table, undrawn_command, working_in
from tests.drivers import Traps, assert_same_outcome
from tests.nodes import head_node, kill_tree, wait_until

FIT_ROWS, TRIAL_ROWS = 160, 120
STUDY = """
datasets = ["data.csv"]
methods = [
    { name = "tree", method = "tests.user_models:Trapped", params.traps = "TRAPS" },
    { name = "tuned", method = "tests.user_models:Trapped", params = { traps = "TRAPS", random_state = 1 }, space.max_depth = { low = 1, high = 9 } },
]
splits = { holdout = 0.2, repeats = 3 }
tuning.trials = 2
"""  # noqa: E501


@pytest.fixture(scope="module")
def work(tmp_path_factory, plain_executor):
    folder, traps = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("traps")
    as_frame(digits(), 200).to_csv(folder / "data.csv", index=False)
    (folder / "study.toml").write_text(STUDY.replace("TRAPS", str(traps)))
    with working_in(folder):
        in_process("run", "study.toml", "--methods", "tree", "--out", "local-untuned")
        in_process("run", "study.toml", "--out", "local")
    return SimpleNamespace(folder=folder, traps=Traps(traps))


@contextmanager
def running(cluster, work, out, *arguments):
    """Leaves once the run has ended well."""
    command = [
        *undrawn_command(),
        "run",
        "study.toml",
        "--address",
        cluster.address,
        "--out",
        out,
        *arguments,
    ]
    with (log := work.folder / f"{out}.log").open("w") as stream:
        driver = subprocess.Popen(
            command, cwd=work.folder, env=cluster.env, stderr=stream, start_new_session=True
        )
    try:
        yield SimpleNamespace(said=log.read_text, has_ended=lambda: driver.poll() is not None)
        assert driver.wait(240) == 0
    finally:
        kill_tree(driver)
        work.traps.release("*")
        print(log.read_text())


@pytest.mark.ray
def test_a_run_waits_for_its_first_node_and_uses_those_that_join_later(work):
    traps = work.traps
    with head_node(cpus=0) as cluster:
        arguments = ["study.toml", "--address", cluster.address, "--wait-for-workers", "1s"]
        refused = chainforest("run", *arguments, cwd=work.folder, env=cluster.env, expect=2)
        assert "needs a CPU, but the cluster has 0. That did not change in 1 s" in refused.stderr

        traps.set(FIT_ROWS, FIT_ROWS)
        with running(cluster, work, "late") as driver:
            wait_until(
                lambda: "Waiting for workers, up to 300 s" in driver.said() or driver.has_ended()
            )
            for count in (1, 2):  # the second node joins while the first is held in a fit
                cluster.add_node()
                traps.caught(count, driver.has_ended)
            traps.set(*[TRIAL_ROWS] * 3)
            traps.release()
            traps.caught(2, driver.has_ended)
            cluster.add_node()  # and the third in mid-search
            traps.caught(3, driver.has_ended)
            traps.release()
    assert table(work.folder / "late").query("method == 'tree'")["node"].nunique() == 2
    assert table(work.folder / "late", "trials")["node"].nunique() == 3
    assert_same_outcome(work.folder / "late", work.folder / "local")


def worker_nodes(cluster):
    raylets = 0
    for process in psutil.Process(cluster.head.pid).children(recursive=True):
        with suppress(psutil.Error):
            raylets += process.name() == "raylet" and process.status() != psutil.STATUS_ZOMBIE
    return raylets - 1


@pytest.mark.ray
def test_an_autoscaler_adds_nodes_for_a_run_and_takes_them_away_as_its_work_drains(work):
    """The run could use three nodes, which is more than it can have."""
    work.traps.set(FIT_ROWS, FIT_ROWS)
    with (
        head_node(cpus=0, autoscaled_nodes=2) as cluster,
        running(cluster, work, "scaled", "--methods", "tree") as driver,
    ):
        first, _ = work.traps.caught(2, driver.has_ended)
        assert worker_nodes(cluster) == 2
        work.traps.release(f"pid-{first.pid}")
        wait_until(lambda: worker_nodes(cluster) == 1, 120)
        assert not driver.has_ended()
        work.traps.release()
    assert_same_outcome(work.folder / "scaled", work.folder / "local-untuned")
