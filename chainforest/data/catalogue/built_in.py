"""Data sets that need no download: scikit-learn's digits, and labels drawn from a known DAG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainforest.data.dataset import Dataset, Feature

DIGITS_CREDIT = "Alpaydin and Kaynak 1998, UCI Machine Learning Repository"
SEGMENTS = {
    "top": "02356789",
    "upper-left": "045689",
    "upper-right": "01234789",
    "middle": "2345689",
    "lower-left": "0268",
    "lower-right": "013456789",
    "bottom": "0235689",
}
KNOWN_DAG = ((0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (5, 6))


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[[], Dataset]
    kind: str
    description: str
    credit: str


def digits() -> Dataset:
    from sklearn.datasets import load_digits

    loaded = load_digits()
    X, features = loaded.data.astype(np.float32), tuple(map(Feature, loaded.feature_names))
    y = loaded.target.astype(np.int64)
    return Dataset("digits", "multi-class", X, y, features, tuple("0123456789"), "digit")


def digit_segments() -> Dataset:
    data = digits()
    Y = np.array([[digit in lit for lit in SEGMENTS.values()] for digit in data.labels], np.uint8)
    return replace(data, kind="multi-label", y=Y[data.y], labels=tuple(SEGMENTS), target=None)


def known_dag(
    edges: Sequence[tuple[int, int]] = KNOWN_DAG,
    n_labels: int = 8,
    n_rows: int = 1500,
    seed: int = 0,
) -> Dataset:
    """Each label is logistic in two features of its own and its lower-numbered parents."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2 * n_labels)).astype(np.float32)
    Y = np.zeros((n_rows, n_labels), np.uint8)
    for label in range(n_labels):
        parents = [parent for parent, child in edges if child == label]
        votes = (2.0 * Y[:, parents] - 1).sum(axis=1)
        logits = 1.5 * (X[:, 2 * label] - X[:, 2 * label + 1]) + 2 * votes
        Y[:, label] = logits > random.logistic(size=n_rows)
    features = tuple(Feature(f"x{column}") for column in range(X.shape[1]))
    labels = tuple(f"y{label}" for label in range(n_labels))
    return Dataset("known-dag", "multi-label", X, Y, features, labels)


BUILT_IN = {
    "digits": BuiltIn(digits, "multi-class", "Handwritten digits, 8 × 8 pixels", DIGITS_CREDIT),
    "digit-segments": BuiltIn(
        digit_segments, "multi-label", "The seven display segments of each digit", DIGITS_CREDIT
    ),
    "known-dag": BuiltIn(known_dag, "multi-label", "Eight labels from a known DAG", "Generated"),
}
