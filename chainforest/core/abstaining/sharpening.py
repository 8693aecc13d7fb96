"""A cut from the folds' models, for a model that learned from more rows and is not quite like them.

More confidence does no harm where accuracy grows with it. But a heavily penalised method is too
unsure at first, and more rows mostly make it surer of the same answers.
"""

import numpy as np
from scipy import optimize, special

from chainforest.core.abstaining.curve import Answered, Curve

STEEPEST = 1e6
SLIP = 6.0  # over the root of the rows: how far two fits' log odds for a large category may differ


def slipped_cuts(curve: Curve, rows: int, is_margin: bool) -> np.ndarray:
    """The folds' least confidence in a row that the final model may still answer, for each cut.

    Rows that are alike, as those of one category are, get a slightly different confidence in each
    fold. A cut among those takes a part of them, where the final model takes all or none.
    """
    odds = curve.cuts if is_margin else special.logit(curve.cuts)
    usual = np.average(np.abs(odds), weights=curve.tallies[:, :, 0].sum(axis=1))
    odds = odds - min(usual, 1) * SLIP / np.sqrt(rows)  # a timid method moves less
    return odds if is_margin else special.expit(odds)


def raised_cut(curve: Curve, point: Answered, fold_share: float, guess: float | None) -> float:
    """The folds learned from `fold_share` of the model's rows.

    `guess` is the log odds that a blind guess is right, and None where confidence is a margin. Log
    odds above it that are m times too small are taken to end 1 + fold_share (m - 1) times too
    small. A margin may grow in proportion to the rows.
    """
    if point.cut == curve.cuts[-1]:
        return point.cut  # every row is answered anyway
    if guess is None:
        cut = point.cut / fold_share
    else:
        slope = _slope(curve, guess)
        growth = slope / (1 + fold_share * (slope - 1))
        cut = special.expit(guess + growth * (special.logit(point.cut) - guess))
    # Some methods never get surer, so at most the missing share of the answers is given up.
    limit = next(p.cut for p in curve.points() if p.share >= fold_share * point.share)
    return float(np.clip(cut, point.cut, limit))


def _slope(curve: Curve, guess: float) -> float:
    """The m at which the mean confidence equals the accuracy, or 1 if it is no lower."""
    weights, odds = curve.tallies[:, :, 0], special.logit(curve.cuts) - guess

    def excess(slope: float) -> float:
        return weights.sum(axis=1) @ special.expit(guess + slope * odds) - weights[:, 1].sum()

    if excess(1) >= 0:
        return 1.0
    return optimize.brentq(excess, 1, STEEPEST) if excess(STEEPEST) > 0 else STEEPEST
