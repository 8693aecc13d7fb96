"""A metric on resamples of the test rows. Every method is scored on the same resamples."""

from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
from scipy import sparse

from chainforest.core.formulas import Counts, OfCounts, RowMean, remainder
from chainforest.core.label_means import LabelMean
from chainforest.core.measures.user_function import Absent
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.scored import Resampled, Scored
from chainforest.core.target import Target
from chainforest.core.weighting.sums import mean_one

RESAMPLES = 1000
PLAIN_RESAMPLES = 200  # for a metric that has to be computed afresh on each
PLAIN_CELLS = 20_000  # of the truth, above which it gets fewer
MOST_UNITS = 1000
# Macro F1 needs a count for each unit and label, so many labels get fewer and larger units.
MOST_COUNTS, FEWEST_UNITS = 100_000, 200


def block_count(rows: int) -> int:
    """Few and long, so that blocks in time are nearly independent. Student's t allows for few."""
    return int(np.clip(rows**0.5 / 2, 10, 30))


def affordable(calls: int, truth: Truth) -> int:
    """On many rows as few as a fifth of these `calls` of a metric. Student's t allows for few."""
    return int(np.clip(calls * PLAIN_CELLS // truth.y.size, calls // 5, calls))


def class_weights(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, its class's mean weight over that of all rows. Labels have no classes."""
    classes = y if y.ndim == 1 else np.zeros(len(y), int)
    return np.bincount(classes, weights / weights.mean())[classes] / np.bincount(classes)[classes]


class Bootstrap:
    """Draws whole groups or, in time order, blocks of neighbouring groups: `draws` at a time.

    When there are too many groups, they are first dealt into units, which are as independent as
    their members. That leaves the variance as it is, and a million rows cost one pass.
    """

    def __init__(
        self,
        groups: np.ndarray,
        metric: Metric,
        target: Target,
        time_ranks: np.ndarray | None = None,
    ) -> None:
        """`groups` and `time_ranks` have one number for each test row."""
        self.metric, self.target, form = metric, target, metric.function
        self._columns = target.size if isinstance(form, OfCounts) and not form.pooled else 1
        distinct, group = np.unique(groups, return_inverse=True)
        most = np.clip(MOST_COUNTS // self._columns, FEWEST_UNITS, MOST_UNITS)
        self._units = self.draws = units = int(min(len(distinct), most))
        if time_ranks is None:
            self._unit = (np.random.default_rng(0).permutation(len(distinct)) % units)[group]
            self._drawn = _drawn(units)
        else:
            mean_times = np.bincount(group, time_ranks) / np.bincount(group)
            self._unit = (mean_times.argsort().argsort() * units // len(distinct))[group]
            self.draws = min(units, block_count(len(groups)))
            self._drawn = _drawn(self.draws)[:, np.arange(units) * self.draws // units]
        self._scores: dict[Scored, np.ndarray | None] = {}
        # By unit: a fit's parts of a mean over labels, or its actual labels, decisions and hits.
        self._parts: dict[Scored, np.ndarray] = {}
        self._counts: dict[Scored, list[sparse.csr_array]] = {}

    def scores(self, fit: Scored) -> np.ndarray | None:
        """The fit's score on each resample, NaN where undefined. None if its outputs are lost.

        The shape is (ways, resamples). The first way draws each row with its weight. With uneven
        weights there is a second, `_with_even_weights`, and the wider of the two holds.
        """
        if isinstance(self.metric.function, Absent):
            return np.array(cast(Resampled, fit).resamples["bootstrap"], float)
        if fit not in self._scores:
            truth, outputs = fit.arrays(self.target, self.metric.needs != "decisions")
            self._scores[fit] = None
            if self.metric.can_score(outputs.richest):
                # First, so that the counts and parts that are kept are those of the real weights.
                even = self._with_even_weights(fit, truth, outputs)
                self._scores[fit] = np.array([self._resample(fit, truth, outputs), *even])
        return self._scores[fit]

    def swapped_leads(self, fit: Scored, other: Scored) -> np.ndarray:
        """The difference of two scored fits when they swap their predictions on random units.

        This is how far chance moves two equal methods apart. Resamples understate that for a rare
        label, whose score stays the same however often its few rows are drawn. It is left at 0
        where the metric gives such a label no weight, or its form is unknown.
        """
        match self.metric.function:
            case LabelMean():
                lead = self._parts[fit] - self._parts[other]
                return lead.sum() - 2 * (_swaps(self._units) @ lead)
            case OfCounts(pooled=False) as form:
                (actual, *first), (_, *second) = self._counts[fit], self._counts[other]
                moved = [_swaps(self._units) @ (b - a) for a, b in zip(first, second, strict=True)]
                scores, rows = [], np.array(len(self._unit))
                for counts, sign in ((first, 1), (second, -1)):
                    totals = [
                        remainder(c.sum(axis=0), -sign * m)
                        for c, m in zip(counts, moved, strict=True)
                    ]
                    scores.append(self._of_counts(form, actual.sum(axis=0), *totals, rows))
                return scores[0] - scores[1]
        return np.zeros(RESAMPLES)

    def _with_even_weights(self, fit: Scored, truth: Truth, outputs: Outputs) -> list[np.ndarray]:
        """Resamples as spread as if any row of a class might have had any of its weights.

        A few heavy rows that happen to be right look certain in all the resamples. Here each row
        has its class's mean weight, and the variance is multiplied by Kish's design effect.
        """
        if truth.weights is None:
            return []
        even = replace(truth, weights=class_weights(truth.y, truth.weights))
        return [self._resample(fit, even, outputs) * np.sqrt(even.size / truth.size)]

    def _resample(self, fit: Scored, truth: Truth, outputs: Outputs) -> np.ndarray:
        """Metrics of a known form take one pass over the rows, and not one for each resample."""
        weights = mean_one(truth.weights, len(truth.y))
        sizes = self._drawn @ np.bincount(self._unit, weights)
        match self.metric.function:
            case RowMean() as form:
                totals = self._drawn @ np.bincount(
                    self._unit, weights * form.by_row(truth, outputs)
                )
                return totals / (sizes * form.cells_per_row(truth.n_labels))
            case LabelMean() as form:  # to first order in how often each row is drawn
                by_row = form.influences(truth, outputs)
                moves, self._parts[fit] = (np.bincount(self._unit, values) for values in by_row)
                return fit.score + self._drawn @ moves - moves.sum()
            case OfCounts() as form:
                y, decisions = truth.y, outputs.decisions
                hits = y & decisions if y.ndim == 2 else np.where(y == decisions, y, -1)
                self._counts[fit] = [self._count(cells, weights) for cells in (y, decisions, hits)]
                drawn = [self._drawn @ counts.toarray() for counts in self._counts[fit]]
                return self._of_counts(form, *drawn, sizes[:, None])
        rows = np.arange(len(truth.y))
        resamples = self._drawn[: affordable(PLAIN_RESAMPLES, truth)].astype(int)
        samples = (rows.repeat(times[self._unit]) for times in resamples)
        scores = [self.metric.score_if_any(truth.rows(at), outputs.rows(at)) for at in samples]
        return np.array(scores, float)

    def _count(self, cells: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
        """(units, labels). `cells` has the form of `Truth.y`, in which -1 is no class."""
        if cells.ndim == 2:
            rows, labels = np.divmod(np.flatnonzero(cells.astype(bool)), cells.shape[1])
        else:
            rows, labels = np.flatnonzero(cells >= 0), cells[cells >= 0]
        places = (self._unit[rows], labels % self._columns)
        return sparse.csr_array((weights[rows], places), shape=(self._units, self._columns))

    def _of_counts(self, form: OfCounts, *counts: np.ndarray) -> np.ndarray:
        (actual, decided, hits, rows), target = counts, self.target
        return form.formula(
            Counts(actual, decided, hits, rows, target.is_multi_label, target.positive)
        )


@lru_cache(maxsize=4)
def _drawn(units: int) -> np.ndarray:
    """(resamples, units): how often each unit is drawn. Seeded, so a rebuilt report is the same."""
    drawn = np.random.default_rng(1).integers(units, size=(RESAMPLES, units))
    return np.array([np.bincount(resample, minlength=units) for resample in drawn], float)


@lru_cache(maxsize=4)
def _swaps(units: int) -> np.ndarray:
    """(resamples, units) of 0 and 1, in the memory order that a sparse product wants."""
    return np.random.default_rng(2).integers(2, size=(units, RESAMPLES)).astype(float).T
