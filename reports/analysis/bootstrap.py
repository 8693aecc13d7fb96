"""A metric on resamples of the test rows. Every method meets the same resamples."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from chainforest.core.formulas import Counts, OfCounts, RowMean, some_rows
from chainforest.core.label_means import LabelMean
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit

RESAMPLES = 1000
PLAIN_RESAMPLES = 200  # for a metric that has to be computed afresh on each
MOST_UNITS = 1000
# Macro F1 needs a count for each unit and label, so many labels get fewer and larger units.
MOST_COUNTS, FEWEST_UNITS = 100_000, 200


class Bootstrap:
    """Draws whole groups, or rows where there are no groups. This class serves any metric.

    When there are too many, they are first dealt at random into units, which are as independent
    as their members. That leaves the variance as it is, and a million rows cost one pass.
    """

    resamples = PLAIN_RESAMPLES

    def __init__(self, groups: np.ndarray, metric: Metric, target: Target) -> None:
        """`groups` has one number for each test row."""
        self.metric, self.target = metric, target
        distinct, members = np.unique(groups, return_inverse=True)
        self.units = min(len(distinct), self._most_units())
        self._unit = (np.random.default_rng(0).permutation(len(distinct)) % self.units)[members]
        self._draws = _draws(self.units)[: self.resamples]
        self._sizes = self._draws @ np.bincount(self._unit)
        self._scores: dict[ScoredFit, np.ndarray | None] = {}

    def scores(self, fit: ScoredFit) -> np.ndarray | None:
        """The fit's score on each resample, NaN where undefined. None if its outputs are lost."""
        if fit not in self._scores:
            truth, outputs = fit.arrays(self.target, self.metric.needs != "decisions")
            is_whole = self.metric.can_score(outputs.richest)
            self._scores[fit] = self._resample(fit, truth, outputs) if is_whole else None
        return self._scores[fit]

    def swapped_leads(self, fit: ScoredFit, other: ScoredFit) -> np.ndarray:
        """The difference of two scored fits when they swap their predictions on random units.

        This is how far chance moves two equal methods apart. Resamples understate that for a rare
        label, whose score stays the same however often its few rows are drawn. It is left at 0
        where the metric gives such a label no weight, or its form is unknown.
        """
        return np.zeros(RESAMPLES)

    def _most_units(self) -> int:
        return MOST_UNITS

    def _resample(self, fit: ScoredFit, truth: Truth, outputs: Outputs) -> np.ndarray:
        rows = np.arange(len(truth.y))
        drawn = (rows.repeat(times[self._unit].astype(int)) for times in self._draws)
        return np.array(
            [self.metric.score(*some_rows(truth, outputs, own)) for own in drawn], float
        )

    def _by_unit(self, by_row: np.ndarray) -> np.ndarray:
        return np.bincount(self._unit, by_row, self.units)


class _OfRowMean(Bootstrap):
    resamples = RESAMPLES

    def __init__(self, groups: np.ndarray, metric: Metric, target: Target, form: RowMean) -> None:
        self.form = form
        super().__init__(groups, metric, target)

    def _resample(self, fit: ScoredFit, truth: Truth, outputs: Outputs) -> np.ndarray:
        totals = self._draws @ self._by_unit(self.form.by_row(truth, outputs))
        return totals / (self._sizes * self.form.cells_per_row(truth.n_labels))


class _OfLabelMean(Bootstrap):
    """To first order in how often each row is drawn, which spares a sort for each resample."""

    resamples = RESAMPLES

    def __init__(self, groups: np.ndarray, metric: Metric, target: Target, form: LabelMean) -> None:
        self.form = form
        self._parts: dict[ScoredFit, np.ndarray] = {}
        super().__init__(groups, metric, target)

    def swapped_leads(self, fit: ScoredFit, other: ScoredFit) -> np.ndarray:
        lead = self._parts[fit] - self._parts[other]
        return lead.sum() - 2 * (_swaps(self.units) @ lead)

    def _resample(self, fit: ScoredFit, truth: Truth, outputs: Outputs) -> np.ndarray:
        moves, self._parts[fit] = map(self._by_unit, self.form.influences(truth, outputs))
        return fit.score + self._draws @ moves - moves.sum()


class _OfCounts(Bootstrap):
    resamples = RESAMPLES

    def __init__(self, groups: np.ndarray, metric: Metric, target: Target, form: OfCounts) -> None:
        self.form = form
        # A fit's actual labels, decisions and hits, each as (units, labels).
        self._counted: dict[ScoredFit, list[sparse.csr_array]] = {}
        super().__init__(groups, metric, target)

    def swapped_leads(self, fit: ScoredFit, other: ScoredFit) -> np.ndarray:
        if self.form.pooled:
            return super().swapped_leads(fit, other)
        (actual, *own), (_, *others) = self._counted[fit], self._counted[other]
        moved = [_swaps(self.units) @ (b - a) for a, b in zip(own, others, strict=True)]
        first, second = (
            self._formula(
                actual.sum(axis=0),
                decided.sum(axis=0) + sign * moved[0],
                hits.sum(axis=0) + sign * moved[1],
                np.array(len(self._unit)),
            )
            for (decided, hits), sign in ((own, 1), (others, -1))
        )
        return first - second

    def _most_units(self) -> int:
        columns = 1 if self.form.pooled else len(self.target.labels)
        return int(np.clip(MOST_COUNTS // columns, FEWEST_UNITS, MOST_UNITS))

    def _resample(self, fit: ScoredFit, truth: Truth, outputs: Outputs) -> np.ndarray:
        y, decisions = truth.y, outputs.decisions
        hits = y & decisions if y.ndim == 2 else np.where(y == decisions, y, -1)
        self._counted[fit] = [self._count(cells) for cells in (y, decisions, hits)]
        drawn = [self._draws @ own.toarray() for own in self._counted[fit]]
        return self._formula(*drawn, self._sizes[:, None])

    def _count(self, cells: np.ndarray) -> sparse.csr_array:
        """`cells` has the form of `Truth.y`, in which -1 is no class."""
        if cells.ndim == 2:
            rows, labels = np.divmod(np.flatnonzero(cells.astype(bool)), cells.shape[1])
        else:
            rows, labels = np.flatnonzero(cells >= 0), cells[cells >= 0]
        width = 1 if self.form.pooled else len(self.target.labels)
        places = (self._unit[rows], labels % width)
        return sparse.csr_array((np.ones(len(rows)), places), shape=(self.units, width))

    def _formula(self, *counts: np.ndarray) -> np.ndarray:
        actual, decided, hits, rows = counts
        target = self.target
        return self.form.formula(
            Counts(actual, decided, hits, rows, target.is_multi_label, target.positive)
        )


def bootstrap(groups: np.ndarray, metric: Metric, target: Target) -> Bootstrap:
    """The quickest that suits the form of the metric's function."""
    match metric.function:
        case RowMean() as form:
            return _OfRowMean(groups, metric, target, form)
        case OfCounts() as form:
            return _OfCounts(groups, metric, target, form)
        case LabelMean() as form:
            return _OfLabelMean(groups, metric, target, form)
    return Bootstrap(groups, metric, target)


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
