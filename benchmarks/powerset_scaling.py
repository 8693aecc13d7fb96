"""Powerset trees on 1,000 labels, where nearly every row has a set of its own."""

import argparse

import numpy as np
from harness import in_new_process

from rbcc import PowersetTreesClassifier

LABELS, FEATURES, LABELS_IN_A_ROW = 1000, 100, 5


def fit_and_predict(n_rows: int, n_trees: int) -> int:
    """A row's labels are those with the highest noisy linear scores. Returns the number of sets."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, FEATURES), np.float32)
    scores = (X + random.standard_normal(X.shape, np.float32) / 2) @ random.standard_normal(
        (FEATURES, LABELS), np.float32
    )
    Y = scores >= np.partition(scores, -LABELS_IN_A_ROW)[:, [-LABELS_IN_A_ROW]]
    del scores
    model = PowersetTreesClassifier(n_trees).fit(X, Y)
    model.predict_with_sets(X[: n_rows // 4], 5)
    return len(model.seen_sets_)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--trees", type=int, default=300)
    options, times = arguments.parse_args(), []
    for n_rows in (1300, 13_000):
        seconds, n_sets, gigabytes = in_new_process(fit_and_predict, n_rows, options.trees)
        print(f"{n_rows:,} rows, {n_sets:,} sets: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
        times.append(seconds)
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
