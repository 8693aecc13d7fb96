"""Copies: rows with equal features that chance cannot explain.

Rows of a few categories must repeat, and new rows will too. So each row gets the number of equal
rows that chance would give it, and repeats count as copies only where there are far more.
"""

import math
from itertools import compress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.dataset import Dataset, Feature, TextFeature

# Copies are this many times as frequent as chance makes them, by a Poisson test at this level.
_EXCESS, _LEVEL = 3, 1e-3
# Among the least likely rows alone, that can also come from columns that go together.
_EXCESS_OF_FEW = 100
# A class often has rows that are alike, so within one the bar is higher too.
_EXCESS_IN_CLASS = 6
# A rare value's chance is taken as this many times its share, since it may go with other values.
_RARE_FACTOR = 10
_FEWEST_DISTINCT = 10
# Equal rows with different targets are a common case, such as "no visit yet", if there are this
# many or if chance gives this many.
_COMMON, _PLAUSIBLE = 10, 0.02
# Further repeats add no evidence, since columns that go together also make a few rows frequent.
_MOST_REPEATS = 3
_MOST_COLUMNS, _SAMPLE = 256, 2000
_MEASURED_VALUES = 30  # from which a quantity is no short list of levels
_SENTENCE_WORDS = 4
_BITS_PER_BYTE = 2  # of text
_CELLS_AT_ONCE = 2**22

_FOUND: WeakKeyDictionary[Dataset, np.ndarray | None] = WeakKeyDictionary()


def copies_in(dataset: Dataset) -> np.ndarray | None:
    """For each row, the first row that it is a copy of, or itself. None if no row is copied."""
    if dataset not in _FOUND:
        _FOUND[dataset] = _find(dataset)
    return _FOUND[dataset]


def _find(dataset: Dataset) -> np.ndarray | None:
    _, first, pattern, sizes = np.unique(_row_hashes(dataset.X), True, True, True)
    if not _FEWEST_DISTINCT <= len(first) < len(pattern):
        return None
    columns, elsewhere = _coded_columns(dataset, first)
    if _is_whole_table_repeated(dataset, pattern, columns):
        return first[pattern]
    expected = elsewhere * np.maximum(
        _expected_equals(columns, sizes), _expected_equals(columns[::-1], sizes)
    )
    repeats = np.minimum(sizes - 1, _MOST_REPEATS) * ~_are_common(dataset, first, pattern, expected)
    is_copied = _beyond_chance(repeats, expected)
    for rows in _by_class(dataset, first):
        is_copied[rows] |= _beyond_chance(repeats[rows], expected[rows], _EXCESS_IN_CLASS)
    if not is_copied.any():
        return None
    return np.where(is_copied[pattern], first[pattern], np.arange(len(pattern)))


