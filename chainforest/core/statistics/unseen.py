"""How far a few rows that the test set happens to lack could move a score.

No resample shows a mistake that is missing by luck. Wilson's interval allows for about four such
rows, but a row of a rare, heavy or costly class moves a score much further than an average one.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from chainforest.core.formulas import Counts, OfCounts, RowMean, counts
from chainforest.core.label_means import LabelMean
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.bootstrap import class_weights

UNSEEN_ROWS = 4  # 1.96²
ADDED_ROWS = (1, UNSEEN_ROWS)  # folds share the unseen rows, so each gets about one
TRIED_CLASSES = 4


def has_uneven_rows(metric: Metric, is_weighted: bool) -> bool:
    is_ranking = isinstance(metric.function, LabelMean)
    return is_weighted or is_ranking or metric.costs is not None or _must_be_tried(metric)


def unseen_effects(metric: Metric, truth: Truth, outputs: Outputs, score: float) -> np.ndarray:
    """(`ADDED_ROWS`, 3), for so many more rows of one class.

    The three are how far they can lower the score, raise it, and put two methods apart.
    """
    added = np.array(ADDED_ROWS)
    if isinstance(metric.function, LabelMean):
        return _effects_on_ranking(truth, score, added)
    if not _must_be_tried(metric):
        return _effects_on_mean(metric, truth, score, added)
    y, wrong, weights = _mistakes(truth)
    if isinstance(metric.function, OfCounts):
        scored = partial(_from_counts, metric.function, counts(truth, outputs))
    else:
        scored = partial(_from_rows, metric, truth, outputs)
    found = [[scored(y, said, weights, rows) for said in (y, wrong)] for rows in ADDED_ROWS]
    moves = np.nan_to_num(np.array(found) - score)
    fall, rise = ((sign * moves).max(axis=(1, 2), initial=0) for sign in (-1, 1))
    return np.column_stack([fall, rise, np.ptp(moves, axis=1).max(axis=1, initial=0)])


def _must_be_tried(metric: Metric) -> bool:
    return metric.needs == "decisions" and not isinstance(metric.function, RowMean)


def _effects_on_mean(metric: Metric, truth: Truth, score: float, added: np.ndarray) -> np.ndarray:
    """A row changes the sum by up to its weight times `metric.unit`."""
    form, rows, heaviest = metric.function, len(truth.y), 0.0
    if truth.weights is not None:
        # A class of few rows can hide fewer mistakes, as in Wilson's interval.
        sizes = replace(truth, weights=None).label_totals()
        heaviest = (truth.label_totals() / (sizes + UNSEEN_ROWS)).max()
    share = added * max(heaviest, 1) / (truth.size + added * max(heaviest, 1))
    room = np.minimum([score - metric.bounds[0], metric.bounds[1] - score], metric.unit)
    cells = form.cells_per_row(truth.n_labels) if isinstance(form, RowMean) else 1
    step = max(heaviest / truth.size, 1 / rows) * metric.unit / cells
    return np.column_stack([np.outer(share, room), added * step])


def _effects_on_ranking(truth: Truth, score: float, added: np.ndarray) -> np.ndarray:
    """A row is seldom ranked wholly wrong, so the unseen ones count as one that is.

    They add nothing to a test, where swapping the two methods already allows for rare labels.
    """
    sizes = replace(truth, weights=None).label_totals()
    sizes = np.minimum(sizes, len(truth.y) - sizes)
    labels = np.count_nonzero(sizes) if truth.positive is None else 1
    rarest = sizes.min(initial=len(truth.y), where=sizes > 0)
    if truth.weights is not None:  # only their spread within a class matters
        rarest *= truth.size / replace(truth, weights=class_weights(truth.y, truth.weights)).size
    share = added / (UNSEEN_ROWS * rarest + added) / max(labels, 1)
    return np.outer(share, [score, 1 - score, 0])


def _mistakes(truth: Truth) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Made-up rows of the rarest classes: the truth, a wrong decision and an effective weight.

    A class is taken for each of the commonest. A label is missed, or falsely given.
    """
    y, width = truth.y, truth.n_labels
    sizes = replace(truth, weights=None).label_totals()
    if y.ndim == 1:
        commonest = np.argsort(-sizes, kind="stable")[:TRIED_CLASSES]
        pairs = [(a, b) for a in _rarest(sizes) for b in commonest if a != b]
        members = [y == actual for actual, _ in pairs]
        actual, wrong = np.array(pairs, y.dtype).reshape(-1, 2).T
    else:
        cells = [(n, side) for side in (0, 1) for n in _rarest(sizes if side else len(y) - sizes)]
        members = [y[:, label] == side for label, side in cells]
        labels, sides = np.array(cells).T[:, :, None]
        actual, wrong = ((np.arange(width) == labels) & [sides, 1 - sides]).astype(y.dtype)
    if (each := truth.effective_weights) is None:
        return actual, wrong, np.ones(len(actual))
    return actual, wrong, np.array([np.average(each[m], weights=each[m]) for m in members])


def _rarest(sizes: np.ndarray) -> np.ndarray:
    order = np.argsort(sizes, kind="stable")
    return order[sizes[order] > 0][:TRIED_CLASSES]


def _from_counts(
    form: OfCounts, seen: Counts, y: np.ndarray, said: np.ndarray, weights: np.ndarray, rows: int
) -> np.ndarray:
    more = rows * weights[:, None]
    if y.ndim == 1:
        y, said = (classes[:, None] == np.arange(len(seen.hits)) for classes in (y, said))
    totals = (seen.actual + more * y, seen.decided + more * said, seen.hits + more * y * said)
    return form.formula(Counts(*totals, seen.rows + more, seen.multi_label, seen.positive))


def _from_rows(
    metric: Metric,
    truth: Truth,
    outputs: Outputs,
    y: np.ndarray,
    said: np.ndarray,
    weights: np.ndarray,
    rows: int,
) -> np.ndarray:
    found = []
    for place in range(len(y)):
        more = [place] * rows
        longer = replace(truth, y=np.concatenate([truth.y, y[more]]))
        if truth.weights is not None:  # in the user's own scale
            scale = truth.weights.sum() / truth.size
            longer = replace(longer, weights=np.append(truth.weights, scale * weights[more]))
        decisions = np.concatenate([outputs.decisions, said[more]])
        found.append(metric.score_if_any(longer, Outputs(decisions)))
    return np.array(found, float)
