"""A product of experts: P(candidate | x) ∝ exp(Σ weightₘ · scoreₘ), fitted on held-out rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from chainforest.blending.members import Member
from stacking.forest import stratified_folds

ENOUGH_ROWS = 3000  # for a handful of weights
PENALTY = 0.3
SMALLEST_WEIGHT = 1e-3


def choose_weights(
    make: Callable[[], Sequence[Member]], X: Any, target: np.ndarray, folds: int, seed: int
) -> np.ndarray:
    """The non-negative weights that make the held-out rows' true candidates most likely."""
    _, classes = np.unique(target, axis=0, return_inverse=True)
    random = np.random.default_rng(seed)
    fold_of = stratified_folds(classes, folds, random)
    held_out: list[tuple[np.ndarray, np.ndarray]] = []
    for fold in range(folds):
        fit, known = fold_of != fold, np.unique(classes[fold_of != fold])
        # No member can name a candidate that it has not seen, so such rows say nothing.
        held = np.flatnonzero(~fit & np.isin(classes, known))
        if len(known) < 2 or not len(held):
            continue
        held = np.sort(random.permutation(held)[:ENOUGH_ROWS])
        scores = [member.fit(X[fit], target[fit]).scores(X[held]) for member in make()]
        held_out.append((np.stack(scores, axis=2), np.searchsorted(known, classes[held])))
        if sum(len(truth) for _, truth in held_out) >= ENOUGH_ROWS:
            break

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = PENALTY * weights @ weights, 2 * PENALTY * weights
        for scores, truth in held_out:
            logs, rows = log_softmax(scores @ weights, axis=1), np.arange(len(truth))
            total -= logs[rows, truth].sum()
            gradient += np.tensordot(np.exp(logs), scores, 2) - scores[rows, truth].sum(axis=0)
        return total, gradient

    start = np.full(len(make()), 1 / len(make()))
    bounds = [(SMALLEST_WEIGHT, None)] * len(start)
    return minimize(loss, start, jac=True, bounds=bounds).x if held_out else start


def blended(members: Sequence[Member], weights: np.ndarray, X: Any) -> np.ndarray:
    """(rows, candidates) probabilities."""
    parts = (weight * member.scores(X) for member, weight in zip(members, weights, strict=True))
    return softmax(sum(parts), axis=1)
