"""Input for boosted trees, which take categories and gaps as they are."""

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.portable.cells import SPARSE_BELOW_DENSITY, dense
from chainforest.portable.checks import quiet_checks

Categories = dict[int, np.ndarray]  # by a column's position


def categories_of(X: Any) -> Categories:
    if not _is_frame(X):
        return {}
    kinds = enumerate(X.dtypes)
    return {place: kind.categories.to_numpy() for place, kind in kinds if kind.name == "category"}


def with_codes(X: Any, categories: Categories) -> Any:
    """Each category as its position in `categories`. One that is not there is missing."""
    if not categories:
        return X
    if not _is_frame(X):
        raise ValueError("X must be a data frame, since the training data had category columns.")
    import pandas as pd

    X = X.copy(deep=False)
    for place, known in categories.items():
        if place < X.shape[1]:  # scikit-learn's checks say so if a column is lacking
            codes = pd.Index(known).get_indexer(X.iloc[:, place].to_numpy())
            X.isetitem(place, np.where(codes < 0, np.nan, codes).astype(np.float32))
    return X


def _is_frame(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


@dataclass(frozen=True, eq=False)
class TreeColumns:
    """Drops the columns that are zero in all rows but one, and lays the rest out by their content,
    so that sparse and dense inputs grow the same trees. `coded` are the categories among those.
    """

    kept: np.ndarray
    coded: np.ndarray
    keep_sparse: bool

    @classmethod
    def learn(cls, X: Any, categories: Categories) -> Self:
        filled = np.asarray((X != 0).sum(axis=0)).ravel()
        kept = np.flatnonzero(filled > 1) if (filled > 1).any() else np.array([0])
        coded = np.flatnonzero(np.isin(kept, list(categories)))
        is_sparse = filled[kept].mean() < SPARSE_BELOW_DENSITY * X.shape[0]
        return cls(kept, coded, bool(is_sparse and not len(coded)))

    def transform(self, X: Any) -> Any:
        with quiet_checks():
            X = X.astype(np.float32, copy=False)
        if np.isinf(X.data if sparse.issparse(X) else X).any():
            raise ValueError("Input X contains infinity or a value too large for float32.")
        X = X[:, self.kept]
        if not self.keep_sparse:
            return np.ascontiguousarray(dense(X))
        X = sparse.csr_matrix(X)  # the libraries take no sparse arrays
        X.sum_duplicates()
        X.eliminate_zeros()
        return X
