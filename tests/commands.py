"""Run chainforest as a user does: in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "chainforest"]
TASK = ["dataset", "method", "split", "repeat"]


def environment(**changes):
    """Without the settings by which a sandbox would do the product's job of keeping Ray quiet."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return {**kept, "PYTHONPATH": str(ROOT), **{name: str(v) for name, v in changes.items()}}


def chainforest(*arguments, cwd=None, env=None, expect=0):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=env or environment(), text=True, capture_output=True
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done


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
