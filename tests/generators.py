"""Seeded inputs that several test modules share."""

import numpy as np
from hypothesis import strategies as st

from rbcc.graph import LabelDag


@st.composite
def dags(draw, most_labels=6):
    """Any DAG, with its labels in any order."""
    order = draw(st.permutations(range(draw(st.integers(1, most_labels)))))
    pairs = [(a, b) for place, a in enumerate(order) for b in order[place + 1 :]]
    return LabelDag.from_edges([pair for pair in pairs if draw(st.booleans())], len(order))


def labelled_rows(n_rows=120, n_labels=4, seed=0):
    """Label k is 1 where feature k passes a threshold that makes later labels more frequent."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_labels + 2)).astype(np.float32)
    return X, (X[:, :n_labels] > np.linspace(0.6, -0.6, n_labels)).astype(int)


def classed_rows(n_rows=90, n_classes=3, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return (random.normal(size=(n_rows, 5)) + 2.5 * np.eye(n_classes, 5)[y]).astype(np.float32), y
