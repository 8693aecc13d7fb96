"""How far to trust the leading methods: their curves, their calibration and their thresholds."""

import json

import numpy as np
import pandas as pd

from chainforest.core.decisions import Decision
from chainforest.core.threshold_table import CHOSEN, cut_of, threshold_table
from reports.analysis.curves import Curves, calibration, curves
from reports.analysis.pooling import PooledRows, first_repeat, pooled
from reports.analysis.study import Study

MOST_METHODS = 4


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
    positive, exported, costs = pool.truth.positive, study.exported(method), study.metric.costs
    assert positive is not None
    assert exported is not None
    stored = exported["decision"]
    rule = Decision.from_json(json.loads(stored), 2) if isinstance(stored, str) else None
    costs = None if costs is None else costs[:, [1 - positive, positive]]
    table = threshold_table(pool.truth, pool.outputs, cut_of(rule, positive), costs)
    table.insert(0, "method", method)
    return table.assign(chosen=table["note"] == CHOSEN)
