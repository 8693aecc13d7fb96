"""The input columns as trees take them: finite, float32, and laid out by their content."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from chainforest.portable.cells import SPARSE_BELOW_DENSITY, dense
from chainforest.portable.checks import quiet_checks


class InputColumns:
    """Fills missing values with training medians and drops the columns that are all zero.

    The output is CSR or dense according to the training data's density, so sparse and dense
    inputs grow the same trees.
    """

    def fit(self, X: Any) -> "InputColumns":
        filled = np.asarray((X != 0).sum(axis=0)).ravel()
        self.kept = np.flatnonzero(filled) if filled.any() else np.array([0])
        self.keep_sparse = bool(filled[self.kept].mean() < SPARSE_BELOW_DENSITY * X.shape[0])
        self.medians = np.zeros(len(self.kept), np.float32)
        mostly_filled = np.flatnonzero(filled[self.kept] >= X.shape[0] / 2)  # others' medians are 0
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN slice")
            for start in range(0, len(mostly_filled), 64):
                block = mostly_filled[start : start + 64]
                # In single precision, the sum of the two middle values can overflow.
                medians = np.nanmedian(dense(X[:, self.kept[block]]).astype(np.float64), axis=0)
                self.medians[block] = np.nan_to_num(medians)
        return self

    def transform(self, X: Any) -> Any:
        with quiet_checks():
            X = X[:, self.kept].astype(np.float32, copy=False)
            assert_all_finite(X, allow_nan=True, input_name="X")
        if not self.keep_sparse:
            X = dense(X)
            return np.where(np.isnan(X), self.medians, X)
        X = sparse.csr_array(X)
        X.sum_duplicates()
        X.data = np.where(np.isnan(X.data), self.medians[X.indices], X.data)
        X.eliminate_zeros()
        X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
        return X
