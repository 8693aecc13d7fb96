"""Bases for the methods that take a data frame's categories and gaps as they are."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from chainforest.core.context import Context
from chainforest.standard.tables import Categories, TreeColumns, categories_of, with_codes
from rbcc.base import MultiLabelClassifier
from stacking.base import MultiClassClassifier


class TakesCategories:
    """`X` may be sparse, or have gaps and `category` columns."""

    categories_: Categories
    columns_: Any  # `TreeColumns`, where other multi-class methods keep columns without gaps

    def taking_codes(self) -> Self:
        """A copy that takes an array, with each category as its place among the column's."""
        other = copy.copy(self)
        other.categories_ = {}
        vars(other).pop("feature_names_in_", None)
        return other


class FrameClassifier(TakesCategories, MultiClassClassifier):
    def _begin_fit(self, X: Any, y: Any, context: Context | None) -> tuple[Any, np.ndarray]:
        self.categories_ = categories_of(X)
        X, codes = self._checked(with_codes(X, self.categories_), y, context)
        self.columns_ = TreeColumns.learn(X, self.categories_)
        return self.columns_.transform(X), codes

    def _chunks(self, X: Any) -> Iterator[Any]:
        return super()._chunks(with_codes(X, self.categories_))


class MultiLabelFrameClassifier(TakesCategories, MultiLabelClassifier):
    def _begin_fit(self, X: Any, y: Any, context: Context | None) -> tuple[Any, np.ndarray]:
        self.categories_ = categories_of(X)
        with config_context(assume_finite=True):  # `TreeColumns` checks, and lets gaps through
            X, Y = super()._begin_fit(with_codes(X, self.categories_), y, context)
        self.columns_ = TreeColumns.learn(X, self.categories_)
        return self.columns_.transform(X), Y

    def _by_chunk(self, X: Any, compute: Callable[[Any], np.ndarray], dtype: Any) -> np.ndarray:
        check_is_fitted(self)
        with config_context(assume_finite=True):
            return super()._by_chunk(with_codes(X, self.categories_), compute, dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
