"""Loading CSV and Parquet against pyarrow, in time and memory, and ARFF against scipy.io.arff."""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from harness import in_new_process
from pyarrow import csv, parquet
from scipy.io import arff

from chainforest.data import load_dataset

CLASSES = np.array(["cat", "dog", "fox"])


def write_files(folder: Path, rows: int, arff_rows: int, columns: int) -> None:
    """Normal numbers and a class: six decimals in text, and full 64-bit floats in Parquet."""
    random = np.random.default_rng(0)
    names = [*(f"x{column}" for column in range(columns)), "kind"]
    X, kinds = random.normal(size=(columns, rows)), random.choice(CLASSES, rows)
    parquet.write_table(pa.table([*X, kinds], names), folder / "table.parquet")
    rounded = pa.table([*X.round(6, out=X), kinds], names)
    plain = csv.WriteOptions(include_header=False, quoting_style="none")
    attributes = "".join(f"@attribute {name} numeric\n" for name in names[:-1])
    arff_header = f"@relation r\n{attributes}@attribute kind {{{','.join(CLASSES)}}}\n@data"
    for suffix, header, count in [("csv", ",".join(names), rows), ("arff", arff_header, arff_rows)]:
        with (folder / f"table.{suffix}").open("wb") as stream:
            stream.write(f"{header}\n".encode())
            csv.write_csv(rounded.slice(0, count), stream, plain)


def measure(read: Callable[[str], Any], path: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the gigabytes that reading adds to the process's peak."""
    pa.set_cpu_count(1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start, cpu_start = time.perf_counter(), time.process_time()
    read(str(path))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, cpu_seconds, (peak - before) * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--arff-rows", type=int, default=50_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    arff_rows = min(options.arff_rows, options.rows)
    contests = [
        ("csv", options.rows, "pyarrow", csv.read_csv),
        ("parquet", options.rows, "pyarrow", parquet.read_table),
        ("arff", arff_rows, "scipy", arff.loadarff),
    ]
    ours = partial(load_dataset, target="kind")
    with tempfile.TemporaryDirectory() as folder:
        # Apart, because a new process starts with its parent's peak as its own.
        in_new_process(write_files, Path(folder), options.rows, arff_rows, options.columns)
        for suffix, rows, peer, theirs in contests:
            path = Path(folder, f"table.{suffix}")
            rounds = [
                [in_new_process(measure, read, path)[1] for read in (ours, theirs)]
                for _ in range(options.rounds)
            ]
            (seconds, cpu, memory), (peer_seconds, peer_cpu, peer_memory) = np.min(rounds, axis=0)
            matrix = rows * options.columns * 4 / 1e9
            print(
                f"{suffix}, {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: {seconds:.2f} s "
                f"against {peer}'s {peer_seconds:.2f} s ({seconds / peer_seconds:.2f} times); CPU "
                f"{cpu:.2f} s against {peer_cpu:.2f} s ({cpu / peer_cpu:.2f} times); {memory:.2f} "
                f"GB, {memory / matrix:.1f} times the matrix ({peer}: {peer_memory:.2f} GB)",
                flush=True,
            )


if __name__ == "__main__":
    main()
