"""Categories that at most one training row has. They teach nothing, and may name a person.

So encoders learn them as missing values, and a saved model has placeholders for their names.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.spelling import TRUTH, loosely

# Up to this many copies of a row count as one row. What stands more often is a common value.
MOST_COPIES = 5
# Rows are copies if they agree in the other columns, and at most this share of the rest does too.
CHANCE_AGREEMENT = 0.05
_PLACEHOLDER = "<rare category "


def without_rare_categories(X: Any, features: Sequence[Feature]) -> Any:
    """Training rows, as float32 or CSR, with gaps for those. It is X itself if there are none."""
    masked = X
    for column, codes, is_rare in _rare_categories(X, features):
        if len(rows := np.flatnonzero(np.isin(codes, np.flatnonzero(is_rare)))):
            if masked is X:
                masked = X.tolil() if sparse.issparse(X) else X.copy()
            masked[rows, column] = np.nan
    return masked.tocsr() if sparse.issparse(X) else masked


def with_placeholders(features: Sequence[Feature], X: Any) -> tuple[Feature, ...]:
    """The other categories keep their positions, which encoders and arrays of rows go by."""
    shown = list(features)
    for column, _, is_rare in _rare_categories(X, features):
        name, categories = features[column]
        names = (f"{_PLACEHOLDER}{n}>" if is_rare[n] else c for n, c in enumerate(categories or ()))
        shown[column] = Feature(name, tuple(names))
    return tuple(shown)


def is_placeholder(category: str) -> bool:
    return category.startswith(_PLACEHOLDER)


def _rare_categories(
    X: Any, features: Sequence[Feature]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each column that has any, its cells, and for each of its categories whether it is one."""
    columns = [column for column, feature in enumerate(features) if _may_name_a_row(feature)]
    if not columns:
        return
    weights = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    row_hashes = cache(lambda: _hashes(X, weights))
    for column, codes in zip(columns, dense_columns(X, np.array(columns)), strict=True):
        categories, filled = features[column].categories or (), ~np.isnan(codes)
        places = codes[filled].astype(np.intp)
        counts = np.bincount(places, minlength=len(categories))
        is_rare = counts <= 1
        if (is_few := ~is_rare & (counts <= MOST_COPIES)).any():
            others = row_hashes() - codes.view(np.uint32) * weights[column]
            is_rare |= is_few & _are_of_one_row(places, counts, others, filled)
        if "" in categories:  # the blank of a tick-or-blank column
            is_rare[categories.index("")] = False
        if is_rare.any():
            yield column, codes, is_rare


def _may_name_a_row(feature: Feature) -> bool:
    """Of yes and no, or 0 and 1, the one gives the other away, and neither names anybody."""
    if isinstance(feature, TextFeature) or not (categories := feature.categories):
        return False
    return len(categories) > 2 or {TRUTH.get(loosely(name)) for name in categories} != {0, 1}


def _hashes(X: Any, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted sum of its cells' bits, from which a column can be taken again."""
    if not sparse.issparse(X):
        return np.einsum("ij,j->i", X.view(np.uint32), weights)
    bits = X.data.view(np.uint32).astype(np.uint64)
    return sparse.csr_array((bits, X.indices, X.indptr), shape=X.shape) @ weights


def _are_of_one_row(
    places: np.ndarray, counts: np.ndarray, others: np.ndarray, filled: np.ndarray
) -> np.ndarray:
    """For each category, whether its rows are copies. `others` hashes the rest of each row."""
    _, kinds, sizes = np.unique(others, return_inverse=True, return_counts=True)
    kinds, kind = kinds[filled], np.zeros(len(counts), np.intp)
    kind[places] = kinds  # that of any one of its rows
    agree = np.bincount(places, kinds == kind[places], len(counts)) == counts
    return agree & (sizes[kind] - counts < CHANCE_AGREEMENT * (len(others) - counts))
