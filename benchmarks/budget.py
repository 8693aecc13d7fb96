"""What a default run finishes within a budget on a large table of 40 columns and three classes."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import watched
from pyarrow import csv
from sklearn.datasets import make_classification


def write_table(path: Path, n_rows: int) -> None:
    X, y = make_classification(
        n_rows,
        40,
        n_informative=20,
        n_classes=3,
        n_clusters_per_class=4,
        flip_y=0.05,
        random_state=0,
    )
    columns = {f"x{place}": column for place, column in enumerate(X.T.astype(np.float32))}
    csv.write_csv(pa.table({**columns, "class": y}), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--budget", default="2m")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        write_table(table := Path(work, "table.csv"), options.rows)
        flags = ["--target", "class", "--holdout", 0.2, "--budget", options.budget]
        usage = watched(sys.executable, "-m", "chainforest", "run", table, *flags, cwd=work)
        results = pd.read_parquet(Path(work, "runs/table/results.parquet"))
    print(results.groupby("status")["method"].agg(", ".join).to_dict())
    print(f"{options.rows:,} rows with --budget {options.budget}: {usage}")


if __name__ == "__main__":
    main()
