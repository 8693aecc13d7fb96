"""Choosing a setting on the training rows, at a cost that shrinks as they grow."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import check_random_state

LEAST_GAIN = 0.005  # of the loss; less is noise, and ends a search


def seed_of(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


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
