"""A product of experts: P(candidate | x) ∝ exp(Σ weightₘ · scoreₘ), fitted on held-out rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from chainforest.blending.members import Member
from chainforest.core.calibrator import Calibrator, Evidence
from chainforest.core.context import Context, context_of_rows, weights_of
from chainforest.core.folds import feature_folds

ENOUGH_ROWS = 3000  # for a handful of weights
PENALTY = 0.3
SMALLEST_WEIGHT = 1e-3


def choose_weights(
    make: Callable[[], Sequence[Member]],
    X: Any,
    target: np.ndarray,
    folds: int,
    seed: int,
    context: Context | None = None,
) -> np.ndarray:
    """The non-negative weights that make the held-out rows' true candidates most likely."""
    _, classes = np.unique(target, axis=0, return_inverse=True)
    random = np.random.default_rng(seed)
    evidence: list[Evidence] = []
    for fit, held in feature_folds(classes, folds, random, context):
        # No member can name a candidate that it has not seen, so such rows say nothing.
        known = np.unique(classes[fit])
        held = held[np.isin(classes[held], known)]
        if len(known) < 2 or not len(held):
            continue
        held = np.sort(random.permutation(held)[:ENOUGH_ROWS])
        within = context_of_rows(context, fit)
        scores = [member.fit(X[fit], target[fit], within).scores(X[held]) for member in make()]
        terms, truth = [s.astype(float) for s in scores], classes[held, None] == known
        evidence.append((terms, truth, 0, weights_of(context, held)))
        if sum(len(truth) for _, truth, *_ in evidence) >= ENOUGH_ROWS:
            break
    count = len(make())
    even = np.full(count, 1 / count)
    calibrator = Calibrator((0,) * count, PENALTY, ((SMALLEST_WEIGHT, None),) * count)
    return calibrator.fit(evidence, multi_class=True, start=even)[0] if evidence else even


def blended(members: Sequence[Member], weights: np.ndarray, X: Any) -> np.ndarray:
    """(rows, candidates) probabilities."""
    parts = (weight * member.scores(X) for member, weight in zip(members, weights, strict=True))
    return softmax(sum(parts), axis=1)
