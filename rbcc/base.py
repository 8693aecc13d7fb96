"""What every multi-label estimator shares: input checks, constant labels and chunked output."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_consistent_length, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from chainforest.core.context import Context, check_context, weighted_rows, weights_of
from chainforest.portable.checks import quiet_checks
from chainforest.portable.parameters import fitting

CHUNK_ROWS = 2048


def check_labels(Y: Any) -> np.ndarray:
    """Return `Y` as a (rows, labels) matrix of uint8, or say why it is not one."""
    if Y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    Y = check_array(Y, accept_sparse=True, ensure_2d=False, dtype=None, input_name="y")
    if sparse.issparse(Y):
        Y = Y.toarray()
    if Y.ndim != 2:
        raise ValueError(
            f"Unknown label type: y must be a (rows, labels) matrix, but its shape is {Y.shape}. "
            "For a single label, pass y.reshape(-1, 1)."
        )
    positive = np.asarray(Y == 1)
    if len(bad := np.argwhere(~positive & (Y != 0))):
        row, column = bad[0]
        raise ValueError(
            f"Unknown label type: y must hold only 0 and 1, but row {row}, column {column} "
            f"is {Y[row, column]}."
        )
    return positive.astype(np.uint8)


def varying_labels(Y: np.ndarray) -> np.ndarray:
    """Columns that hold both a 0 and a 1."""
    return np.flatnonzero(Y.min(axis=0) != Y.max(axis=0))


def frequencies(Y: np.ndarray, context: Context | None) -> np.ndarray:
    """Each label's share of the rows' weight."""
    weights = weights_of(context)
    return Y.mean(axis=0) if weights is None else weights @ Y / weights.sum()


class MultiLabelClassifier(MultiOutputMixin, ClassifierMixin, BaseEstimator):
    """Base class. Subclasses see only the labels that vary in training.

    A label that is constant in training is predicted as that constant, with certainty.
    One that `uses_context` deals validation rows, and keeps to the `context` given to `fit`.
    `_fit` finds the weights in the context, and never sees a row of weight 0.
    """

    uses_context = False

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, context: Context | None = None
    ) -> Self:
        """Fit on features `X` and a (rows, labels) matrix `y` of 0 and 1."""
        with fitting(self):
            X, y, context = weighted_rows(X, y, sample_weight, context)
            X, Y = self._begin_fit(X, y, context)
            if Y.shape[1]:
                self._fit(X, Y, context)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted (rows, labels) matrix of 0 and 1."""
        return self._by_chunk(X, self._predict, None)

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(label = 1) as a (rows, labels) matrix, in the column order of the training labels."""
        return self._by_chunk(X, self._predict_proba, np.float32)

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        raise NotImplementedError

    def _predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        return self._predict_proba(X) > 0.5

    def _begin_fit(self, X: Any, y: Any, context: Context | None) -> tuple[Any, np.ndarray]:
        with quiet_checks():
            X = _canonical(validate_data(self, X, accept_sparse="csr", dtype=np.float32))
        Y = check_labels(y)
        check_consistent_length(X, Y)
        check_context(context, len(Y))
        # With a flat array here, scikit-learn's scorers would take two labels for two classes.
        self.classes_ = np.tile([0, 1], (Y.shape[1], 1))
        self.varying_ = varying_labels(Y)
        given = getattr(y, "dtype", None)
        self.constants_ = Y[0].astype(given if isinstance(given, np.dtype) else np.int64)
        return X, Y[:, self.varying_]

    def _check_features(self, X: Any) -> Any:
        check_is_fitted(self)
        with quiet_checks():
            return validate_data(
                self, X, accept_sparse="csr", dtype=(np.float32, float), reset=False
            )

    def _by_chunk(self, X: Any, compute: Callable[[Any], np.ndarray], dtype: Any) -> np.ndarray:
        X = self._check_features(X)
        output = np.tile(self.constants_.astype(dtype or self.constants_.dtype), (X.shape[0], 1))
        if len(self.varying_):
            for rows in gen_batches(X.shape[0], CHUNK_ROWS):
                output[rows, self.varying_] = compute(chunk_of(X, rows))
        return output

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.single_output = False
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags


def chunk_of(X: Any, rows: slice) -> Any:
    """Some rows of a checked matrix, in the form that `fit` saw."""
    with quiet_checks():
        X = X[rows].astype(np.float32, copy=False)
        assert_all_finite(X, input_name="X")
    return _canonical(X)


def _canonical(X: Any) -> Any:
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    # scikit-learn's trees and libsvm take 32-bit indices only.
    X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return X
