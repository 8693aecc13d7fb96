"""The user's own folds: from a column, a scikit-learn splitter, or (train, test) pairs."""

import warnings
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from chainforest.data.dataset import Dataset, UserFolds
from chainforest.data.diagnostics.doubts import user_fold_doubts
from chainforest.data.spelling import quoted, read_number
from chainforest.errors import InputError, describe

MOST_FOLDS = 100


def is_splitter_or_pairs(folds: Any) -> bool:
    return not isinstance(folds, str) and (hasattr(folds, "split") or isinstance(folds, Iterable))


def with_fold_column(
    data: Dataset, column: str, codes: np.ndarray, values: Sequence[str]
) -> Dataset:
    """`codes` has each row's place in `values`."""
    origin = f"column {quoted(column)}"
    tested = [code for code in _as_given(values).argsort() if not _is_minus_one(values[code])]
    if len(values) < 2 or not tested:
        raise InputError(
            f"{data.name}: every row has {quoted(values[0])} in {origin}, which leaves nothing to "
            "split. Give two folds or more, or mark with -1 the rows that are only trained on."
        )
    if len(tested) > MOST_FOLDS:
        raise InputError(
            f"{data.name}: {origin} has {len(tested):,} values, and the limit is {MOST_FOLDS} "
            "folds. To keep the rows of each value together, name it in --groups instead."
        )
    for value in (value for value in values if value.casefold() in ("train", "training")):
        advice = (
            f"Every value of {origin} is tested in turn, {quoted(value)} too. Write -1 for the "
            "rows that are only trained on."
        )
        data = replace(data, warnings=(*data.warnings, advice))
    is_test = codes == np.array(tested)[:, None]
    names = tuple(f"fold-{values[code]}" for code in tested)
    return _with_folds(data, UserFolds(origin, names, ~is_test, is_test))


def with_splitter(data: Dataset, folds: Any, seed: int) -> Dataset:
    """A splitter gets the rows that are left. Pairs count the source's rows, dropped ones too."""
    if not is_splitter_or_pairs(folds):
        return data
    is_splitter, n_rows = hasattr(folds, "split"), len(data.y)
    origin = type(folds).__name__ if is_splitter else "the given pairs"
    if data.folds:
        raise InputError(f"{data.name} has folds from {data.folds.origin}. Leave out folds=.")
    pairs = _split(data, folds, seed) if is_splitter else list(islice(folds, MOST_FOLDS + 1))
    if not 0 < len(pairs) <= MOST_FOLDS:
        count = f"over {MOST_FOLDS}" if pairs else "no"
        raise InputError(f"There are {count} folds in {origin}. Give from 1 to {MOST_FOLDS}.")
    names = tuple(f"fold-{number}" for number in range(1, len(pairs) + 1))
    n_source = n_rows + len(data.dropped_rows)
    if (numbered := len(getattr(folds, "test_fold", data.y))) not in (n_rows, n_source):
        raise InputError(
            f"{origin} has fold numbers for {numbered:,} rows, but {data.name} has {n_source:,}."
        )
    masks = [
        _masks(pair, n_source, f"{name} of {origin}")
        for name, pair in zip(names, pairs, strict=True)
    ]
    sides = np.stack(masks, axis=1)
    # A splitter that holds its own rows, as PredefinedSplit, shows it by naming one beyond ours.
    if is_splitter and not sides[..., n_rows:].any():
        sides = sides[..., :n_rows]
    else:
        sides = np.delete(sides, list(data.dropped_rows), axis=2)
    data = _with_folds(data, given := UserFolds(origin, names, *sides))
    if len(names) > 1 and all(train[-1] < test[0] for train, test in given.pairs()):
        return replace(data, times=np.arange(n_rows))  # as with TimeSeriesSplit
    return data


def _is_minus_one(value: str) -> bool:
    return (number := read_number(value)) is not None and -1 in number[:2]


def _as_given(names: Sequence[str]) -> np.ndarray:
    """As numbers if all are, so that they sort as the user's values do."""
    try:
        numbers = np.array(names, dtype=np.float64)
    except ValueError:
        return np.array(names)
    return numbers if len(np.unique(numbers)) == len(names) else np.array(names)


def _split(data: Dataset, splitter: Any, seed: int) -> list[Any]:
    if isinstance(splitter, type):
        raise InputError(f"folds takes a splitter, not its class. Write {splitter.__name__}().")
    if getattr(splitter, "random_state", 0) is None:  # or a run could not be resumed
        splitter = copy(splitter)
        splitter.random_state = seed
    groups = data.groups
    if groups is not None and data.group_names:
        groups = _as_given(data.group_names)[groups]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")  # it is a doubt
            return list(islice(splitter.split(data.X, data.y, groups), MOST_FOLDS + 1))
    except Exception as error:  # a user's splitter can raise anything
        raise InputError(
            f"{type(splitter).__name__} cannot split {data.name}: {describe(error)}. It gets "
            "arrays, and any groups=. If it needs more, pass its (train, test) pairs as folds."
        ) from error


def _masks(pair: Any, n_rows: int, title: str) -> np.ndarray:
    """(2, rows): those that a fold trains on, and those that it tests."""
    try:
        train, test = map(np.asarray, pair)
    except (TypeError, ValueError):
        train = test = np.array(0)
    masks = np.zeros((2, n_rows), bool)
    for mask, rows in zip(masks, (train, test), strict=True):
        if rows.dtype == bool and rows.shape == mask.shape:
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.dtype.kind not in "iu" and len(rows)):
            raise InputError(
                f"{title} is no (train, test) pair of row numbers. For one fold number for each "
                "row, pass scikit-learn's PredefinedSplit(numbers)."
            )
        if len(outside := rows[(rows < 0) | (rows >= n_rows)]):
            raise InputError(
                f"{title} names row {outside[0]}, but the rows count from 0 to {n_rows - 1}. "
                "Give positions, and not the values of an index."
            )
        mask[rows.astype(np.int64)] = True
        if mask.sum() < len(rows):
            raise InputError(f"{title} names a row twice. To count a row more, give it a weight.")
    if len(shared := np.flatnonzero(masks.all(axis=0))):
        raise InputError(
            f"{title} both trains and tests on {len(shared):,} of the rows, such as row "
            f"{shared[0]}, so its score would be too good. Keep the two sides apart."
        )
    return masks


def _with_folds(data: Dataset, folds: UserFolds) -> Dataset:
    if data.times is not None:
        raise folds.conflict("--time")
    for name, (train, test) in zip(folds.names, folds.pairs(), strict=True):
        title = f"{data.name}: {name} of {folds.origin}"
        if not (len(train) and len(test)):
            raise InputError(f"{title} has no rows to {'test' if len(train) else 'train'} on.")
        if data.y.ndim == 1 and not np.ptp(data.y[train]):
            raise InputError(
                f"{title} trains on class {quoted(data.labels[data.y[train[0]]])} alone, so "
                "nothing can be learned. Give folds whose training rows have two classes or more."
            )
    doubts = user_fold_doubts(data := replace(data, folds=folds))
    return replace(data, warnings=(*data.warnings, *doubts), doubts=(*data.doubts, *doubts))
