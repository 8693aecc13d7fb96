"""Accuracy against the share of rows answered, the surest first, and the cut that keeps to one."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from chainforest.core.weighting.sums import mean_one

MOST_STEPS = 200
ONE_SIDED, TWO_SIDED = 1.6449, 1.96  # the normal quantiles for 95%


class Answered(NamedTuple):
    """The `share` of the rows whose confidence is at least `cut`, and their `accuracy`.

    `low` and `high` are its 95% interval. With no row, those three are NaN.
    """

    cut: float
    share: float
    accuracy: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True, eq=False)
class Curve:
    """Each step adds the rows down to its `cuts`, so rows of equal confidence stay together.

    `tallies` is (steps, 2, 2): of the wrong rows and of the right ones, the sum of their weights
    and of their squared weights.
    """

    cuts: np.ndarray
    tallies: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, tallies: np.ndarray) -> Self:
        least, sums = in_steps(confidence, tallies)
        return cls(confidence[least], sums)

    def points(self) -> list[Answered]:
        totals = self.tallies.cumsum(axis=0)
        weights = totals[:, :, 0].sum(axis=1)
        columns = (self.cuts, weights / weights[-1], *_wilson(totals, TWO_SIDED))
        return [Answered(*point) for point in np.column_stack(columns).tolist()]

    def bounds(self, slipped: np.ndarray) -> np.ndarray:
        """Each step's one-sided 95% bound on accuracy, or the accuracy at its `slipped` cut."""
        accuracy, low, _ = _wilson(self.tallies.cumsum(axis=0), ONE_SIDED)
        reached = np.searchsorted(-self.cuts, -np.minimum(slipped, self.cuts), side="right") - 1
        return np.minimum(low, accuracy[reached])


def tallies_of(
    is_right: np.ndarray, weights: np.ndarray | None = None, units: np.ndarray | None = None
) -> np.ndarray:
    """A `Curve`'s, with a step for each row.

    Rows of one of the `units`, a group or a set of copies, tend to be right together, and so are
    less evidence. The squares grow by that design effect.
    """
    weights = mean_one(weights, len(is_right))
    errors, effect = weights * (is_right - np.average(is_right, weights=weights)), 1.0
    if units is not None:
        places = np.unique(units, return_inverse=True)[1]
        # Where all the rows are right, nothing shows that a unit's rows are independent.
        parts = errors if errors.any() else weights
        effect = max(np.square(np.bincount(places, parts)).sum() / np.square(parts).sum(), 1)
    sides = np.column_stack([~is_right, is_right])
    return sides[:, :, None] * np.column_stack([weights, effect * weights**2])[:, None]


def in_steps(values: np.ndarray, tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the highest values down: each step's row of the least value, and its rows' tallies."""
    order = np.argsort(-values, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(values[order]) != 0, True))
    if len(ends) > MOST_STEPS:
        # A large tie gets a step of its own, or the rows above it could not be answered alone.
        wanted = ends.searchsorted(np.linspace(0, ends[-1], MOST_STEPS + 1)[1:])
        before_ties = np.flatnonzero(np.diff(ends) > len(values) / MOST_STEPS)
        ends = ends[np.union1d(wanted, before_ties)]
    return order[ends], np.add.reduceat(tallies[order], np.append(0, ends[:-1] + 1))


def answered(
    cut: float,
    is_answered: np.ndarray,
    is_right: np.ndarray,
    weights: np.ndarray | None = None,
    units: np.ndarray | None = None,
) -> Answered:
    """What a cut that was chosen elsewhere does on these rows."""
    if not is_answered.any():
        return Answered(cut, 0.0)
    taken = (None if column is None else column[is_answered] for column in (weights, units))
    totals = tallies_of(is_right[is_answered], *taken).sum(axis=0, keepdims=True)
    figures = (float(column[0]) for column in _wilson(totals, TWO_SIDED))
    return Answered(cut, float(np.average(is_answered, weights=weights)), *figures)


def _wilson(totals: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each accuracy with Wilson's interval, at the number of even rows that the weights are worth.

    That is Kish's number, or less where the heavy rows are the wrong ones.
    """
    (wrong, wrong_squares), (right, right_squares) = totals.transpose(1, 2, 0)
    whole = wrong + right
    p = right / whole
    spread, squares = p * (1 - p), wrong_squares * p**2 + right_squares * (1 - p) ** 2
    squares = np.divide(squares, spread, out=np.zeros(len(p)), where=spread > 0)
    pull = z**2 * np.maximum(squares, wrong_squares + right_squares) / whole**2
    middle, margin = p + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    low, high = ((middle + side * margin) / (1 + pull) for side in (-1, 1))
    return p, low.clip(0, p), high.clip(p, 1)
