"""What metrics and decision rules work on: some rows' labels, and what a method said of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainforest.core.target import Kind


@dataclass(frozen=True, eq=False)
class Truth:
    """`y` is (rows,) class numbers or (rows, labels) of 0 and 1.

    `n_labels` counts the data set's classes or labels, present in `y` or not. `positive` is the
    positive class's number where there are exactly two classes. `weights` are above 0, and only
    their ratios matter.
    """

    y: np.ndarray
    n_labels: int
    positive: int | None = None
    weights: np.ndarray | None = None

    def rows(self, rows: Any) -> "Truth":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, y=self.y[rows], weights=weights)

    @property
    def kind(self) -> Kind:
        return "multi-label" if self.y.ndim == 2 else "multi-class"


@dataclass(frozen=True, eq=False)
class Outputs:
    """`decisions` has the form of `Truth.y`. The other two are (rows, n_labels) of floats.

    `scores` stands in for the probabilities of a method that has only a decision function: higher
    is likelier, and a class or label that the method never saw has the lowest finite float32.
    """

    decisions: np.ndarray
    probabilities: np.ndarray | None = None
    scores: np.ndarray | None = None

    @property
    def ranking(self) -> np.ndarray | None:
        return self.scores if self.probabilities is None else self.probabilities

    @property
    def richest(self) -> str:
        """The most that the method gave: `probabilities`, `scores` or `decisions`."""
        if self.probabilities is not None:
            return "probabilities"
        return "decisions" if self.scores is None else "scores"


def rarer_class(y: np.ndarray) -> int:
    """Of two. It is the positive one unless another is named."""
    return int(np.mean(y) <= 0.5)


def class_number(asked: Any, classes: Sequence[str]) -> int | None:
    """By its name or, failing that, as typed in another way: `TRUE` for `true`, `1.0` for `1`."""
    for reading in (str, _loosely):
        found = [n for n, name in enumerate(classes) if reading(name) == reading(asked)]
        if len(found) == 1:
            return found[0]
    return None


def _loosely(name: Any) -> float | str:
    with suppress(ValueError):
        return float(str(name))
    return str(name).strip().casefold()
