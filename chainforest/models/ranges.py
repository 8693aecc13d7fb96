"""Each quantity's range in training, by which a model says that new rows have left it."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.data import Conventions, Feature
from chainforest.data.conventions import key_of
from chainforest.data.spelling import quoted

RANGES = "ranges.npz"
FEWEST_VALUES = 5  # fewer show no range
# Many rows are this share and this number, and more than chance gives in one batch of 1,000.
LEAST_SHARE, FEWEST_ROWS, SIGNIFICANCE = 0.1, 3, 1e-3
MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Ranges:
    """For each of X's `columns`: its bounds, and the `counts` of training rows with a value.

    A bound is the second most extreme value, rounded outwards. So it does not give away the one
    highest salary, and one stray value does not widen it.
    """

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray

    @classmethod
    def learn(cls, X: Any, features: Sequence[Feature], conventions: Conventions) -> Self:
        # A list of tags is in X as their number, which its user would not call its range.
        given = enumerate(conventions.without_parts(features))
        columns = np.flatnonzero(
            [f.categories is None and key_of(f.name, n) not in conventions.tags for n, f in given]
        )
        counts = X.shape[0] - _counts(X[:, columns], np.isnan)
        columns, counts = columns[counts >= FEWEST_VALUES], counts[counts >= FEWEST_VALUES]
        low, high = _second_lowest(X[:, columns]), -_second_lowest(-X[:, columns])
        return cls(columns, *_rounded_outwards(low, high), counts)

    def warning(self, X: Any, features: Sequence[Feature], conventions: Conventions) -> str | None:
        """Names the columns in which many rows of X lie outside."""
        if X.shape[0] < FEWEST_ROWS:
            return None
        return self.warning_of(self.tally(X), X.shape[0], features, conventions)

    def tally(self, X: Any) -> np.ndarray:
        """For each column, how many rows lie below, lie above, and have no value."""
        cells = X[:, self.columns]
        below, above = _counts(cells, np.less, self.low), _counts(cells, np.greater, self.high)
        return np.stack([below, above, _counts(cells, np.isnan)])

    def warning_of(
        self, tally: np.ndarray, n_rows: int, features: Sequence[Feature], conventions: Conventions
    ) -> str | None:
        below, above, gaps = tally
        outside = below + above
        if not len(many := np.flatnonzero(outside >= max(FEWEST_ROWS, LEAST_SHARE * n_rows))):
            return None
        chance = _chance(outside[many], n_rows - gaps[many], self.counts[many])
        if not len(many := many[chance * len(self.columns) < SIGNIFICANCE]):
            return None
        named = []
        for place in many[np.argsort(-outside[many], kind="stable")[:MOST_NAMED]]:
            name = features[column := int(self.columns[place])].name
            is_date = key_of(name, column) in conventions.dates
            words = ("earlier", "later") if is_date else ("lower", "higher")
            sides = zip((below[place], above[place]), words, strict=True)
            found = " and ".join(f"{count:,} {word}" for count, word in sides if count)
            named.append(f"{quoted(name) if name else column + 1} ({found})")
        more = f" and {len(many) - MOST_NAMED:,} more" if len(many) > MOST_NAMED else ""
        return (
            f"Many of the {n_rows:,} rows lie outside the range of the training rows in column"
            f"{'s' * (len(many) > 1)} {', '.join(named)}{more}. The run's score may not hold for "
            "them."
        )

    def to_bytes(self) -> bytes:
        np.savez(content := io.BytesIO(), **asdict(self))
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, n_features: int) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            ranges, shapes = cls(**file), {array.shape for array in file.values()}
        columns = ranges.columns
        are_places = columns.dtype.kind == "i" and ((columns >= 0) & (columns < n_features)).all()
        if shapes != {(len(columns),)} or not are_places:
            raise ValueError(f"{RANGES} is not valid")
        return ranges


def _counts(X: Any, test: np.ufunc, *bounds: np.ndarray) -> np.ndarray:
    """For each column, how many cells pass the test, against that column's bound if it has one."""
    if not sparse.issparse(X):
        return test(X, *bounds).sum(axis=0)
    width = X.shape[1]
    passed = test(X.data, *(bound[X.indices] for bound in bounds))
    zeros = X.shape[0] - np.bincount(X.indices, minlength=width)
    return np.bincount(X.indices[passed], minlength=width) + zeros * test(0, *bounds)


def _second_lowest(X: Any) -> np.ndarray:
    """Of each column. Sorting puts the gaps last."""
    if not sparse.issparse(X):
        return np.partition(X, 1, axis=0)[1]
    every = np.arange(X.shape[1])
    zeros = np.minimum(X.shape[0] - np.bincount(X.indices, minlength=len(every)), 2)
    columns = np.concatenate([X.indices, np.repeat(every, zeros)])
    values = np.concatenate([X.data, np.zeros(zeros.sum(), X.dtype)])
    order = np.lexsort((values, columns))
    return values[order[np.searchsorted(columns[order], every) + 1]]


def _rounded_outwards(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """To the power of ten that is between a hundredth and a tenth of their distance."""
    span = high.astype(np.float64) - low
    step = 10 ** (np.floor(np.log10(np.where(span > 0, span, 1))) - 1)
    lower = np.where(span > 0, np.floor(low / step) * step, low)
    higher = np.where(span > 0, np.ceil(high / step) * step, high)
    largest = np.finfo(np.float32).max
    return tuple(np.clip([lower, higher], -largest, largest).astype(np.float32))


def _chance(outside: np.ndarray, n_new: np.ndarray, n_trained: np.ndarray) -> np.ndarray:
    """Of so many rows outside, if new rows are like the training rows, whatever their distribution.

    The training values cut the line into gaps, and four of those are outside. Each order of all the
    rows is as likely. With those gaps first, k rows are in them if k of the first k + 3 are new.
    """
    from scipy.stats import hypergeom

    return hypergeom.sf(outside - 1, n_new + n_trained, n_new, outside + 3)
