"""Peak memory of `chainforest predict` on 500,000 and 5 million rows, and whether streaming them
gives what one piece does. The model is `linear`, on three quantities and a category.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import in_new_process
from pyarrow import csv, parquet

import chainforest


def table(n_rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=n_rows).round(4) for name in ("a", "b", "c")}
    plans = pa.array(["basic", "team", "pro"]).take(random.integers(3, size=n_rows))
    return pa.table({"id": np.arange(n_rows), **columns, "plan": plans})


def save_model(folder: Path) -> None:
    rows = table(1000, seed=0).to_pandas()
    data = chainforest.load_dataset(rows, (rows["a"] > rows["b"] * rows["c"]).rename("y"))
    run = chainforest.run(data, folder / "run", methods="linear", holdout=0.3, quiet=True)
    chainforest.export(run, folder / "model", method="linear")


def write_rows(file: Path, n_rows: int) -> None:
    write = csv.write_csv if file.suffix == ".csv" else parquet.write_table
    write(table(n_rows, seed=1), file)


def streamed(model: Path, file: Path, out: Path) -> None:
    from chainforest.cli.commands import app

    flags = ["--keep", "id", "--with-probabilities", "--out", str(out)]
    app(["predict", str(model), str(file), *flags], standalone_mode=False)


def is_as_in_one_piece(model: Path, file: Path, out: Path) -> bool:
    whole = chainforest.load_model(model).predict(file, keep="id", with_probabilities=True)
    return all(np.array_equal(whole[name], cells) for name, cells in pd.read_parquet(out).items())


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", default="500000,5000000")
    sizes = list(map(int, arguments.parse_args().rows.split(",")))
    # All in other processes, since a new one starts with this one's peak.
    with tempfile.TemporaryDirectory() as work:
        in_new_process(save_model, folder := Path(work))
        for file in (folder / "rows.csv", folder / "rows.parquet"):
            paths = folder / "model", file, folder / "out.parquet"
            for n_rows in sizes:
                in_new_process(write_rows, file, n_rows)
                seconds, _, gigabytes = in_new_process(streamed, *paths)
                print(f"{file.name}, {n_rows:,} rows: {gigabytes:.3f} GB, {seconds:.0f} s")
            _, is_same, gigabytes = in_new_process(is_as_in_one_piece, *paths)
            print(f"  in one piece: {gigabytes:.3f} GB, {'the same' if is_same else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
