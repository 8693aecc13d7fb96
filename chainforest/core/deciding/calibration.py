"""Platt scaling: from scores, or probabilities that may be off, to probabilities that are not.

Each label or class has a line, slope · evidence + intercept. The evidence is a score, the log odds
of a label or the log probability of a class. A sigmoid follows for labels, a softmax for classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, special

from chainforest.core.blocks import row_blocks
from chainforest.core.outputs import Truth

UNSEEN = np.finfo(np.float32).min
NEVER = -1e30  # the logit of what was never seen; finite, so that differences stay defined

# How far a label's or class's line may stray from the common one: the precisions of normal priors.
SLOPE_PRIOR, INTERCEPT_PRIOR = 4.0, 1.0
_WEAK_PRIOR = 0.01
_BINS = 256
_MOST_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Calibration:
    """`floor` is added to probabilities before their logarithm. It is None for scores."""

    multi_label: bool
    floor: float | None
    slopes: np.ndarray
    intercepts: np.ndarray

    def logits(self, values: np.ndarray) -> np.ndarray:
        evidence, seen = _evidence(values, self.multi_label, self.floor)
        return np.where(seen, self.slopes * evidence + self.intercepts, NEVER)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        logits = self.logits(values)
        return special.expit(logits) if self.multi_label else special.softmax(logits, axis=1)

    def whole(self, values: np.ndarray) -> np.ndarray:
        """The probabilities of any number of rows, in float32, stored column by column."""
        probabilities = np.empty(values.shape, np.float32, order="F")
        for rows in row_blocks(values.shape):
            probabilities[rows] = self(values[rows])
        return probabilities


def calibrate(
    truth: Truth, values: np.ndarray, are_probabilities: bool, beta: bool = False
) -> Calibration:
    """No slope is negative, so the method's order of the rows is never reversed.

    Against the priors, weighted rows count as many as their effective size. With `beta`, two
    classes' probabilities get a slope each, which is beta calibration.
    """
    floor = _floor(values) if are_probabilities else None
    multi_label = truth.kind == "multi-label"
    is_beta = beta and are_probabilities and truth.n_labels == 2
    lines = _label_lines if multi_label else partial(_class_lines, separate_slopes=is_beta)
    return Calibration(multi_label, floor, *lines(truth, values, floor))


def _floor(probabilities: np.ndarray) -> float:
    """A forest's 0 means less than one vote, so the floor is half the least value above 0."""
    blocks = (probabilities[rows] for rows in row_blocks(probabilities.shape))
    least = min(float(block.min(initial=1, where=block > 0)) for block in blocks)
    return float(np.clip(least / 2, 1e-7, 0.01))


