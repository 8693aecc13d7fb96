"""How far to trust the leading methods: their curves, their calibration and their thresholds."""

import json

import numpy as np
import pandas as pd

from chainforest.core.decisions import Decision
from reports.analysis.curves import Curves, calibration, curves, precision_recall_f1, threshold_of
from reports.analysis.pooling import PooledRows, first_repeat, pooled
from reports.analysis.study import Study

MOST_METHODS = 4
THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class Reliability:
    """For the best methods that rank their rows and finished the leader's splits, best first.

    `thresholds` are those of the first that gives probabilities.
    """

    def __init__(self, study: Study, baseline: str | None) -> None:
        comparison, board = study.comparison, study.scored
        self.curves: dict[str, Curves] = {}
        self.bins: dict[str, pd.DataFrame] = {}
        self.thresholds, self.rows, self.is_sample = pd.DataFrame(), 0, False
        for method in board["method"][board["outputs"].isin(["probabilities", "scores"])]:
            if method == baseline or not comparison.has_leaders_splits(method):
                continue
            pool = pooled(first_repeat(comparison.fits[method]), comparison.target, True)
            if (found := curves(pool.truth, pool.outputs)) is None:
                continue
            self.curves[method], self.rows, self.is_sample = found, len(pool.rows), pool.is_sample
            if (probabilities := pool.outputs.probabilities) is not None:
                self.bins[method] = calibration(pool.truth, probabilities)
                if self.thresholds.empty and pool.truth.positive is not None:
                    self.thresholds = _thresholds(study, method, pool)
            if len(self.curves) == MOST_METHODS:
                break

    def curves_table(self) -> pd.DataFrame:
        errors = {
            method: np.average(
                abs(bins["probability"] - bins["observed"]),
                weights=bins.get("weight_share", bins["cases"]),
            )
            for method, bins in self.bins.items()
        }
        return pd.DataFrame(
            [(m, c.roc_auc, c.average_precision, errors.get(m)) for m, c in self.curves.items()],
            columns=["method", "roc_auc", "average_precision", "calibration_error"],
        ).astype({"calibration_error": float})

    def calibration_table(self) -> pd.DataFrame:
        if not self.bins:
            return pd.DataFrame()
        return pd.concat(self.bins, names=["method"]).reset_index("method")


def _thresholds(study: Study, method: str, pool: PooledRows) -> pd.DataFrame:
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
            **precision_recall_f1((is_positive & flagged).sum(), is_positive.sum(), flagged.sum()),
            "flagged": flagged.mean(),
            "chosen": cut == chosen or bool(np.isnan(cut)),
        }
        for cut, flagged in cuts.items()
    )
