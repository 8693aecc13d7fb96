"""A table's columns as the network takes them: quantities, categories and plain numbers."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from chainforest.standard.scaling import ColumnScaler
from stacking.columns import InputColumns

MOST_QUANTITIES = 300  # of more, none is embedded
MOST_SAMPLED_ROWS = 20_000
FEWEST_ROWS = 2  # of a category, or of a column's gaps, that is learned on its own
ROWS_PER_BIN = 20
NARROWEST_BIN, SOFT_BOUND = 1e-3, 3.0  # in standard deviations


class Rows(NamedTuple):
    """Only `plain` may be sparse. `tokens` are places in one table of all columns' categories."""

    quantities: Any
    tokens: Any
    plain: Any

    def at(self, rows: Any) -> "Rows":
        return Rows(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class Tokens:
    """From `starts`, `table` has a column's token for a gap, for each code, and for an unseen one.

    A column's rare and unseen categories share a token. `counts` are each token's training rows.
    """

    columns: np.ndarray
    starts: np.ndarray
    table: np.ndarray
    counts: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, coded: np.ndarray) -> Self:
        columns, starts = [], [0]
        table: list[int] = []
        counts: list[int] = []
        for column in coded:
            rows = np.append(np.bincount(np.nan_to_num(X[:, column] + 1).astype(np.intp)), 0)
            is_common = rows >= FEWEST_ROWS
            if is_common.any() and rows.max() < len(X):
                columns.append(column)
                starts.append(starts[-1] + len(rows))
                table.extend(len(counts) + is_common * is_common.cumsum())
                counts.extend([rows[~is_common].sum(), *rows[is_common]])
        return cls(*(np.array(part, np.int32) for part in (columns, starts, table, counts)))

    def transform(self, X: Any) -> np.ndarray:
        if not len(self.columns):
            return np.zeros((X.shape[0], 0), np.int32)
        places = np.fmax(X[:, self.columns] + 1, 0).clip(max=np.diff(self.starts) - 1)
        return self.table[self.starts[:-1] + places.astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Numbers:
    """The `columns` of numbers, with medians in their gaps, scaled and softly bounded."""

    columns: np.ndarray
    filler: InputColumns | None
    scaler: ColumnScaler | None

    @classmethod
    def learn(cls, X: Any, columns: np.ndarray, text: bool | None) -> Self:
        if not len(columns):
            return cls(columns, None, None)
        filler = InputColumns().fit(X := X[:, columns])
        return cls(columns, filler, ColumnScaler(text).fit(filler.transform(X)))

    def transform(self, X: Any) -> Any:
        if not (self.filler and self.scaler):
            return np.zeros((X.shape[0], 0), np.float32)
        X = self.scaler.transform(self.filler.transform(X[:, self.columns]))
        values = X.data if sparse.issparse(X) else X
        values /= np.hypot(1, values / SOFT_BOUND)
        return X


@dataclass(frozen=True, eq=False)
class Inputs:
    """Numbers of more than two values are quantities, unless they are sparse or very many.

    A quantity's code for a bin is `slopes * value + offsets` within ±1/2, so it rises across the
    bin. Both are (quantities, 1, bins). Each of the `gapped` columns gets a flag for its gaps.
    """

    tokens: Tokens
    numbers: Numbers
    gapped: np.ndarray
    is_quantity: np.ndarray
    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, X: Any, coded: np.ndarray, n_bins: int, text: bool | None) -> Self:
        others = np.setdiff1d(np.arange(X.shape[1]), coded)
        numbers = Numbers.learn(X, others, text)
        sample = numbers.transform(X[:: 1 + X.shape[0] // MOST_SAMPLED_ROWS])
        is_quantity, edges = np.zeros(sample.shape[1], bool), []
        n_bins = min(n_bins, max(X.shape[0] // ROWS_PER_BIN, 2))
        if not sparse.issparse(sample):
            is_quantity = ((sample > sample.min(0)) & (sample < sample.max(0))).any(axis=0)
            is_quantity &= is_quantity.sum() <= MOST_QUANTITIES
            edges = [_edges(values, n_bins) for values in sample.T[is_quantity]]
        slopes, offsets = np.zeros((2, len(edges), 1, n_bins), np.float32)
        for place, ends in enumerate(edges):
            slope = 1 / np.maximum(np.diff(ends), NARROWEST_BIN)
            slopes[place, 0, : len(slope)] = slope
            offsets[place, 0, : len(slope)] = -slope * (ends[1:] + ends[:-1]) / 2
        gapped = others[:0] if sparse.issparse(X) else _gapped(X, others)
        return cls(Tokens.learn(X, coded), numbers, gapped, is_quantity, slopes, offsets)

    def transform(self, X: Any) -> Rows:
        plain = self.numbers.transform(X)
        if sparse.issparse(plain):
            quantities = np.zeros((X.shape[0], 0), np.float32)
        else:
            quantities = plain.compress(self.is_quantity, axis=1)
            plain = plain.compress(~self.is_quantity, axis=1)
        if len(self.gapped):
            parts = [plain, np.isnan(X[:, self.gapped]).astype(np.float32)]
            plain = sparse.hstack(parts, "csr") if sparse.issparse(plain) else np.hstack(parts)
        return Rows(quantities, self.tokens.transform(X), plain)


def _edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Quantiles, in which no value counts for more than one bin's share of the rows."""
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    ranks = np.minimum(counts, len(values) / n_bins).cumsum()
    return np.unique(np.interp(np.linspace(ranks[0], ranks[-1], n_bins + 1), ranks, distinct))


def _gapped(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """One column for each pattern of gaps."""
    gaps = np.isnan(X).T
    counts = gaps.sum(axis=1)
    telling = columns[(counts[columns] >= FEWEST_ROWS) & (counts[columns] < len(X))]
    return np.array([*{gaps[column].tobytes(): column for column in telling}.values()], np.intp)
