"""Features from which the class, or a label, can be read off."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.dataset import Dataset, TextFeature

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
_MOST_CATEGORIES = 200
_WIDE = 300
_RARE = 0.05
# Rows that may disagree, as a share of those that guessing the commonest value gets wrong.
_MOST_DISAGREEING = 0.02
# Rows that repeat a pairing of feature and target, for each of two values of the target.
_LEAST_REPEATS = 4
# Chance alone should pair some feature with some target in one table of 2**_LEAST_BITS.
_LEAST_BITS = 10


def find_copies(dataset: Dataset) -> Iterator[tuple[int, list[int]]]:
    """Each such feature's position, with the labels that it gives away; for classes, all."""
    X, Y = _sample(dataset)
    is_class = dataset.kind == "multi-class"
    least_bits = _LEAST_BITS + np.log2(X.shape[1] * (1 if is_class else Y.shape[1]))
    one_hot: dict[int, list[int]] = {}
    for column in _suspects(dataset, X, Y):
        values = X[:, [column]].toarray().ravel() if sparse.issparse(X) else X[:, column]
        # A quantity must be a recoding: one that is merely cut into classes is a real feature.
        most = Y.shape[1] if is_class else 2
        feature = dataset.features[column]
        if feature.categories is not None and not isinstance(feature, TextFeature):
            most = max(most, min(len(values) // 5, _MOST_CATEGORIES))
        if (table := _cross_table(values, Y, most)) is None:
            continue
        having, lacking = table
        if is_class and _decides(having, least_bits):
            yield column, list(range(Y.shape[1]))
            continue
        is_pure = np.minimum(having, lacking).sum(axis=0) <= _MOST_DISAGREEING * len(values)
        labels = [
            label
            for label in np.flatnonzero(is_pure).tolist()
            if _decides(np.c_[having[:, label], lacking[:, label]], least_bits)
            and not _may_be_keyword(dataset, column, label, having[:, label].sum() / len(values))
        ]
        if labels and not is_class:
            yield column, labels
        elif labels and len(having) == 2:
            one_hot[column] = labels
    # One sure sign of one class is a good feature. One for each class is the target, one-hot.
    if len({label for labels in one_hot.values() for label in labels}) >= Y.shape[1] - 1:
        yield from ((column, list(range(Y.shape[1]))) for column in one_hot)


def _may_be_keyword(dataset: Dataset, column: int, label: int, share: float) -> bool:
    """In a bag of words, a rare label often has a word of its own, as a disease has its name."""
    name = dataset.labels[label].casefold()
    is_namesake = len(name) > 2 and name in dataset.features[column].name.casefold()
    return len(dataset.features) > _WIDE and share < _RARE and not is_namesake


def _sample(dataset: Dataset) -> tuple[Any, sparse.csr_array]:
    """Training rows from all over the table, and a column of 0 and 1 for each class or label."""
    X, count = dataset.X, dataset.train_rows or len(dataset.y)
    cells = X.nnz / X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
    size = min(count, int(np.clip(_MOST_CELLS / cells, 200, _MOST_ROWS)))
    rows = np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    y, one_hot = dataset.y[rows], sparse.eye_array(len(dataset.labels), format="csr")
    Y = one_hot[y] if y.ndim == 1 else sparse.csr_array(y, dtype=float)
    return X[rows].tocsc() if sparse.issparse(X) else X[rows], Y


def _suspects(dataset: Dataset, X: Any, Y: sparse.csr_array) -> list[int]:
    """Categories, and columns whose gaps, highest or lowest value go with one class or label."""
    rows = X.shape[0]
    suspects = {c for c, f in enumerate(dataset.features) if f.categories and f.categories[2:3]}
    if sparse.issparse(X):
        stored = np.diff(X.indptr)
        suspects.update(np.flatnonzero(stored > rows / 4).tolist())
        marks = [X.astype(bool)]
    else:
        marks = [sparse.csc_array(end.reduce(X) == X) for end in (np.fmax, np.fmin)]
        marks.append(sparse.csc_array(np.isnan(X)))
    for marked in marks:
        both = (Y.T @ marked).tocoo()
        a, b = Y.sum(axis=0)[both.row], np.diff(marked.indptr)[both.col].astype(float)
        covariance, variances = rows * both.data - a * b, a * (rows - a) * b * (rows - b)
        suspects.update(both.col[covariance > 0.6 * np.sqrt(variances)].tolist())
    return sorted(suspects)


def _cross_table(values: np.ndarray, Y: Any, most: int) -> tuple[np.ndarray, np.ndarray] | None:
    """For each value and label, the rows with and without the label. None for too many values."""
    distinct, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    # Beside one value, a gap is the other value. Beside more, it says nothing.
    known = len(distinct) - int(len(distinct) > 2 and np.isnan(distinct[-1]))
    if not 2 <= known <= most or sizes[:known].sum() < len(values) / 2:
        return None
    having = (sparse.eye_array(len(distinct), format="csr")[codes].T @ Y).toarray()[:known]
    return having, sizes[:known, None] - having


def _decides(counts: np.ndarray, least_bits: float) -> bool:
    """`counts` has a row for each value of the feature, and a column for each of the target."""
    totals = counts.sum(axis=0)
    slips = totals.sum() - counts.max(axis=1).sum()
    # The first row with a value proves nothing, which clears identifiers and tiny tables.
    repeats = np.maximum(counts - 1, 0).sum(axis=0)
    bits = repeats @ np.log2(totals.sum() / np.maximum(totals, 1))
    is_supported = (repeats >= _LEAST_REPEATS).sum() >= 2 and bits >= least_bits
    return bool(is_supported and slips <= _MOST_DISAGREEING * (totals.sum() - totals.max()))
