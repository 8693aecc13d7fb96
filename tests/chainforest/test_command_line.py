"""The command line, up to the point where it would start Ray."""

import subprocess
import sys

import pytest

from chainforest.data.catalogue.built_in import known_dag
from chainforest.methods import METHODS
from tests.commands import as_frame, chainforest, environment, in_process


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Runs a command in this process and gives its output. Ray may not start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.is_initialized", lambda: False)  # the shared one may be up
    as_frame(known_dag(n_rows=40)).to_csv("data.csv", index=False)

    def run(line, expect=0):
        done = in_process(*line.split(), expect=expect)
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["methods"]])
def test_help_imports_neither_torch_nor_ray(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "chainforest", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(), check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "sklearn", "pandas"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.csv", "absent.csv"),
        ("run dmeo", "Did you mean 'demo'?"),
        ("run data.csv --labels y* --methods rbc", "Did you mean 'rbcc'?"),
        ("run data.csv --labels y* --methods forest", "not for multi-label data"),
        ("run data.csv --labels y* --methods bd,bd", "two methods are called 'bd'"),
        ("run data.csv --labels y* --methods nowhere:Thing", "No module named 'nowhere'"),
        ("run data.csv --target y9", "y9"),
        ("run data.csv --labels y* --folds 3 --holdout 0.2", "folds or holdout"),
        ("run data.csv --labels y* --holdout 1.5", "less than 1, not 1.5"),
        ("run data.csv --labels y* --trials -1", "trials"),
        ("run data.csv --labels y* --metric luck", "no metric"),
        ("run data.csv --labels y* --out data.csv", "something other than a chainforest run"),
        ("run data.csv --labels y* --out .", "something other than a chainforest run"),
        ("run data.csv --labels y* --out bad://place", "cannot be opened"),
        ("run data.csv --labels y* --address localhost", "no port"),
        ("run demo --target y", "--target says how to read a data file"),
        ("report .", "not a run folder"),
    ],
)
def test_bad_input_is_one_message_and_exit_code_2(call, tmp_path, line, message):
    output = call(line, expect=2)
    assert output.count("Error: ") == 1 + ("No module" in message)
    assert message in output
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_the_listings_name_every_method_and_data_set(call):
    output = call("methods")
    assert all(f" {method.name} " in output for method in METHODS)
    output = call("datasets")
    assert all(f" {name} " in output for name in ("digits", "scene", "gesture-a1", "sonar"))


@pytest.mark.parametrize("name", ["tuning.py", "cluster.py", "reports/__init__.py"])
def test_a_users_module_of_the_same_name_as_ours_is_named(call, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("raise SystemExit('the wrong module ran')")
    assert f"{tmp_path / name} hides" in chainforest("run", "demo", cwd=tmp_path, expect=2).stderr
    assert f"{tmp_path / name} hides" in call("run demo", expect=2)