def _evidence(
    values: np.ndarray, multi_label: bool, floor: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The evidence, and where there is any."""
    seen = values > UNSEEN
    values = np.where(seen, values, 0).astype(np.float64)
    if floor is None:
        return values.clip(max=-UNSEEN), seen
    values = values.clip(0, 1)
    return np.log((values + floor) / (1 - values + floor if multi_label else 1)), seen


def _label_lines(
    truth: Truth, values: np.ndarray, floor: float | None
) -> tuple[np.ndarray, np.ndarray]:
    evidence, counts, positives = _binned(truth, values, floor)
    total = max(counts.sum(), 1)
    centre = (counts * evidence).sum() / total
    spread = np.sqrt((counts * (evidence - centre) ** 2).sum() / total)
    spread = spread if spread > 1e-6 * abs(centre) else np.inf
    evidence = (evidence - centre) / spread

    def loss(slopes: np.ndarray, intercepts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logits = slopes[:, None] * evidence + intercepts[:, None]
        errors = counts * special.expit(logits) - positives
        value = (counts * np.logaddexp(0, logits) - positives * logits).sum()
        return value, (errors * evidence).sum(axis=1), errors.sum(axis=1)

    slopes, intercepts = _fit_lines(loss, positives.sum(axis=1), True, SLOPE_PRIOR)
    return slopes / spread, intercepts - slopes * centre / spread


def _binned(
    truth: Truth, values: np.ndarray, floor: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label and narrow band of its evidence: the mean, the rows and the positives."""
    y, labels, weights = truth.y, truth.y.shape[1], truth.effective_weights
    extremes = [values.min(axis=0, initial=-UNSEEN, where=values > UNSEEN), values.max(axis=0)]
    low, high = _evidence(np.array(extremes), True, floor)[0]
    width = np.maximum(high - low, 1e-30) / _BINS
    sums = np.zeros((3, labels * _BINS))
    for rows in row_blocks(values.shape):
        evidence, seen = _evidence(values[rows], True, floor)
        bins = ((evidence - low) / width).clip(0, _BINS - 1).astype(np.intp)
        bins += np.arange(labels) * _BINS
        if weights is not None:
            evidence, seen = evidence * weights[rows, None], seen * weights[rows, None]
        for total, part in zip(sums, (evidence, seen, y[rows] * seen), strict=True):
            total += np.bincount(bins.ravel(), part.ravel(), labels * _BINS)
    evidence, counts, positives = sums.reshape(3, labels, _BINS)
    return evidence / np.where(counts > 0, counts, 1), counts, positives


def _class_lines(
    truth: Truth, values: np.ndarray, floor: float | None, separate_slopes: bool
) -> tuple[np.ndarray, np.ndarray]:
    classes = values.shape[1]
    rows, weights = _rows_of_each_class(truth.y, classes)
    y = truth.y[rows]
    if truth.effective_weights is not None:
        weights = truth.effective_weights[rows]
        weights = weights * (truth.label_totals()[y] / np.bincount(y, weights)[y])
    evidence, seen = _evidence(values[rows], False, floor)
    true = np.arange(len(y)), y
    weights = weights * seen[true]  # no line can explain a row whose class the method never saw
    means = evidence.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1)
    evidence -= means
    evidence *= seen
    spread = np.sqrt((evidence**2).sum() / max(seen.sum(), 1))
    spread = spread if spread > 1e-12 else np.inf
    if separate_slopes:  # a row's mean then no longer cancels out
        evidence += means - means.mean()
    evidence /= spread

    def loss(slopes: np.ndarray, intercepts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logs = special.log_softmax(np.where(seen, slopes * evidence + intercepts, NEVER), axis=1)
        errors = np.exp(logs)
        errors[true] -= 1
        errors *= weights[:, None]
        return -(weights * logs[true]).sum(), (errors * evidence).sum(axis=0), errors.sum(axis=0)

    sizes = np.bincount(y, weights, classes)
    slopes, intercepts = _fit_lines(loss, sizes, separate_slopes, _WEAK_PRIOR)
    return slopes / spread, intercepts - separate_slopes * slopes * means.mean() / spread


def _rows_of_each_class(y: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """All rows or, of a huge matrix, evenly spaced ones of each class; and what each stands for."""
    counts = np.bincount(y, minlength=classes)
    most = len(y) if len(y) * classes <= _MOST_CELLS else max(1, _MOST_CELLS // classes**2)
    kept = np.minimum(counts, most)
    groups = np.split(np.argsort(y, kind="stable"), counts.cumsum()[:-1])
    places = (np.arange(n) * count // max(n, 1) for n, count in zip(kept, counts, strict=True))
    rows = np.concatenate(list(map(np.take, groups, places)))
    return rows, counts[y[rows]] / kept[y[rows]]


def _fit_lines(
    loss: Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]],
    positives: np.ndarray,
    separate_slopes: bool,
    slope_prior: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest lines, each drawn to the common one so that a rare label borrows from the rest.

    `loss` gives the log loss of the lines, and its gradients in their slopes and intercepts.
    """
    n = len(positives)
    n_slopes = n if separate_slopes else 1
    # The curvature in a line grows with its positives; dividing it out speeds up the search.
    scale = np.sqrt(1 + np.r_[positives if separate_slopes else positives.sum(), positives])

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        point = scaled / scale
        slopes, intercepts = point[:n_slopes], point[n_slopes:]
        value, by_slope, by_intercept = loss(slopes, intercepts)
        pull = _WEAK_PRIOR * np.r_[slopes / n_slopes, intercepts / n]
        pull[:n_slopes] += slope_prior * (slopes - slopes.mean())
        pull[n_slopes:] += INTERCEPT_PRIOR * (intercepts - intercepts.mean())
        gradient = np.r_[by_slope if separate_slopes else by_slope.sum(), by_intercept]
        return value + pull @ point / 2, (gradient + pull) / scale

    bounds = [(0, None)] * n_slopes + [(None, None)] * n
    start = np.r_[np.ones(n_slopes), np.zeros(n)] * scale
    options = {"maxiter": 200, "ftol": 1e-11}
    found = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    point = found.x / scale
    return np.broadcast_to(point[:n_slopes], n).copy(), point[n_slopes:]
