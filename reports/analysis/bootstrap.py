"""A metric on resamples of the test rows. Every method meets the same resamples."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from reports.analysis.fits import Fit

RESAMPLES = 1000
MOST_UNITS = 1000
# Macro F1 needs a count for each unit and label, so many labels get fewer and larger units.
MOST_COUNTS, FEWEST_UNITS = 100_000, 200


class Bootstrap:
    """Draws whole groups, or rows where there are no groups.

    When there are too many, they are first dealt at random into units, which are as independent
    as their members. That leaves the variance as it is, and a million rows cost one pass.
    """

    def __init__(
        self, groups: np.ndarray, metric: str, labels: Sequence[str], multi_label: bool
    ) -> None:
        """`groups` has one number for each test row."""
        self.metric, self.labels, self.multi_label = metric, labels, multi_label
        distinct, members = np.unique(groups, return_inverse=True)
        most = MOST_UNITS
        if metric == "macro_f1":
            most = int(np.clip(MOST_COUNTS // len(labels), FEWEST_UNITS, MOST_UNITS))
        self.units = min(len(distinct), most)
        self._unit = (np.random.default_rng(0).permutation(len(distinct)) % self.units)[members]
        self._draws = _draws(self.units)
        self._sizes = self._totals(np.ones(len(groups)))
        self._scores: dict[Fit, np.ndarray] = {}
        self._counted: dict[Fit, list[sparse.csr_array]] = {}

    def scores(self, fit: Fit) -> np.ndarray:
        """The fit's score on each resample."""
        if fit not in self._scores:
            self._scores[fit] = self._resample(fit)
        return self._scores[fit]

    def swapped_leads(self, fit: Fit, other: Fit) -> np.ndarray:
        """The difference in macro F1 when the two swap their predictions on random units.

        This is how far chance moves two equal methods apart. Resamples understate that for a rare
        label, whose F1 stays the same however often its few rows are drawn.
        """
        own, others = self._counts(fit), self._counts(other)
        moved = [_swaps(self.units) @ (b - a) for a, b in zip(own, others, strict=True)]
        first, second = (
            self._macro_f1(hits.sum(axis=0) + sign * moved[0], marks.sum(axis=0) + sign * moved[1])
            for (hits, marks), sign in ((own, 1), (others, -1))
        )
        return first - second

    def _resample(self, fit: Fit) -> np.ndarray:
        if self.metric in ("accuracy", "subset_accuracy"):
            return self._totals(fit.predictions["correct"].to_numpy()) / self._sizes
        if self.metric == "macro_f1":
            return self._macro_f1(*(self._draws @ own.toarray() for own in self._counts(fit)))
        actual, predicted = fit.cells(self.labels)
        hits, marks = actual.multiply(predicted), actual + predicted
        hits, marks = self._totals(hits.sum(axis=1)), self._totals(marks.sum(axis=1))
        if self.metric == "micro_f1":
            return 2 * hits / np.maximum(marks, 1)
        return (marks - 2 * hits) / (self._sizes * len(self.labels))

    def _totals(self, by_row: np.ndarray) -> np.ndarray:
        return self._draws @ np.bincount(self._unit, by_row, self.units)

    def _macro_f1(self, hits: np.ndarray, marks: np.ndarray) -> np.ndarray:
        # A class that is neither present nor predicted is left out; such a label counts as 0.
        counted = len(self.labels) if self.multi_label else np.count_nonzero(marks, axis=1)
        return (2 * hits / np.maximum(marks, 1)).sum(axis=1) / counted

    def _counts(self, fit: Fit) -> list[sparse.csr_array]:
        """The hits, and the actual plus the predicted labels, each as (units, labels)."""
        if fit not in self._counted:
            actual, predicted = fit.cells(self.labels)
            both = (actual.multiply(predicted), actual + predicted)
            self._counted[fit] = [self._by_unit(cells) for cells in both]
        return self._counted[fit]

    def _by_unit(self, cells: sparse.csr_array) -> sparse.csr_array:
        found, shape = cells.tocoo(), (self.units, len(self.labels))
        by_unit = sparse.coo_array((found.data, (self._unit[found.row], found.col)), shape=shape)
        return by_unit.tocsr()


@lru_cache(maxsize=4)
def _draws(units: int) -> np.ndarray:
    """(resamples, units): how often each unit is drawn. Seeded, so a rebuilt report is the same."""
    drawn = np.random.default_rng(1).integers(units, size=(RESAMPLES, units))
    drawn += units * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


@lru_cache(maxsize=4)
def _swaps(units: int) -> np.ndarray:
    """(resamples, units) of 0 and 1, in the memory order that a sparse product wants."""
    return np.random.default_rng(2).integers(2, size=(units, RESAMPLES)).astype(float).T