def _beyond_chance(repeats: np.ndarray, expected: np.ndarray, excess: int = _EXCESS) -> np.ndarray:
    """From the least likely row on, as far as there are clearly more repeats than chance gives."""
    from scipy.special import gammainc

    order = np.lexsort((repeats, expected))
    found, by_chance = np.cumsum(repeats[order]), np.cumsum(expected[order])
    factor = np.where(np.arange(len(order)) >= len(order) // 2, excess, _EXCESS_OF_FEW)
    is_excess = (found > factor * by_chance) & (gammainc(found, by_chance) < _LEVEL)
    return (repeats > 0) & (expected <= expected[order][is_excess].max(initial=-1))


def _by_class(dataset: Dataset, first: np.ndarray) -> list[np.ndarray]:
    """The distinct training rows of each class, since one that was oversampled has few."""
    if dataset.y.ndim == 2:
        return []
    known = np.flatnonzero(first < (dataset.train_rows or len(dataset.y)))
    classes = dataset.y[first[known]]
    large = np.flatnonzero(np.bincount(classes) >= _FEWEST_DISTINCT)
    return [known[classes == code] for code in large]


def _is_whole_table_repeated(
    dataset: Dataset, pattern: np.ndarray, columns: list[tuple[np.ndarray, Any]]
) -> bool:
    """Whether the whole table stands a few times, as after a join. No sample does.

    A designed experiment may, but it has most combinations of its levels.
    """
    sizes = np.bincount(pattern)
    if not 1 < np.gcd.reduce(sizes) < _COMMON:
        return False
    is_design = 2 * len(sizes) >= math.prod(int(codes.max()) + 1 for codes, _ in columns)
    if is_design and not any(map(_holds_sentences, dataset.features)):
        return False
    y = dataset.y[: dataset.train_rows]
    labelled = np.c_[pattern[: len(y)], _row_hashes(y.reshape(len(y), -1)).view(np.int64)]
    return bool(np.gcd.reduce(np.unique(labelled, axis=0, return_counts=True)[1]) > 1)


def _holds_sentences(feature: Feature) -> bool:
    """A few texts that each stand several times are read as categories."""
    words = [len(text.split()) for text in feature.categories or ()]
    return len(words) >= _FEWEST_DISTINCT and bool(np.median(words) >= _SENTENCE_WORDS)


def _are_common(
    dataset: Dataset, first: np.ndarray, pattern: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """A test file's labels are not read, so that they cannot change what is learned."""
    y, known = dataset.y[: dataset.train_rows], pattern[: dataset.train_rows]
    differs = (y != y[first[known]]).reshape(len(y), -1).any(axis=1)
    is_mixed = np.bincount(known[differs], minlength=len(first)) > 0
    return is_mixed & (
        (np.bincount(known, minlength=len(first)) >= _COMMON) | (expected > _PLAUSIBLE)
    )


def _coded_columns(dataset: Dataset, first: np.ndarray) -> tuple[list[tuple[np.ndarray, Any]], Any]:
    """The distinct rows' fullest columns as codes, and the chance of their other rare values."""
    X = dataset.X
    filled = np.bincount(X.indices, minlength=X.shape[1]) if sparse.issparse(X) else (X != 0).sum(0)
    chosen = np.sort(np.argsort(-filled, kind="stable")[:_MOST_COLUMNS])
    columns = [
        _coded(values[first], dataset.features[column])
        for column, values in zip(chosen, dense_columns(X, chosen), strict=True)
        if not _is_row_number(values[first], dataset.features[column])
    ] or [(np.zeros(len(first), np.uint8), 1.0)]
    columns.sort(key=lambda column: column[0].max())
    columns = list(compress(columns, ~_are_redundant([codes for codes, _ in columns])))
    chances = _RARE_FACTOR * filled / X.shape[0]
    rare = np.setdiff1d(np.flatnonzero((chances > 0) & (chances < 1)), chosen)
    return columns, np.exp((X[:, rare] != 0)[first] @ np.log(chances[rare], dtype=np.float32))


def _is_row_number(values: np.ndarray, feature: Feature) -> bool:
    """Such a column is an ID if the rows are copies, and else a shop's. So it shows neither."""
    if isinstance(feature, TextFeature) or (values % 1).any():
        return False
    return bool(np.ptp(values) < 2 * len(values) and len(np.unique(values)) == len(values))


def _are_redundant(columns: list[np.ndarray]) -> np.ndarray:
    """Which columns follow from a later one, as a country does from a city."""
    sample = np.column_stack([codes[:_SAMPLE] for codes in columns])
    are_redundant = np.zeros(len(columns), bool)
    for place, codes in enumerate(sample.T):
        _, first, level = np.unique(codes, return_index=True, return_inverse=True)
        if len(first) <= len(codes) / 2:
            are_redundant[:place] |= (sample[first[level], :place] == sample[:, :place]).all(axis=0)
    return are_redundant


def _coded(values: np.ndarray, feature: Feature) -> tuple[np.ndarray, Any]:
    """Each row's code, and the chance that a value has if all are equally likely."""
    import pandas as pd  # workers import this package, and do not split

    codes, levels = pd.factorize(values, use_na_sentinel=False)
    least: Any = 1 / len(levels)
    if isinstance(feature, TextFeature):
        texts = [*(feature.categories or ()), ""]
        lengths = np.array([len(text.encode(errors="replace")) for text in texts])
        bits = _BITS_PER_BYTE * lengths[np.nan_to_num(values, nan=-1).astype(np.int64)]
        least = np.minimum(least, 0.5**bits)
    elif feature.categories is None and len(levels) >= _MEASURED_VALUES:
        gaps = np.diff(np.sort(levels[~np.isnan(levels)]).astype(np.float64))
        least *= gaps.min() / np.median(gaps)
    return codes.astype(np.min_scalar_type(len(levels))), least


def _expected_equals(columns: list[tuple[np.ndarray, Any]], sizes: np.ndarray) -> np.ndarray:
    """For each distinct row, how many other rows should equal it.

    That is the other rows which agree with it in the first columns, for as long as any does, times
    the chance of its values in the remaining columns. Columns that go together would make the
    product too small, so the count covers as many of them as it can.
    """
    rest = sizes.sum() - sizes
    expected = rest.astype(np.float64)
    rows, cells = np.arange(len(sizes)), np.zeros(len(sizes), np.int64)
    for codes, least in columns:
        alike = np.bincount(codes, sizes)[codes]
        floor = np.minimum(least, _RARE_FACTOR * alike / sizes.sum())
        expected *= np.maximum((alike - sizes) / rest, floor)
        _, cells = np.unique(cells * len(sizes) + codes[rows], return_inverse=True)
        agreeing = np.bincount(cells, sizes[rows])[cells] - sizes[rows]
        rows, cells, agreeing = (part[agreeing > 0] for part in (rows, cells, agreeing))
        expected[rows] = agreeing
    return expected


def _row_hashes(X: Any) -> np.ndarray:
    """A random linear form of each row's bits, modulo 2**64."""
    weights = np.frombuffer(np.random.default_rng(0).bytes(8 * X.shape[1]), np.uint64) | 1
    if sparse.issparse(X):
        terms = _bits(X.data) * weights[X.indices]
        return np.diff(np.insert(np.cumsum(terms), 0, 0)[X.indptr])
    step = max(_CELLS_AT_ONCE // X.shape[1], 1)
    blocks = (_bits(X[start : start + step]) for start in range(0, len(X), step))
    return np.concatenate([np.einsum("ij,j->i", block, weights) for block in blocks])


def _bits(values: np.ndarray) -> np.ndarray:
    """Equal for 0 and -0, and for all gaps. Whole numbers' low bits, which are 0, are filled."""
    bits = np.fmin(values.astype(np.float32) + 0, np.inf).view(np.uint32)
    return bits ^ bits >> 16
