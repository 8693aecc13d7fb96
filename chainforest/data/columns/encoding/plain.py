"""Turning categories and missing values into finite numbers."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.limits import MAX_ONE_HOT


class PlainColumns:
    """Imputes missing values and one-hot encodes categories, from the training rows alone.

    A quantity keeps its column, and a missing one becomes the training mean. A category with at
    most two values in training is one column of 0 and 1, filled in the same way. Any other becomes
    indicator columns, which are all 0 for a value that is missing, rare or unseen. Sparse input
    gives CSR output. A text gets no column.

    The fitted state is these arrays:

    - `fill_`: for each input column, what replaces a missing value.
    - `paired_`: the kept columns whose codes must be turned into 0 and 1.
    - `pairs_`: for each of those, the code that becomes 0 and the one that becomes 1, or -1.
    - `sources_`: for each output column, its input column.
    - `codes_`: for each output column, the code that it indicates, or -1 for a kept column.
    """

    ARRAYS = ("fill_", "paired_", "pairs_", "sources_", "codes_")

    def fit(self, X: Any, features: Sequence[Feature]) -> Self:
        self.fill_ = _column_means(X)
        self.fill_[texts := text_columns(features)] = 0
        sizes = category_counts(features)
        # Codes also count categories that only held-out rows have, so they are not used as they
        # are, except where they can only be 0 and 1 and training has the 0.
        coded = np.flatnonzero((sizes > 2) | ((sizes == 2) & (self.fill_ == 1)))
        indicated, pairs = {}, {}
        for column, values in zip(coded, dense_columns(X, coded), strict=True):
            counts = np.bincount(values[~np.isnan(values)].astype(np.int64))
            if len(seen := np.flatnonzero(counts)) > 2:
                indicated[column] = _indicated_codes(counts)
            else:
                pairs[column] = [*seen, -1, -1][:2]
                self.fill_[column] = counts[seen[1]] / counts.sum() if len(seen) == 2 else 0
        widths = np.ones(len(sizes), dtype=np.int64)
        widths[texts] = 0
        widths[list(indicated)] = [len(codes) for codes in indicated.values()]
        self.paired_ = np.array(list(pairs), dtype=np.int64)
        self.pairs_ = np.array(list(pairs.values()), dtype=np.int64).reshape(-1, 2)
        self.sources_ = np.repeat(np.arange(len(sizes)), widths)
        self.codes_ = np.full(len(self.sources_), -1, dtype=np.int64)
        for column, codes in indicated.items():
            start = np.searchsorted(self.sources_, column)
            self.codes_[start : start + len(codes)] = codes
        return self

    @property
    def crowded(self) -> np.ndarray:
        """The input columns that have as many indicators as are allowed."""
        return np.flatnonzero(np.bincount(self.sources_) == MAX_ONE_HOT)

    def unindicated(self, X: Any) -> np.ndarray:
        """The `crowded` columns, with -1 for the categories that have an indicator.

        Beside its indicator, a category's out-of-fold share would give a row's own label away.
        """
        columns = zip(self.crowded, dense_columns(X, self.crowded), strict=True)
        return np.column_stack(
            [np.where(np.isin(x, self.codes_[self.sources_ == c]), -1, x) for c, x in columns]
        )

    def transform(self, X: Any) -> Any:
        """Finite float32 features. This is X itself when X needs no change."""
        values = X.data if sparse.issparse(X) else X
        has_missing = values.size and np.isnan(values.min())
        has_codes = self.paired_.size or (self.codes_ >= 0).any()
        if not (has_missing or has_codes or len(self.sources_) != X.shape[1]):
            return X
        return self._transform_sparse(X) if sparse.issparse(X) else self._transform_dense(X)

    def _transform_dense(self, X: np.ndarray) -> np.ndarray:
        encoded = X.take(self.sources_, axis=1)
        indicators = np.flatnonzero(self.codes_ >= 0)
        encoded[:, indicators] = encoded[:, indicators] == self.codes_[indicators]
        for place, values in self._paired_columns(X):
            encoded[:, place] = values
        np.copyto(encoded, self.fill_[self.sources_], where=np.isnan(encoded))
        return encoded

    def _paired_columns(self, X: Any) -> Iterator[tuple[int, np.ndarray]]:
        """Each paired column's place in the output, and its values there."""
        columns = dense_columns(X, self.paired_)
        for source, (zero, one), codes in zip(self.paired_, self.pairs_, columns, strict=True):
            values = np.where((codes == zero) | (codes == one), codes == one, self.fill_[source])
            yield int(np.searchsorted(self.sources_, source)), values

    def _transform_sparse(self, X: Any) -> Any:
        kept = np.flatnonzero((self.codes_ < 0) & ~np.isin(self.sources_, self.paired_))
        chosen = X[:, self.sources_[kept]].tocoo()
        filled = np.where(
            np.isnan(chosen.data), self.fill_[self.sources_[kept][chosen.col]], chosen.data
        )
        cells = [(filled, chosen.row, kept[chosen.col])]
        for place, values in self._paired_columns(X):
            hits = np.flatnonzero(values)
            cells.append((values[hits], hits, np.full(len(hits), place)))
        categorical = np.unique(self.sources_[self.codes_ >= 0])
        for source, values in zip(categorical, dense_columns(X, categorical), strict=True):
            start, stop = np.searchsorted(self.sources_, [source, source + 1])
            codes = self.codes_[start:stop]
            hits = np.flatnonzero(np.isin(values, codes))
            ones = np.ones(len(hits), dtype=np.float32)
            cells.append((ones, hits, start + np.searchsorted(codes, values[hits])))
        data, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        places = (rows.astype(np.int32), columns.astype(np.int32))
        return type(X)((data, places), shape=(X.shape[0], len(self.sources_)))


def text_columns(features: Sequence[Feature]) -> list[int]:
    return [column for column, feature in enumerate(features) if isinstance(feature, TextFeature)]


def without_texts(features: Sequence[Feature]) -> tuple[Feature, ...]:
    return tuple(TextFeature(f.name, ()) if isinstance(f, TextFeature) else f for f in features)


def category_counts(features: Sequence[Feature]) -> np.ndarray:
    """For each feature, how many categories it has: none for a quantity or a text."""
    sizes = np.array([len(feature.categories or ()) for feature in features])
    sizes[text_columns(features)] = 0
    return sizes


def _column_means(X: Any) -> np.ndarray:
    """Means of the values that are present; 0 for a column that has none."""
    rows, width = X.shape
    if sparse.issparse(X):
        missing = np.isnan(X.data)
        totals = np.bincount(X.indices, np.where(missing, 0, X.data), minlength=width)
        present = rows - np.bincount(X.indices[missing], minlength=width)
    else:
        totals = X.sum(axis=0, dtype=np.float64)
        present = np.full(width, rows)
        gapped = np.flatnonzero(np.isnan(totals))
        values = X[:, gapped]
        totals[gapped] = np.nansum(values, axis=0, dtype=np.float64)
        present[gapped] -= np.isnan(values).sum(axis=0)
    return (totals / np.maximum(present, 1)).astype(np.float32)


def dense_columns(X: Any, positions: np.ndarray) -> Any:
    """The chosen columns as dense vectors, one at a time."""
    if not sparse.issparse(X):
        return (X[:, position] for position in positions)
    chosen = X[:, positions].tocsc()
    return (chosen[:, [index]].toarray().ravel() for index in range(len(positions)))


def _indicated_codes(counts: np.ndarray) -> np.ndarray:
    commonest = np.argsort(-counts, kind="stable")[:MAX_ONE_HOT]
    return np.sort(commonest[counts[commonest] > 0])
