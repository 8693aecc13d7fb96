"""Choosing a setting on the training rows, at a cost that shrinks as they grow."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

LEAST_GAIN = 0.005  # of the loss; less is noise, and ends a search

Fold = tuple[np.ndarray, np.ndarray]


def seed_of(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def stratified_folds(y: np.ndarray, n_folds: int, enough_rows: float, seed: int) -> list[Fold]:
    """(training, held-out) rows of `n_folds` folds, or of as few as hold out `enough_rows`.

    A class's only row is never held out, so each fold trains on every class. If there are no
    other rows, there are no folds.
    """
    shuffled = np.random.default_rng(seed).permutation(len(y))
    dealt = shuffled[np.argsort(y[shuffled], kind="stable")]
    dealt = dealt[np.bincount(y)[y[dealt]] > 1]
    places = np.full(len(y), -1)
    places[dealt] = np.arange(len(dealt)) % n_folds
    needed = np.ceil(n_folds * min(1, enough_rows / max(len(dealt), 1)))
    return [
        (np.flatnonzero(places != fold), np.flatnonzero(places == fold))
        for fold in range(min(int(needed), len(dealt)))
    ]


def descend(loss: Callable[[float], float], start: float, factor: float, steps: int) -> float:
    """Multiply `start` by `factor` while `loss` falls, or else divide it. Up to `steps` times."""
    best, lowest = start, loss(start)
    for step in (factor, 1 / factor):
        for _ in range(steps):
            if not (found := loss(best * step)) < lowest * (1 - LEAST_GAIN):
                break
            best, lowest = best * step, found
        if best != start:
            break
    return best
