"""Scaling for methods that weigh columns against each other, which leaves text's weights alone."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from rbcc.scaling import SPARSE_BELOW_DENSITY, FeatureScaler

FEWEST_TERMS = 200
# In the `sparse` form a date's parts lie within ±1 too, but they vary far more than embeddings.
WIDEST_EMBEDDING_DEVIATION = 0.2


class ColumnScaler(FeatureScaler):
    """Standardises quantities, leaves 0/1 columns, and gives the values in a mostly zero column a
    mean square of 1. As in its base class, only the values decide, not how they are stored.

    A matrix `is_text` if most of its columns look like TF-IDF: mostly zero, with fractions
    elsewhere. Then every column within [0, 1] stays as it is. The other filled ones form two blocks
    that each weigh as much as a text of length 1: those that vary little within ±1, as embeddings
    do, and the rest.
    """

    def __init__(self) -> None:
        super().__init__("deviation")

    def fit(self, X: Any) -> Self:
        n_rows, by_column = X.shape[0], sparse.csc_array(X)
        self.columns = np.flatnonzero(counts := np.diff(by_column.indptr))
        if not len(self.columns):
            self.columns, self.keep_sparse, self.is_text = np.array([0]), False, False
            self.centre, self.scale = np.zeros(1, np.float32), np.ones(1, np.float32)
            return self
        values, starts = by_column.data.astype(np.float64), by_column.indptr[self.columns]
        counts = counts[self.columns]
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        is_filled, is_flag = counts > n_rows / 2, (low == 1) & (high == 1)
        is_share = (low > 0) & (high <= 1)
        terms = np.count_nonzero(is_share & ~is_flag & ~is_filled)
        self.is_text = bool(terms >= max(FEWEST_TERMS, len(counts) / 2))
        self.keep_sparse = bool(self.is_text or counts.mean() < SPARSE_BELOW_DENSITY * n_rows)

        is_kept = is_share if self.is_text else is_flag
        is_centred = is_filled & ~is_kept
        centre = np.where(is_centred, np.add.reduceat(values, starts) / n_rows, 0)
        values -= np.repeat(centre, counts)
        squares = np.add.reduceat(np.square(values, out=values), starts)
        squares += (n_rows - counts) * centre**2
        scale = np.where(is_kept, 1, np.sqrt(squares / np.where(is_centred, n_rows, counts)))
        if self.is_text:
            is_small = (low >= -1) & (high <= 1) & (scale < WIDEST_EMBEDDING_DEVIATION)
            for block in (is_centred & is_small, is_centred & ~is_small):
                scale[block] *= np.sqrt(np.count_nonzero(block))
        self.centre = centre.astype(np.float32)
        scale = np.minimum(scale, np.finfo(np.float32).max)
        self.scale = np.where(scale > 1e-30, scale, 1).astype(np.float32)
        return self
