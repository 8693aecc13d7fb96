"""Time and extra memory of each metric, and of its bootstrap, on a large multi-label test set."""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from chainforest.core.metrics import metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.bootstrap import Bootstrap
from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def names(cells: np.ndarray, labels: list[str]) -> pa.Array:
    offsets = np.append(0, np.cumsum(cells.sum(axis=1))).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(labels).take(cells.nonzero()[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=1000)
    size = parser.parse_args()
    rows, labels = np.arange(size.rows), [str(number) for number in range(size.labels)]
    probabilities = np.random.default_rng(0).random((size.rows, size.labels), np.float32)
    y, decisions = (
        (matrix > 0.99).astype(np.int8) for matrix in (probabilities[::-1], probabilities)
    )
    table = pa.table({"actual": names(y, labels), "predicted": names(decisions, labels)})
    fit = ScoredFit(("test", 0), 0.5, size.rows, size.rows, table, lambda: (probabilities, None))
    print(
        "| Metric | Score (CPU s) | Extra memory (MB) | Bootstrap (CPU s) |\n|---|---:|---:|---:|"
    )
    for metric in metrics_for("multi-label"):
        score = partial(metric.score, Truth(y, size.labels), Outputs(decisions, probabilities))
        resample = partial(Bootstrap(rows, metric, Target(labels, True)).scores, fit)
        print(
            f"| `{metric.name}` | {cpu_seconds(score):.2f} | {peak_megabytes(score):.0f} "
            f"| {cpu_seconds(resample):.1f} |"
        )


if __name__ == "__main__":
    main()
