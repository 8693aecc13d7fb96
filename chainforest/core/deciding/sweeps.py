"""The thresholds and class weights that give some rows their best F1, or Matthews' correlation.

A target is 1 where a row has the label and 0 where it has not. In between it is the chance of
having it, and F1 is then twice the expected hits over the predicted and expected rows.
`row_weights` make each of those counts a sum of weights.
"""

from collections.abc import Callable

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.formulas import remainder
from chainforest.core.label_means import Ranked

# (rows, classes) -> the target of each of those rows for the class beside it
Targets = Callable[[np.ndarray, np.ndarray], np.ndarray]
# (hits, rows taken), as the rows are taken one by one until none is left -> the score of each cut
CutScore = Callable[[np.ndarray, np.ndarray], np.ndarray]

_SWEEPS = 8
_NEAREST_ROWS = 2000
_TINY = 1e-30


def _or_ones(row_weights: np.ndarray | None, rows: int) -> np.ndarray:
    return np.ones(rows, np.int8) if row_weights is None else row_weights


def f_score(hits: np.ndarray, taken: np.ndarray, beta: float = 1) -> np.ndarray:
    """F-beta, times a constant."""
    return hits / (taken + beta**2 * hits[-1])


def correlation(hits: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Matthews', times a constant."""
    spread = np.sqrt(taken * (taken[-1] - taken))
    return (hits - taken * (hits[-1] / taken[-1])) / np.where(spread > 0, spread, np.inf)


def best_threshold(
    probabilities: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray | None = None,
    score: CutScore = f_score,
) -> float:
    """The cut of one label, halfway between the last row taken and the first one left."""
    order = np.argsort(-probabilities, kind="stable")
    falling = np.r_[probabilities[order].astype(np.float64), 0]
    each = _or_ones(row_weights, len(order))[order]
    scores = score(*(part.cumsum(dtype=np.float64) for part in (each * targets[order], each)))
    scores[falling[:-1] == falling[1:]] = 0  # no cut parts equal values
    last = scores.argmax()
    return float(falling[last : last + 2].mean()) if scores[last] > 0 else 1.0


def best_shared_threshold(
    probabilities: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None = None
) -> float:
    """The cut of all labels for micro F1. Only cuts just below a positive can be best."""
    candidates, places = np.unique(probabilities[y > 0], return_inverse=True)
    counts = np.bincount(places, None if row_weights is None else row_weights[y.nonzero()[0]])
    hits = counts[::-1].cumsum()[::-1]
    taken = np.zeros(len(candidates))
    for rows in row_blocks(y.shape):
        each = None if row_weights is None else np.tile(row_weights[rows], y.shape[1])
        taken += Ranked(probabilities[rows].ravel("F"), each).at_least(candidates)
    f1 = np.where(candidates > 0, hits / (taken + counts.sum()), 0)
    if not f1.any():
        return 0.5
    last = candidates[f1.argmax()]
    return (float(last) + float(probabilities.max(initial=0, where=probabilities < last))) / 2


def best_class_weights(
    probabilities: np.ndarray,
    targets: Targets,
    present: np.ndarray,
    row_weights: np.ndarray | None = None,
    beta: float = 1,
) -> np.ndarray:
    """Weights for macro F-beta, found by setting one class's at a time to its exact best.

    The rows say nothing of a class that is not numbered in `present`: it gets the least weight.
    """
    n, classes = probabilities.shape
    everyone, each = np.arange(n), _or_ones(row_weights, n)
    sizes = np.array([(each * targets(everyone, np.full(n, c))).sum() for c in range(classes)])
    sizes += _TINY
    weights = np.ones(classes)
    chosen = likeliest(probabilities, everyone, weights)
    for _ in range(_SWEEPS):
        before = chosen.copy()
        for c in present[np.argsort(sizes[present], kind="stable")]:
            rows = np.flatnonzero(chosen == c)
            rivals = chosen.copy()
            rivals[rows] = likeliest(
                probabilities, rows, np.where(np.arange(classes) == c, -1, weights)
            )
            # Above this weight, the row goes to c.
            prices = (probabilities[everyone, rivals] * weights[rivals] + _TINY) / (
                probabilities[:, c].astype(np.float64) + _TINY
            )
            reach = min(n, max(_NEAREST_ROWS, 5 * int(max(sizes[c] / each.mean(), len(rows)))))
            nearest = np.flatnonzero(prices <= np.partition(prices, reach - 1)[reach - 1])
            nearest = nearest[np.argsort(prices[nearest], kind="stable")]
            gains = _gains(c, nearest, rivals, targets, beta**2 * sizes, each)
            weights[c] = _best_price(prices, nearest, gains, float(weights[c]))
            chosen = np.where(prices < weights[c], c, rivals)
        if (chosen == before).all():
            break
    weights = np.where(np.isin(np.arange(classes), present), weights, weights[present].min())
    return weights / weights.max()


def likeliest(probabilities: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    chosen = np.empty(len(rows), np.intp)
    for block in row_blocks((len(rows), len(weights))):
        chosen[block] = ((probabilities[rows[block]] + _TINY) * weights).argmax(axis=1)
    return chosen


def _gains(
    c: int,
    moved: np.ndarray,
    rivals: np.ndarray,
    targets: Targets,
    sizes: np.ndarray,
    row_weights: np.ndarray,
) -> np.ndarray:
    """The gain in half the summed F1 as the first 0, 1, 2… of `moved` leave their rivals for c."""
    held = row_weights * targets(np.arange(len(rivals)), rivals)
    hits = np.bincount(rivals, held, len(sizes))
    totals = np.bincount(rivals, row_weights, len(sizes))
    by_rival = np.argsort(rivals[moved], kind="stable")
    losers, lost = rivals[moved][by_rival], held[moved][by_rival]
    first = losers.searchsorted(losers)
    leaving = row_weights[moved][by_rival]
    lost_before, left_before = lost.cumsum() - lost, leaving.cumsum() - leaving
    hits_before = hits[losers] - (lost_before - lost_before[first])
    rows_before = totals[losers] - (left_before - left_before[first])
    rows_after = remainder(totals[losers], left_before - left_before[first] + leaving)
    after = np.where(rows_after > 0, hits_before - lost, 0) / (rows_after + sizes[losers])
    steps = np.empty(len(moved))
    steps[by_rival] = after - hits_before / (rows_before + sizes[losers])
    won = (row_weights[moved] * targets(moved, np.full(len(moved), c))).cumsum()
    return np.r_[0, steps.cumsum() + won / (row_weights[moved].cumsum() + sizes[c])]


def _best_price(prices: np.ndarray, moved: np.ndarray, gains: np.ndarray, current: float) -> float:
    rising = prices[moved]
    beyond = prices.min(initial=4 * rising[-1], where=prices > rising[-1])
    edges = np.r_[rising[0] / 4, rising, beyond]
    possible = np.where(edges[1:] > edges[:-1] * (1 + 1e-6), gains, -np.inf)
    best = possible.argmax()
    if possible[best] <= gains[rising.searchsorted(current)] + 1e-12:
        return current
    # The geometric middle of the gap, unless the gap is so wide that less of a move will do.
    low, high = edges[best : best + 2]
    margin = min(np.sqrt(high / low), 2)
    return float(low * margin if current <= low else high / margin)
