"""Scaling for methods that weigh columns against each other, which leaves text's weights alone."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.portable.cells import SPARSE_BELOW_DENSITY
from chainforest.portable.tails import Tails, flat
from rbcc.scaling import FeatureScaler, dense_blocks

FEWEST_TERMS = 200
# In the `sparse` form a date's parts lie within ±1 too, but they vary far more than embeddings.
WIDEST_EMBEDDING_DEVIATION = 0.2


class ColumnScaler(FeatureScaler):
    """After `Tails`, standardises quantities, leaves 0/1 columns, and gives the values in a mostly
    zero column a mean square of 1. As in its base class, only the values decide, not their storage.

    With `text`, every column within [0, 1] stays as it is. The other filled ones form two blocks
    that each weigh as much as a text of length 1: those that vary little within ±1, as embeddings
    do, and the rest. None is for a matrix that someone else made, which `is_text` if most of its
    columns look like TF-IDF: mostly zero, with fractions elsewhere.
    """

    def __init__(self, text: bool | None = None) -> None:
        super().__init__("deviation", robust=True, text=text)

    def fit(self, X: Any) -> Self:
        n_rows, low, high = X.shape[0], flat(X.min(axis=0)), flat(X.max(axis=0))
        self.columns = np.flatnonzero(low < high) if (low < high).any() else np.array([0])
        X, low, high = X[:, self.columns], low[self.columns], high[self.columns]
        counts = flat((X != 0).sum(axis=0))
        is_flag, is_share = flat((X == 1).sum(axis=0)) == counts, (low >= 0) & (high <= 1)
        terms = np.count_nonzero(is_share & ~is_flag & (counts <= n_rows / 2))
        looks_like_text = terms >= max(FEWEST_TERMS, len(counts) / 2)
        self.is_text = bool(looks_like_text if self.text is None else self.text)
        is_kept = (is_share if self.is_text else is_flag) & (low < high)
        self.keep_sparse = bool(self.is_text or counts.mean() < SPARSE_BELOW_DENSITY * n_rows)

        self.tails = Tails.learn(X, is_kept)
        X = self.tails.transform(X)
        counts = flat((X != 0).sum(axis=0))
        is_centred = (counts > n_rows / 2) & ~is_kept
        centre, scale = np.zeros(len(counts)), np.ones(len(counts))
        for block, values in dense_blocks(X, np.flatnonzero(is_centred)):
            centre[block], scale[block] = values.mean(axis=0), values.std(axis=0)
        rest = np.flatnonzero(~is_centred & ~is_kept)
        squares = sparse.csc_array(X[:, rest]).astype(np.float64).power(2).sum(axis=0)
        scale[rest] = np.sqrt(squares / counts[rest].clip(1))
        if self.is_text:
            is_small = (low >= -1) & (high <= 1) & (scale < WIDEST_EMBEDDING_DEVIATION)
            for block in (is_centred & is_small, is_centred & ~is_small):
                scale[block] *= np.sqrt(np.count_nonzero(block))
        self.centre = centre.astype(np.float32)
        scale = np.minimum(scale, np.finfo(np.float32).max)
        self.scale = np.where(scale > 1e-30, scale, 1).astype(np.float32)
        return self
