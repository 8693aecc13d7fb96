"""The table ensemble and the rows that the benchmarks of the server and of the bundle share."""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import chainforest

TRAINING_ROWS, NEW_ROWS = 1000, 2000
# Libraries sum in another order for another number of rows.
TOLERANCE = 1e-5


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--model", type=Path, help="where the ensemble is kept, to fit it only once"
    )
    return arguments


def customers(n_rows: int, seed: int) -> pd.DataFrame:
    """20 columns, with fractions, gaps, counts, categories and a date, and the class."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 20))
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    frame.loc[::7, "x0"] = np.nan
    for name in ("x12", "x13", "x14"):
        frame[name] = (10 * frame[name].abs()).astype(int)
    for name in ("x15", "x16", "x17", "x18"):
        frame[name] = np.array(["north", "east", "south", "west"])[
            np.digitize(frame[name], [-0.7, 0, 0.7])
        ]
    frame["x19"] = (np.datetime64("2024-01-01") + (100 * X[:, 19]).astype(int)).astype(str)
    score = (
        X[:, 0] + X[:, 1] * X[:, 2] + X[:, 15] + np.sin(2 * X[:, 3]) + random.normal(size=n_rows)
    )
    return frame.assign(churn=np.where(score > 0.5, "yes", "no"))


def ensemble(path: Path | None, work: Path) -> Path:
    """With every default member, which is the most that a table ensemble has to run."""
    path = path or work / "churn.model"
    if not path.exists():
        data = chainforest.load_dataset(customers(TRAINING_ROWS, 0), target="churn")
        methods = [{"method": "ensemble", "params": {"prune": False}}]
        run = chainforest.run(data, work / "run", methods=methods, holdout=0.2, quiet=True)
        chainforest.export(run, path, method="ensemble")
    members = chainforest.load_model(path).estimator.members
    print(f"Members: {', '.join(member.name for member in members)}")
    return path


def new_rows() -> list[dict[str, Any]]:
    """Every tenth has a category of its own, so that the server has ever new warnings."""
    frame = customers(NEW_ROWS, 1).drop(columns="churn")
    frame.loc[::10, "x16"] = [f"new {number}" for number in frame.index[::10]]
    return json.loads(frame.to_json(orient="records"))


@contextmanager
def server(command: Sequence[Any], **options: Any) -> Iterator[tuple[int, int]]:
    """The process's id and its port."""
    command = [*command, "--port", "0", "--with-probabilities"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.pid, int(re.search(r":(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


def ask(connection: HTTPConnection, rows: list[dict[str, Any]]) -> tuple[int, Any]:
    connection.request("POST", "/predict", json.dumps(rows).encode())
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def are_same(answers: list[dict[str, Any]], expected: list[dict[str, Any]]) -> bool:
    return [list(row) for row in answers] == [list(row) for row in expected] and all(
        abs(found[key] - value) <= TOLERANCE if isinstance(value, float) else found[key] == value
        for found, row in zip(answers, expected, strict=True)
        for key, value in row.items()
    )
