"""Accuracy against the share of rows answered: the leader's curve, and each method's cut."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from chainforest.core.abstaining.curve import Answered, Curve, tallies_of
from reports.analysis.abstaining import Abstained, SureRows, is_stored
from reports.analysis.study import Study

SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
FIGURES = {"share": "answered"}


class Coverage:
    """`points` is empty unless the method is surer of some test rows than of others.

    `is_product` says that the confidence is the product of the labels' probabilities, since the
    run kept no other.
    """

    def __init__(self, study: Study, method: str | None, cuts: Mapping[str, Abstained]) -> None:
        self.method, self.cuts, self.chosen = method, cuts, cuts.get(method or "")
        self.points: list[Answered] = []
        if not method:
            return
        self._rows = rows = SureRows.of(study, method)
        if rows.confidence is not None and np.ptp(rows.confidence):
            tallies = tallies_of(rows.is_right, rows.weights, rows.units)
            self.points = Curve.of(rows.confidence, tallies).points()
        self.rows = len(rows.is_right)
        self.is_margin = study.board.set_index("method")["outputs"][method] == "scores"
        self.is_product = study.kind == "multi-label" and not all(map(is_stored, rows.fits))

    def table(self) -> pd.DataFrame:
        """A few round shares, and the `chosen` one."""
        if not self.points:
            return pd.DataFrame()
        shares = np.array([point.share for point in self.points])
        nearest = np.unique(np.abs(shares - np.array(SHARES)[:, None]).argmin(axis=1))
        rows = [(self._rows.answered(self.points[step].cut), False) for step in nearest]
        if self.chosen and self.chosen.found.share:
            rows = [row for row in rows if row[0].share != self.chosen.found.share]
            rows.append((self.chosen.found, True))
        records = [{"method": self.method, **p._asdict(), "chosen": is_cut} for p, is_cut in rows]
        return pd.DataFrame(records).sort_values("share").rename(columns=FIGURES)

    def cuts_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"method": method, "min_accuracy": given.min_accuracy, **given.found._asdict()}
            | {"unreached_splits": given.unreached, "best_accuracy": given.best}
            for method, given in self.cuts.items()
        ).rename(columns=FIGURES)
