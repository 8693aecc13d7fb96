"""Reasons on generated tables in which one column decides: how often it is the first reason, how
nearly the contributions add up, and the CPU time for each row.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import chainforest


def table(n_rows: int, width: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(n_rows, width - 2))).add_prefix("x")
    plans, incomes = (
        random.choice(["basic", "team", "pro"], n_rows),
        random.lognormal(10, 1, n_rows),
    )
    return rows.assign(plan=plans, income=incomes.round()), incomes > 30_000


def measure(method: str, width: int, n_rows: int, folder: Path) -> str:
    data = chainforest.load_dataset(*table(600, width, seed=0))
    # On so easy a table an ensemble would keep one member, and cost far less than is usual.
    entry = {"method": method, "params": {"prune": False} if method == "ensemble" else {}}
    run = chainforest.run(data, folder / "run", methods=[entry], holdout=0.2, quiet=True)
    model = chainforest.export(run, folder / "model", method=method)
    rows, start = table(n_rows, width, seed=1)[0], time.process_time()
    found = model.contributions(rows)
    seconds, by_row = (time.process_time() - start) / n_rows, found.groupby("row")
    first = found.loc[found["contribution"].abs().groupby(found["row"]).idxmax(), "column"]
    moved = by_row["probability"].first() - by_row["baseline"].first()
    return (
        f"{method}, {width} columns: first in {(first == 'income').mean():.1%}, off by at most "
        f"{(by_row['contribution'].sum() - moved).abs().max():.0e}, {1000 * seconds:.0f} ms a row"
    )


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--cases", default="ensemble:12,lightgbm:12,lightgbm:500")
    arguments.add_argument("--rows", type=int, default=100)
    options = arguments.parse_args()
    for method, width in (case.split(":") for case in options.cases.split(",")):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(method, int(width), options.rows, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
