"""A metric on resamples of the test rows. Every method meets the same resamples."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from reports.fits import Fit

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

    def scores(self, fit: Fit) -> np.ndarray:
        """The fit's score on each resample."""
        if fit not in self._scores:
            self._scores[fit] = self._resample(fit)
        return self._scores[fit]

    def _resample(self, fit: Fit) -> np.ndarray:
        if self.metric in ("accuracy", "subset_accuracy"):
            return self._totals(fit.predictions["correct"].to_numpy()) / self._sizes
        actual, predicted = fit.cells(self.labels)
        hits, marks = actual.multiply(predicted), actual + predicted
        if self.metric == "macro_f1":
            hits, marks = self._totals_by_label(hits), self._totals_by_label(marks)
            # A class that is neither present nor predicted is left out; such a label counts as 0.
            counted = len(self.labels) if self.multi_label else np.count_nonzero(marks, axis=1)
            return (2 * hits / np.maximum(marks, 1)).sum(axis=1) / counted
        hits, marks = self._totals(hits.sum(axis=1)), self._totals(marks.sum(axis=1))
        if self.metric == "micro_f1":
            return 2 * hits / np.maximum(marks, 1)
        return (marks - 2 * hits) / (self._sizes * len(self.labels))

    def _totals(self, by_row: np.ndarray) -> np.ndarray:
        return self._draws @ np.bincount(self._unit, by_row, self.units)

    def _totals_by_label(self, cells: sparse.csr_array) -> np.ndarray:
        found, shape = cells.tocoo(), (self.units, len(self.labels))
        by_unit = sparse.coo_array((found.data, (self._unit[found.row], found.col)), shape=shape)
        return self._draws @ by_unit.toarray()


@lru_cache(maxsize=4)
def _draws(units: int) -> np.ndarray:
    """(resamples, units): how often each unit is drawn. Seeded, so a rebuilt report is the same."""
    drawn = np.random.default_rng(1).integers(units, size=(RESAMPLES, units))
    drawn += units * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
