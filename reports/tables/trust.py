"""How far to trust the leading methods: their curves, their calibration and their thresholds."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chainforest.core.decisions import Decision
from reports.analysis.curves import (
    Curves,
    calibration,
    calibration_error,
    curves,
    cut_at,
    threshold_of,
)
from reports.analysis.pooling import Pool, one_repeat, pooled
from reports.analysis.study import Study

MOST_METHODS = 4
THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True, eq=False)
class Trust:
    """By method, best first. `thresholds` are of the first that gives probabilities."""

    curves: dict[str, Curves]
    bins: dict[str, pd.DataFrame]
    thresholds: pd.DataFrame
    rows: int
    is_sample: bool

    def curves_table(self) -> pd.DataFrame:
        errors = {method: calibration_error(own) for method, own in self.bins.items()}
        return pd.DataFrame(
            {
                "method": method,
                "roc_auc": own.roc_auc,
                "average_precision": own.average_precision,
                "calibration_error": errors.get(method, np.nan),
            }
            for method, own in self.curves.items()
        )

    def calibration_table(self) -> pd.DataFrame:
        if not self.bins:
            return pd.DataFrame()
        return pd.concat(self.bins, names=["method"]).reset_index("method")


def trust(study: Study, baseline: str | None) -> Trust:
    """Of the best methods that rank their rows and finished the leader's splits."""
    comparison, board = study.comparison, study.scored
    found: dict[str, Curves] = {}
    bins, thresholds, rows, is_sample = {}, pd.DataFrame(), 0, False
    for method in board["method"][board["outputs"].isin(["probabilities", "scores"])]:
        fits = one_repeat(comparison.fits[method])
        if method == baseline or not fits or not comparison.has_leaders_splits(method):
            continue
        pool = pooled(fits, comparison.target, with_rankings=True)
        if (own := curves(pool.truth, pool.outputs)) is None:
            continue
        found[method], rows, is_sample = own, len(pool.truth.y), pool.is_sample
        if pool.outputs.probabilities is not None:
            bins[method] = calibration(pool.truth, pool.outputs.probabilities)
            if thresholds.empty and pool.truth.positive is not None:
                thresholds = _thresholds(study, method, pool)
        if len(found) == MOST_METHODS:
            break
    return Trust(found, bins, thresholds, rows, is_sample)


def _thresholds(study: Study, method: str, pool: Pool) -> pd.DataFrame:
    """Where the method's decisions follow no threshold, a row without one stands for them."""
    positive, exported = pool.truth.positive, study.exported(method)
    assert positive is not None
    assert exported is not None
    assert pool.outputs.probabilities is not None
    given = pool.outputs.probabilities[:, positive]
    is_positive, decided = pool.truth.y == positive, pool.outputs.decisions == positive
    if isinstance(exported["decision"], str):
        chosen = threshold_of(Decision.from_json(json.loads(exported["decision"]), 2), positive)
    else:
        chosen = 0.5 if (decided == (given >= 0.5)).all() else None
    # A method of single precision gives 0.7 as 0.69999999, and `predict` takes that to reach 0.7.
    cuts = {
        cut: given >= min(cut, float(np.float32(cut)))
        for cut in sorted({*THRESHOLDS, chosen or 0.5})
    }
    if chosen is None:
        cuts[np.nan] = decided
    return pd.DataFrame(
        {
            "method": method,
            "threshold": cut,
            **cut_at(is_positive, flagged),
            "chosen": cut == chosen or bool(np.isnan(cut)),
        }
        for cut, flagged in cuts.items()
    )
