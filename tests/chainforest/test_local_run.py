"""One whole run in local mode, watched from outside."""

import ipaddress
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from chainforest.data.catalogue.built_in import known_dag
from tests.commands import COMMAND, as_frame, environment, table

pytestmark = pytest.mark.ray

EXPERIMENT = """
datasets = [{ source = "labels.csv", labels = "y*" }]
methods = [
    { method = "rbcc", params = { epochs = 2, n_networks = 1 }, space = {} },
    { method = "powerset-et", space.min_samples_leaf = [2, 3] },
]
splits.holdout = 0.3
tuning.trials = 3
resources.workers = 1
"""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("home")
    as_frame(known_dag(n_rows=300)).to_csv(folder / "labels.csv", index=False)
    (folder / "study.toml").write_text(EXPERIMENT)
    (folder / "reports").mkdir()  # a folder of the user's that bears a package's name
    seen = SimpleNamespace(folder=folder, run=folder / "runs/study", home=home)
    seen.processes, seen.titles, seen.addresses = set(), set(), set()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        env = environment(HOME=home, TMPDIR=scratch, XDG_CACHE_HOME="")
        command = [*COMMAND, "run", "study.toml"]
        driver = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.Error):
                look_at(psutil.Process(driver.pid), seen)
            time.sleep(0.5)
        seen.leftovers = [path.name for path in Path(scratch).iterdir()]
        log.seek(0)
        seen.output = log.read()
    assert driver.returncode == 0, seen.output
    return seen


def look_at(driver, seen):
    family = {process.pid: process for process in [driver, *driver.children(recursive=True)]}
    seen.processes.update(family.values())
    # Asked for each process in turn, psutil would read the machine's table of sockets each time.
    for link in psutil.net_connections():
        if link.pid in family:
            seen.addresses |= {end.ip for end in (link.laddr, link.raddr) if end}
    for process in family.values():
        seen.titles.add(" ".join(process.cmdline()))


def test_it_goes_through_dag_actors_tune_and_the_pool(watched):
    tune_actor = ("ray::ResourceTrainable", "ray::trial_")  # within a call, and between calls
    for title in ("ray::DagActor", tune_actor, "ray::PoolWorker"):
        assert any(seen.startswith(title) for seen in watched.titles), title
    assert table(watched.run)["status"].tolist() == ["ok"] * 2
    assert table(watched.run, "trials")["status"].tolist() == ["ok"] * 3


def test_local_ray_stays_on_loopback_and_leaves_nothing_behind(watched):
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in watched.addresses}
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    assert not any("dashboard/dashboard.py" in title for title in watched.titles)
    assert not list(watched.home.iterdir())
    assert not [name for name in watched.leftovers if not name.startswith("torchinductor")]
    assert not [
        p for p in watched.processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE
    ]


def test_output_that_is_no_terminal_is_plain_lines(watched):
    assert "\x1b" not in watched.output
    assert "] labels, powerset-et, holdout, trial 2: " in watched.output
    assert str(watched.run / "report.html") in watched.output
