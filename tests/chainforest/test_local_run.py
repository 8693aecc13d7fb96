"""One whole run in local mode, watched from outside."""

import ipaddress
import json
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from sklearn.metrics import accuracy_score, f1_score, hamming_loss
from sklearn.preprocessing import MultiLabelBinarizer

from chainforest.data.catalogue.built_in import digits, known_dag
from tests.commands import COMMAND, as_frame, environment, in_process, table, working_in

pytestmark = pytest.mark.ray

EXPERIMENT = """
datasets = [
    { name = "labels", source = "labels.csv", test = "labels-test.csv", labels = "y*" },
    { name = "labels-2", source = "labels.csv", test = "labels-changed.csv", labels = "y*" },
    { name = "classes", source = "classes.csv", test = "classes-test.csv", target = "class" },
    { name = "classes-2", source = "classes.csv", test = "classes-changed.csv", target = "class" },
]
methods = [
    { method = "rbcc", params = { epochs = 6, n_networks = 1 } },
    { method = "cascade-log", params = { n_estimators = 6, folds = 2 } },
    { method = "cascade-linear", paper = true, params = { n_estimators = 6 } },
    "majority",
]
metric = "macro_f1"
inner_folds = 2
tuning.trials = 3
resources.workers = 1
"""


def write_files(folder):
    """The changed test files have other labels, and other features in their second half."""
    for name, frame in [
        ("labels", as_frame(known_dag(n_rows=300))),
        ("classes", as_frame(digits(), 300)),
    ]:
        train, test = frame.iloc[:200], frame.iloc[200:]
        outputs = [column for column in frame if column.startswith(("y", "class"))]
        changed = test.copy()
        changed[outputs] = test[outputs].to_numpy()[::-1]
        changed.iloc[50:, : -len(outputs)] *= 100
        for suffix, rows in [("", train), ("-test", test), ("-changed", changed)]:
            rows.to_csv(folder / f"{name}{suffix}.csv", index=False)
    (folder / "study.toml").write_text(EXPERIMENT)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("home")
    write_files(folder)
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
    for title in ("ray::DagActor", "ray::ResourceTrainable", "ray::PoolWorker"):
        assert any(seen.startswith(title) for seen in watched.titles), title
    assert set(table(watched.run, "dag_edges")["learner"]) == {"hill-climb", "pc", "chow-liu"}
    assert table(watched.run, "trials").groupby(["dataset", "method"]).size().tolist() == [3] * 6
    assert table(watched.run)["status"].value_counts().to_dict() == {"ok": 10, "skipped": 6}
    assert (
        table(watched.run, "layers").groupby(["dataset", "method"])["chosen"].sum().tolist()
        == [1] * 4
    )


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
    assert " left] labels, rbcc, test, trial 2: " in watched.output
    assert str(watched.run / "report.html") in watched.output


@pytest.mark.parametrize("name", ["labels", "classes"])
def test_no_test_row_reaches_the_dag_the_scaling_the_tuning_a_threshold_or_the_depth(watched, name):
    def both(table_name, columns, query="index >= 0"):
        rows = table(watched.run, table_name).query(query)
        return [
            rows[rows["dataset"] == n][columns].to_json(orient="values")
            for n in (name, f"{name}-2")
        ]

    for arguments in [
        ("predictions", ["method", "row", "predicted", "probabilities"], "row < 250"),
        ("results", ["method", "params", "decision"], "decision.notna()"),
        ("dag_edges", ["rows", "learner", "parent", "child"]),
        ("trials", ["method", "trial", "params", "score"]),
        ("layers", ["method", "layer", "validation_accuracy", "chosen"]),
    ]:
        original, changed = both(*arguments)
        assert original == changed, arguments[0]
        is_of_the_other_kind = arguments[0] == {"labels": "layers", "classes": "dag_edges"}[name]
        assert original != "[]" or is_of_the_other_kind, arguments[0]
    original, changed = both("predictions", ["actual"])
    assert original != changed


def test_the_metrics_are_scikit_learns_on_the_stored_predictions(watched):
    results = table(watched.run).set_index(["dataset", "method"])
    tasks = table(watched.run, "predictions").groupby(["dataset", "method"])
    assert len(tasks) == 10
    for task, rows in tasks:
        binarizer = MultiLabelBinarizer().fit([*rows["actual"], *rows["predicted"]])
        pair = [binarizer.transform(rows[column]) for column in ("actual", "predicted")]
        expected = {
            f"{a}_f1": f1_score(*pair, average=a, zero_division=0) for a in ("macro", "micro")
        }
        if task[0].startswith("labels"):
            expected |= {
                "subset_accuracy": accuracy_score(*pair),
                "hamming_loss": hamming_loss(*pair),
            }
        else:
            expected["accuracy"] = accuracy_score(*pair)
        assert results.loc[task, list(expected)].to_dict() == pytest.approx(expected)


def test_running_again_does_nothing_and_gives_the_same_tables(watched):
    before = table(watched.run)
    with working_in(watched.folder):
        assert "0 tasks to run, 10 done before" in in_process("run", "study.toml").stderr
    assert table(watched.run).equals(before)
    manifest = json.loads((watched.run / "manifest.json").read_text())
    assert manifest["format_version"] == 2
    assert manifest["experiment"]["tuning"]["trials"] == 3
    assert manifest["versions"]["ray"]
