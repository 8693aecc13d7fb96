"""Predicting one row with a saved model, at the method's defaults, on one thread."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import timed

import chainforest

METHODS = {"forest": "multi-class", "relevance-rf": "multi-label", "rbcc": "multi-label"}
METHODS |= {"lightgbm": "multi-class", "ensemble": "multi-class"}
ROWS, ROWS_TIMED = 600, 200


def table(given_as: str) -> tuple[Any, Any]:
    """20 columns and 6 labels. The frame has fractions, gaps, counts, categories and truths."""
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


def one_row_seconds(method: str, given_as: str, folder: Path) -> float:
    X, Y = table(given_as)
    y = Y if METHODS[method] == "multi-label" else Y[:, 0] + 2 * Y[:, 1]
    data = chainforest.load_dataset(X, y)
    run = chainforest.run(data, folder / given_as, methods=method, holdout=0.3, quiet=True)
    chainforest.export(run, folder / "model", method=method)
    model = chainforest.load_model(folder / "model")
    rows = [X[row : row + 1] for row in range(ROWS_TIMED)]
    return timed(lambda: statistics.median(predict_seconds(model, row) for row in rows))[1]


def predict_seconds(model: Any, row: Any) -> float:
    start = time.perf_counter()
    model.predict(row)
    return time.perf_counter() - start


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--methods", default=",".join(METHODS))
    for method in arguments.parse_args().methods.split(","):
        with tempfile.TemporaryDirectory() as folder:
            frame, array = (one_row_seconds(method, x, Path(folder)) for x in ("frame", "array"))
        print(f"{method}: {frame * 1000:.1f} ms from a frame, {array * 1000:.1f} ms from an array")


if __name__ == "__main__":
    main()
