"""Which form of a text suits which multi-label method, on a file's training rows alone."""

import argparse
import time

import numpy as np
from sklearn.metrics import precision_recall_curve
from threadpoolctl import threadpool_limits

from chainforest.data import encode, load_dataset
from chainforest.methods import MULTI_LABEL, find_method

SMALL_NETWORK = {"n_networks": 1, "epochs": 25, "dropout": 0.2, "learning_rate": 0.01}


def best_micro_f1(Y: np.ndarray, probabilities: np.ndarray) -> float:
    """At the best threshold, so that the forms differ by their ranking and not by calibration."""
    precision, recall, _ = precision_recall_curve(Y.ravel(), probabilities.ravel())
    return np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--labels", required=True)
    parser.add_argument("--drop")
    parser.add_argument("--header-row", type=int)
    parser.add_argument("--rows", type=int, required=True, help="the first; a third is held out")
    parser.add_argument("--methods", default="linear,chain-lr,powerset-svm,powerset-et,rbcc")
    parser.add_argument("--forms", default="sparse,words,dense")
    options = parser.parse_args()
    data = load_dataset(
        options.file, labels=options.labels, drop=options.drop, header_row=options.header_row
    )
    X, Y, cut = data.X[: options.rows], data.y[: options.rows], options.rows * 2 // 3
    forms = encode(data.features, X[:cut], Y[:cut], X[cut:], options.forms.split(","))
    for name in options.methods.split(","):
        method, cells = find_method(name, MULTI_LABEL), []
        for form, (train, held) in forms.items():
            estimator = method.estimator_class()(**(SMALL_NETWORK if method.neural else {}))
            start = time.process_time()
            with threadpool_limits(1):
                probabilities = estimator.fit(train, Y[:cut]).predict_proba(held)
            seconds = time.process_time() - start
            cells.append(f"{form} {best_micro_f1(Y[cut:], probabilities):.3f} ({seconds:.0f} s)")
        print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
