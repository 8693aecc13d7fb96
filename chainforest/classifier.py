"""`Classifier`: `fit` as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    _safe_indexing,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted, validate_data

from chainforest.data import Dataset, load_dataset
from chainforest.data.tables.weights import has_weight
from chainforest.fitting.api import fit_and_describe, metric_for, warn_of_doubts
from chainforest.models.abstaining import abstention_of


def _has_probabilities(classifier: "Classifier") -> bool:
    """Before a fit it is not known, and every built-in method has them."""
    return not hasattr(classifier, "model_") or hasattr(
        classifier.model_.estimator, "predict_proba"
    )


class Classifier(ClassifierMixin, BaseEstimator):
    """What `chainforest.fit` makes, for one class or many labels to a row.

    X is a data frame with any quantities, categories, dates, texts and gaps, an array, a sparse
    matrix or a list of texts. y holds classes, or is a matrix of 0 and 1. It writes no files.

    `methods`, `metric`, `budget`, `costs`, `threshold` and `positive` are those of `fit`. With
    `n_jobs` above 1, or -1 for all CPUs, it may start Ray. Otherwise the fits run in this process.
    `cv` is `fit`'s `folds`.

    After a fit, `model_` is the `Model`, with its `expected` score and `save`. `classes_` has the
    classes, or the labels' column names or numbers. `predict` follows the metric's decision rule,
    so it need not give the likeliest class. With `min_accuracy` it still gives every row's best
    guess, and `needs_review` says which of them are too unsure.
    """

    def __init__(
        self,
        methods: Any = None,
        metric: Any = None,
        budget: Any = None,
        *,
        costs: Any = None,
        threshold: float | None = None,
        positive: Any = None,
        cv: Any = None,
        min_accuracy: float | str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.methods = methods
        self.metric = metric
        self.budget = budget
        self.costs = costs
        self.threshold = threshold
        self.positive = positive
        self.cv = cv
        self.min_accuracy = min_accuracy
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """No inner fold splits one of the `groups`. Rows of weight 0 are left out."""
        validate_data(self, X := _checked(X), y, skip_check_array=True)
        self._columns = X.columns if isinstance(X, pd.DataFrame) else None
        data, metric = self._dataset(X, y, groups, sample_weight), self.metric
        if metric is None and self.costs is None and (choice := metric_for(data)):
            metric = choice[0]
            warnings.warn(choice[1].replace("--metric", "metric="), stacklevel=2)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        self.model_, _ = fit_and_describe(
            data,
            methods=self.methods,
            metric=metric,
            budget=self.budget,
            costs=self.costs,
            threshold=self.threshold,
            positive=self.positive,
            folds=self.cv,
            min_accuracy=self.min_accuracy,
            seed=int(seed),
            workers=None if self.n_jobs == -1 else self.n_jobs,
            allows_ray=self.n_jobs not in (None, 1),
            quiet=True,
        )
        warn_of_doubts(self.model_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        decisions = self._answers("decisions", X)
        return (
            decisions.astype(self._label_type) if decisions.ndim == 2 else self.classes_[decisions]
        )

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        found = self._answers("probabilities", X).astype(np.float64)
        is_multi_label = self.model_.kind == "multi-label"
        return found if is_multi_label else found / found.sum(axis=1, keepdims=True)

    def needs_review(self, X: Any) -> np.ndarray:
        """True for the rows to leave to a person, so that the others keep to `min_accuracy`."""
        rows = self._read(X)
        if not (abstention := abstention_of(self.model_)):
            raise ValueError("needs_review is for a Classifier that was fitted with min_accuracy.")
        return self.model_.confidence(*rows) < abstention.cut

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_label = True
        return tags

    def _dataset(self, X: Any, y: Any, groups: Any, weights: Any) -> Dataset:
        """The classes go in as numbers, since reading would merge names such as 'a' and 'A'."""
        groups, weights = (None if v is None else np.asarray(v) for v in (groups, weights))
        if not (kept := has_weight(weights, X.shape[0])).all():
            check_consistent_length(X, y)
            y = _safe_indexing(y.tocsr() if sparse.issparse(y) else y, kept)

        def load(codes: np.ndarray) -> Dataset:
            """The reader drops the rows of weight 0 itself, so they get a label that it ignores."""
            if not kept.all():
                codes = codes[np.maximum(kept.cumsum() - 1, 0)]
            return load_dataset(X, codes, groups=groups, sample_weight=weights)

        if is_multilabel(y := _with_numpy_types(y)):
            Y = y.toarray() if sparse.issparse(y) else np.asarray(y)
            if not np.isin(Y, (0, 1)).all():
                raise ValueError("y has several columns, so it must hold only 0 and 1.")
            self.classes_ = np.asarray(getattr(y, "columns", range(Y.shape[1])))
            self._label_type = Y.dtype
            data = load(Y.astype(np.uint8))
            return replace(data, labels=tuple(map(str, self.classes_)))
        name = getattr(y, "name", None)
        if pd.isna(y := column_or_1d(y, warn=True)).any():
            raise ValueError("Input y contains NaN. Leave out the rows that have no class.")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class, and a classifier needs at least two.")
        data, is_text = load(codes), y.dtype.kind not in "biuf"
        class_type: Any = None if is_text else y.dtype.name.replace("float16", "float32")
        return replace(
            data,
            y=codes.astype(np.int64),
            labels=tuple(map(str, self.classes_)),
            target=name if isinstance(name, str) else None,
            conventions=replace(data.conventions, has_text_classes=is_text, class_type=class_type),
        )

    def _answers(self, response: str, X: Any) -> np.ndarray:
        rows = self._read(X)
        return self.model_.answers(response, *rows)

    def _read(self, X: Any) -> tuple[Any, Any]:
        check_is_fitted(self)
        validate_data(self, X := _checked(X), skip_check_array=True, reset=False)
        # scikit-learn matches columns by their places, and a model by their names.
        if self._columns is not None:
            rows = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
            X = rows.set_axis(self._columns, axis=1)
        return self.model_.reader.read(X, {})


def _with_numpy_types(y: Any) -> Any:
    """Or scikit-learn would make floats of pandas' own integers and booleans."""
    types = pd.DataFrame(y).dtypes if isinstance(y, pd.Series | pd.DataFrame) else ()
    is_plain = all(isinstance(kind, np.dtype) and kind.kind != "O" for kind in types)
    return y if is_plain else y.astype(object).infer_objects()


def _checked(X: Any) -> Any:
    """A data frame or a matrix. One text for each row becomes a column."""
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)  # or a named index would be read as a column
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "to_pandas"):
        return _checked(X.to_pandas())
    if not sparse.issparse(X):
        cells = np.asarray(X)
        X = np.asarray(X, dtype=object) if cells.dtype.kind in "US" else cells
        if X.ndim == 1 and any(isinstance(cell, str) for cell in X):
            X = X[:, None]
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
