"""Dates outside those of training, which are the usual case once a model is in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from chainforest.data.columns.encoding.constants import ranges
from chainforest.data.columns.encoding.plain import text_columns
from chainforest.data.conventions import key_of
from chainforest.data.dataset import ConvertedFeature, Feature
from chainforest.portable.cells import storing_zeros

# The test of whether the target changed over a date: where it cuts the time, and what it reads.
CUTS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
FALSE_ALARMS = 0.01
MOST_ROWS, MOST_COLUMNS, MOST_LABELS = 20_000, 50, 10
STAND_INS = (12, 31, 4)  # by month and day: the date, and its year, month and day


@dataclass(frozen=True, eq=False)
class LaterDates:
    """The `columns` of dates and their calendar parts stop at `low` and `high`, as in training.

    So a later row is taken to be like the latest, which is right if the target changed over time.
    If it did not, all later rows would share the chance errors of the last few. Such a date takes
    one of its `stand_ins`: a training date, at the same place in the year if there is one. Its
    weekday and hour stay. `steady` holds the four places in `columns` that a stand-in fills.
    """

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    steady: np.ndarray
    stand_ins: np.ndarray

    @classmethod
    def learn(cls, X: Any, y: Any, features: Sequence[Feature]) -> Self:
        dates = date_columns(features)
        columns = np.array(sorted(column for date in dates for column in date), np.int64)
        low, high, _ = ranges(block := _dense(X[:, columns]))
        steady, stand_ins = [], []
        if dates and y is not None:
            rows = np.random.default_rng(0).permutation(X.shape[0])[:MOST_ROWS]
            others = np.delete(np.arange(X.shape[1]), [*columns, *text_columns(features)])
            rest, target = _dense(X[:, others[:MOST_COLUMNS]][rows]), np.asarray(y)[rows]
            for places in (columns.searchsorted(date[:4]) for date in dates):
                cells = block[np.ix_(rows, places)]
                known = ~np.isnan(cells).any(axis=1)
                if known.any() and not has_drift(cells[known, 0], rest[known], target[known]):
                    steady.append(places)
                    stand_ins.append(_stand_ins(cells[known]))
        return cls(
            columns,
            np.nan_to_num(low),
            np.nan_to_num(high),
            np.array(steady, np.int64).reshape(-1, 4),
            np.array(stand_ins, np.float32).reshape(-1, *STAND_INS),
        )

    def transform(self, X: Any) -> Any:
        """This is X itself when X needs no change."""
        if not len(self.columns):
            return X
        block = _dense(X[:, self.columns])
        is_outside = (block < self.low) | (block > self.high)
        if not is_outside.any():
            return X
        for places, stand_ins in zip(self.steady, self.stand_ins, strict=True):
            rows = np.flatnonzero(is_outside[:, places[0]] & ~np.isnan(block[:, places].sum(1)))
            month, day = block[np.ix_(rows, places[2:])].clip(1, STAND_INS[:2]).astype(int).T
            block[np.ix_(rows, places)] = stand_ins[month - 1, day - 1]
        block = block.clip(self.low, self.high)
        if sparse.issparse(X):
            X = storing_zeros(X, self.columns)
            X.data[np.isin(X.indices, self.columns)] = block.ravel()
            X.eliminate_zeros()
        else:
            X = X.copy()
            X[:, self.columns] = block
        return X


def date_columns(features: Sequence[Feature]) -> list[np.ndarray]:
    """For each date, its column and then those of its calendar parts."""
    read = next((f.conventions for f in features if isinstance(f, ConvertedFeature)), None)
    if read is None or not read.dates:
        return []
    names = [feature.name for feature in features]
    keys = np.array([key_of(names[source], source) for source in read.source_columns(names)])
    return [np.flatnonzero(keys == key) for key in read.dates]


def has_drift(times: np.ndarray, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether a label's share, or its link with a column of X, differs before and after a cut.

    Each is a z-test of the mean of a product, and Bonferroni's rule joins them.
    """
    if y.ndim == 1:
        classes, counts = np.unique(y, return_counts=True)
        y = y[:, None] == classes[np.argsort(-counts, kind="stable")[:MOST_LABELS]]
    Y = _centred(y[:, np.argsort(-y.mean(axis=0), kind="stable")[:MOST_LABELS]])
    middles = np.ma.median(np.ma.masked_invalid(X), axis=0).filled(0) if X.size else 0
    sides = np.column_stack([np.ones(len(X)), _centred(1.0 * (middles < X) - (middles > X))])
    variances = np.square(Y).T @ np.square(sides) / len(Y) - np.square(Y.T @ sides / len(Y))
    bar = ndtri(FALSE_ALARMS / 2 / len(CUTS) / variances.size) ** 2 * (variances + 1e-9)
    cuts = np.quantile(times, CUTS, method="nearest")
    return any(
        (np.square((Y.T * after) @ sides) > bar * (after @ after)).any()
        for after in _centred(times[:, None] > cuts).T
    )


def _stand_ins(dates: np.ndarray) -> np.ndarray:
    """For each month and day, a row of the shuffled `dates` on the nearest day.

    It is of that month, if any is.
    """
    table = np.empty(STAND_INS, np.float32)
    for month in range(12):
        is_in_month = dates[:, 2] == month + 1
        rows = dates[is_in_month] if is_in_month.any() else dates
        table[month] = rows[np.abs(rows[:, 3:] - np.arange(1, 32)).argmin(axis=0)]
    return table


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
