"""Run chainforest's commands, in a process of their own or in this one."""

import io
import os
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from chainforest.__main__ import main

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "chainforest"]
TASK = ["dataset", "method", "split", "repeat"]


def undrawn_command(changes=""):
    """`chainforest`, after these lines. It draws no charts, which take a new process seconds."""
    undrawn = "import reports.contents; reports.contents.MOST_DATASETS_WITH_CHARTS = 0"
    lines = [changes, undrawn, "from chainforest.__main__ import main", "main()"]
    return [sys.executable, "-c", "\n".join(lines)]


def environment(**changes):
    """Without the settings by which a sandbox would do the product's job of keeping Ray quiet."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("RAY_") or name == "RAY_worker_niceness"
    }
    kept["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "tests/startup")])
    return {**kept, **{name: str(v) for name, v in changes.items()}}


def chainforest(*arguments, cwd=None, env=None, expect=0):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=env or environment(), text=True, capture_output=True
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def in_process(*arguments, expect=0):
    """Seconds quicker than `chainforest`. A run that has work to do needs `plain_executor`."""
    command, out, err = ["chainforest", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", command),
        patch("ray.init", lambda **_: pytest.fail("Ray was started")),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    done = subprocess.CompletedProcess(command, stop.value.code, out.getvalue(), err.getvalue())
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def without_charts():
    """They take half a run."""
    return patch("reports.contents.MOST_DATASETS_WITH_CHARTS", 0)


@contextmanager
def on_the_plain_executor():
    """Within it, runs fit in this process, and reports have no charts."""
    from chainforest.running.execute.executor import Executor

    with (
        patch("chainforest.running.execution.executor_for", lambda tasks, *_: Executor(tasks)),
        without_charts(),
    ):
        yield


@contextmanager
def working_in(folder):
    """Change to a user's folder, and afterwards forget the modules that were imported from it."""
    with chdir(folder), patch.object(sys, "path", list(sys.path)):
        before = set(sys.modules)
        try:
            yield folder
        finally:
            for name in set(sys.modules) - before:
                if (Path(folder) / f"{name}.py").exists():
                    del sys.modules[name]


def table(run, name="results"):
    return pd.read_parquet(Path(run) / f"{name}.parquet")


def as_frame(data, rows=None):
    """A data set as a user's table: features, then label columns or one class column."""
    frame = pd.DataFrame(data.X, columns=[feature.name for feature in data.features])
    if data.kind == "multi-label":
        frame[list(data.labels)] = data.y
    else:
        frame["class"] = [f"c{code}" for code in data.y]
    return frame.iloc[:rows]
