"""Of two classes, what each threshold on the positive one's probability would flag and cost."""

from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np
import pandas as pd

from chainforest.core.decisions import Decision
from chainforest.core.outputs import Outputs, Truth, in_given_precision
from chainforest.core.weighting.sums import mean_one

SHARES = (0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
SLACK = 1.05  # by which a threshold may flag more than its share, to have fewer digits
FEWEST_FLAGGED = 5  # a precision of fewer rows says little
DIGITS = 17  # tell any two floats apart
CHOSEN, SAVED = "chosen", "saved"


class Cut(NamedTuple):
    """`threshold` is None for decisions that follow none. `note` says why a table has the cut."""

    threshold: float | None
    note: str = ""


DEFAULT = Cut(0.5, "default")


def cut_of(decision: Decision | None, positive: int) -> Cut:
    """The uncalibrated probability from which a model predicts the positive class.

    A rule states its threshold after calibration, which a user's threshold does not pass through.
    """
    if decision is None:
        return DEFAULT
    note = SAVED if decision.form == "at-least" else CHOSEN

    def flags(bits: int) -> bool:
        given = np.int64(bits).view(np.float64)
        row = np.where(np.arange(2) == positive, given, 1 - given)
        return bool(decision.apply(Outputs(np.zeros(1, int), row[None]))[0] == positive)

    # Floats are in the order of their bits, so this finds the very float, however near 0.
    low, high = 0, int(np.float64(1).view(np.int64))
    if decision.reads != "probabilities" or flags(low) or not flags(high):
        return Cut(None, note)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if flags(middle) else (middle, high)
    return Cut(float(np.int64(high).view(np.float64)), note)


def threshold_table(
    truth: Truth, outputs: Outputs, in_use: Cut, costs: np.ndarray | None = None
) -> pd.DataFrame:
    """From the fewest rows flagged to the most, no two alike. `in_use` is the model's cut.

    `costs` has a row for each true class: the cost of passing such a row, and of flagging it.
    `flagged` is a share, `cost` a mean, and a weighted count is of weights whose mean is 1.
    """
    assert outputs.probabilities is not None
    rows = _Rows(truth, outputs.probabilities[:, truth.positive], costs)
    decided = outputs.decisions == truth.positive
    if in_use == DEFAULT and (decided != rows.flagged(0.5)).any():
        in_use = Cut(None, "its own")
    elif in_use.note == CHOSEN and in_use.threshold is not None:
        in_use = Cut(rows.rounded(in_use.threshold), CHOSEN)
    cuts = [(in_use, decided if in_use.threshold is None else rows.flagged(in_use.threshold))]
    further = [DEFAULT, *map(Cut, rows.quantiles())]
    if costs is not None:
        further.insert(1, Cut(rows.cheapest(), "least cost here"))
        cuts.append((Cut(None, "flag nobody"), np.zeros_like(decided)))
        cuts.append((Cut(0.0, "flag everyone"), np.ones_like(decided)))
    for cut in further:
        flagged = rows.flagged(cut.threshold or 0)
        if flagged.any() and not flagged.all():
            cuts.append((cut, flagged))
    table = pd.DataFrame({**cut._asdict(), **rows.figures(flagged)} for cut, flagged in cuts)
    table["in_use"] = table.index == 0
    table = table.drop_duplicates(["found", "false_alarms"]).astype({"threshold": float})
    return table.sort_values("flagged", kind="stable", ignore_index=True)


class _Rows:
    def __init__(self, truth: Truth, given: np.ndarray, costs: np.ndarray | None) -> None:
        self.given, self.is_positive = in_given_precision(given), truth.y == truth.positive
        self.weights = mean_one(truth.effective_weights, len(given))
        self.costs = None if costs is None else costs[truth.y]
        # The distinct probabilities from the highest down, and each row's place among them.
        distinct, self.places = np.unique(-given.astype(np.float64), return_inverse=True)
        self.distinct = -distinct

    def flagged(self, threshold: float) -> np.ndarray:
        return self.given >= threshold

    def quantiles(self) -> list[float]:
        reached = np.bincount(self.places, self.weights).cumsum() / self.weights.sum()
        least = min(FEWEST_FLAGGED / len(self.given), 0.1)
        shares = [share for share in SHARES if share >= least]
        first = reached.searchsorted(np.array(shares) - 1e-9)
        last = np.maximum(reached.searchsorted(np.array(shares) * SLACK, "right") - 1, first)
        return list(map(self._between, first, last))

    def cheapest(self) -> float:
        assert self.costs is not None
        added = np.bincount(self.places, self.weights * (self.costs[:, 1] - self.costs[:, 0]))
        totals = added.cumsum()
        place = int(totals.argmin())
        return self._between(place, place) if totals[place] < 0 else np.inf

    def rounded(self, threshold: float) -> float:
        """To three digits, or as many as flag the same rows."""
        flagged = self.given.astype(np.float64) >= threshold
        near = (float(f"{threshold:.{digits}g}") for digits in range(3, DIGITS))
        same = (cut for cut in near if 0 < cut < 1 and (self.flagged(cut) == flagged).all())
        # Just above a tie, no rounding will do, but any number up to the next probability does.
        above = int((self.distinct >= threshold).sum()) - 1
        return next(same, None) or (self._between(above, above) if above >= 0 else threshold)

    def _between(self, first: int, last: int) -> float:
        """The number of fewest digits that flags the `first` place, and none after the `last`."""
        high = self.given.dtype.type(self.distinct[first])
        low = self.distinct[last + 1] if last + 1 < len(self.distinct) else -1
        digits = range(1, DIGITS + 1)
        floors = (float(Context(n, ROUND_FLOOR).create_decimal(str(high))) for n in digits)
        return next(cut for cut in floors if type(high)(cut) > low)

    def figures(self, flagged: np.ndarray) -> dict[str, float]:
        found, missed, false_alarms = (
            self.weights[rows].sum()
            for rows in (
                flagged & self.is_positive,
                ~flagged & self.is_positive,
                flagged & ~self.is_positive,
            )
        )
        size, taken, positives = self.weights.sum(), found + false_alarms, found + missed
        with np.errstate(invalid="ignore"):
            figures = {
                "flagged": taken / size,
                "flagged_rows": taken,
                "found": found,
                "missed": missed,
                "false_alarms": false_alarms,
                "precision": found / taken,
                "recall": found / positives,
                "f1": 2 * found / (taken + positives),
                "lift": found / taken * size / positives,
            }
        if self.costs is not None:
            each = np.where(flagged, self.costs[:, 1], self.costs[:, 0])
            figures["cost"] = self.weights @ each / size
        return figures
