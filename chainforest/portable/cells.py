"""Matrices that may be sparse or dense."""

from typing import Any

import numpy as np
from scipy import sparse

SPARSE_BELOW_DENSITY = 0.1


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def storing_zeros(X: Any, columns: np.ndarray) -> Any:
    """A copy of the CSR matrix `X` that stores every cell of `columns`, and each cell once."""
    if not len(columns):
        X = X.copy()
        X.sum_duplicates()
        return X
    cells, n_rows = X.tocoo(), X.shape[0]
    values = np.concatenate([cells.data, np.zeros(n_rows * len(columns), X.dtype)])
    rows = np.concatenate([cells.row, np.arange(n_rows).repeat(len(columns))])
    places = np.concatenate([cells.col, np.tile(columns, n_rows)])
    index = sparse.get_index_dtype(maxval=max(len(values), *X.shape))  # libsvm takes only 32 bits
    return type(X)((values, (rows.astype(index), places.astype(index))), shape=X.shape)
