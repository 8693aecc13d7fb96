"""Loading a model and predicting one row with it, against another checkout of chainforest.

Each version fits and saves its own models, with its default settings, and serves them from a
process of its own. The two take turns, so that a slow spell falls on both alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

METHODS = {
    "rbcc": "multi-label",
    "bd": "multi-label",
    "powerset-et": "multi-label",
    "relevance-rf": "multi-label",
    "forest": "multi-class",
    "cascade-log": "multi-class",
}
INPUTS = ("frame", "array")
ROWS, ROWS_IN_A_TURN = 600, 10


@cache
def table(given_as: str) -> tuple[Any, Any]:
    """20 columns and 6 labels. The frame has fractions, gaps, counts, categories and truths."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 20))
    Y = (X @ random.normal(size=(20, 6)) + random.normal(size=(ROWS, 6)) > 1).astype(int)
    if given_as == "array":
        return X, Y
    frame = pd.DataFrame(X).add_prefix("x")
    frame.loc[::7, "x0"] = np.nan
    for name in ("x12", "x13", "x14"):
        frame[name] = (10 * frame[name].abs()).astype(int)
    for name in ("x15", "x16", "x17", "x18"):
        frame[name] = pd.qcut(frame[name], 4, ["north", "east", "south", "west"]).astype(str)
    return frame.assign(x19=frame["x19"] > 0), Y


def make(path: str, method: str, given_as: str) -> None:
    from chainforest.data import Encoder, load_dataset
    from chainforest.methods import find_method
    from chainforest.models.archive import save_model
    from chainforest.models.model import Model

    X, Y = table(given_as)
    data = load_dataset(X, Y if METHODS[method] == "multi-label" else Y[:, 0] + 2 * Y[:, 1])
    own, encoder = find_method(method, data.kind), Encoder(data.features).fit(data.X)
    estimator = own.estimator_class()(**own.params).fit(encoder.transform(data.X), data.y)
    described = (method, data.kind, data.labels, data.target)
    save_model(Model(*described, encoder, estimator, data.conventions), Path(path), {})


@cache
def load(path: str) -> Any:
    import chainforest

    return chainforest.load_model(path)


def seconds(work: Callable[[Any], Any], argument: Any) -> float:
    start = time.perf_counter()
    work(argument)
    return time.perf_counter() - start


def one_row(path: str, given_as: str) -> float:
    X, model = table(given_as)[0], load(path)
    return statistics.median(seconds(model.predict, X[n : n + 1]) for n in range(ROWS_IN_A_TURN))


def serve() -> None:
    tasks: dict[str, Any] = {"make": make, "one row": one_row, "load": lambda p: seconds(load, p)}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(tasks[name](*arguments)), flush=True)


class Version(subprocess.Popen[str]):
    def __init__(self, checkout: Path) -> None:
        super().__init__(
            [sys.executable, __file__, str(checkout), "--serve"],
            env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *task: str) -> Any:
        assert self.stdin
        assert self.stdout
        print(json.dumps(task), file=self.stdin, flush=True)
        return json.loads(self.stdout.readline())


def load_seconds(checkout: Path, path: str) -> float:
    """In a new process, so with the imports."""
    with Version(checkout) as version:
        return version.ask("load", path)


def show(title: str, turns: list[list[float]], unit: str) -> None:
    """Each version's best turn."""
    before, now = (min(own) * (1000 if unit == "ms" else 1) for own in zip(*turns, strict=True))
    print(f"{title:32}{before:7.2f} {unit:2} {now:7.2f} {unit:2} {before / now:6.1f} x", flush=True)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("other", type=Path, help="the folder of the version to compare with")
    arguments.add_argument("--methods", default=",".join(METHODS))
    arguments.add_argument("--turns", type=int, default=30, help="at predicting")
    arguments.add_argument("--loads", type=int, default=2, help="turns at loading")
    arguments.add_argument("--models", help="a folder in which to keep the models for another time")
    arguments.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if options.serve:
        return serve()
    checkouts = options.other.resolve(), Path(__file__).resolve().parents[1]
    print(f"{'':32}{'other':>7}{'this':>11}")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Version(checkouts[0]) as other,
        Version(checkouts[1]) as this,
    ):
        Path(folder := options.models or scratch).mkdir(exist_ok=True)
        for method in options.methods.split(","):
            for given_as in INPUTS:
                paths = [f"{folder}/{own}-{method}-{given_as}.model" for own in ("other", "this")]
                pairs = list(zip((other, this), paths, strict=True))
                for version, path in pairs:
                    if not Path(path).exists():
                        version.ask("make", path, method, given_as)
                turns = [
                    [version.ask("one row", path, given_as) for version, path in pairs]
                    for _ in range(options.turns)
                ]
                show(f"{method}, one row of {given_as}", turns, "ms")
            if turns := [list(map(load_seconds, checkouts, paths)) for _ in range(options.loads)]:
                show(f"{method}, loading", turns, "s")


if __name__ == "__main__":
    main()
