"""The one place where estimators get their validation rows and out-of-fold rows.

With a context, no unit is on both sides of a fold, and held-out rows come after the training rows.
Units or times that allow no fold at all are ignored, as when each class is one group. That costs a
worse choice of settings, and leaks no test row.

`y` holds class numbers. Without a context, the rows are lined up and dealt along the line.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from chainforest.core.context import Context, is_independent, is_ordered, weights_of

Fold = tuple[np.ndarray, np.ndarray]  # the training rows, and the held-out rows


def validation_folds(
    y: np.ndarray, n_folds: int, enough_rows: float, seed: Any, context: Context | None = None
) -> list[Fold]:
    """`n_folds` stratified folds, or as few as hold out `enough_rows`. There may be none.

    A class's only row is never held out, so each fold trains on every class. With a context a fold
    may lack a class, and then holds out no row of it.
    """
    n_rows, order = len(y), np.random.default_rng(seed).permutation(len(y))
    if not (folds := _later_rows(y, n_folds, n_folds // 2, context, enough_rows)):
        places = _places(y, order, n_folds, context, holds_out_all=False)
        sizes = np.bincount(places[places >= 0])
        share = min(1, enough_rows / max(int(sizes.sum()), 1))
        # Groups can make folds uneven. Those nearest to the intended size go first.
        nearest = np.argsort(abs(sizes - n_rows / n_folds))
        numbers = range(len(sizes)) if is_independent(context) else nearest
        usable = _teaching(y, _by_place(places, numbers))
        folds = list(islice(usable, int(np.ceil(n_folds * share))))
    return folds


def feature_folds(
    y: np.ndarray, n_folds: int, random: np.random.Generator, context: Context | None = None
) -> list[Fold]:
    """Stratified folds that hold out each row once, for out-of-fold features.

    In time order the earliest rows are in no fold, since nothing came before them.
    """
    order = np.argsort(random.random(len(y)))
    if folds := _later_rows(np.zeros_like(y), n_folds + 1, 1, context):
        return folds
    places = _places(y, order, n_folds, context, holds_out_all=True)
    return list(_by_place(places, range(places.max() + 1)))


def block_folds(
    places: np.ndarray, size: int, count: int, context: Context | None = None
) -> list[Fold]:
    """Up to `count` unstratified folds of about `size` rows. `places` is a shuffle of the rows."""
    if is_independent(context):
        return list(_by_place(places // size, range(count)))
    n_folds, seed = max(2, len(places) // size), places[:8]
    return validation_folds(np.zeros_like(places), n_folds, count * size, seed, context)[:count]


def is_representative(y: np.ndarray, folds: list[Fold], context: Context | None) -> bool:
    """Whether the folds' models can stand for one of all rows.

    They cannot if they miss the latest rows, a class, or a group that is much of the data.
    """
    return is_independent(context) or not (
        is_ordered(context)
        or any(
            len(train) < 2 * len(y) / 3 or not np.bincount(y[train], minlength=y.max() + 1).all()
            for train, _ in folds
        )
    )


def epoch(train: np.ndarray, random: np.random.Generator, context: Context | None) -> np.ndarray:
    """A network's next pass over the rows, each of which comes as often as its weight says.

    The mean gradient is that of the weighted loss, and no heavy row jolts a step.
    """
    if (weights := weights_of(context, train)) is not None:
        marks = (np.arange(len(train)) + random.random()) * weights.mean()
        train = train[weights.cumsum()[:-1].searchsorted(marks)]
    return random.permutation(train)


def _by_place(places: np.ndarray, numbers: Iterable[int]) -> Iterator[Fold]:
    return ((np.flatnonzero(places != k), np.flatnonzero(places == k)) for k in numbers)


def _teaching(y: np.ndarray, folds: Iterable[Fold]) -> Iterator[Fold]:
    """Without the held-out rows of unseen classes, and the folds that have nothing to tell."""
    for train, held in folds:
        is_seen = np.bincount(y[train], minlength=y.max() + 1) > 0
        if is_seen.sum() > (np.ptp(y) > 0) and is_seen[y[held]].any():
            yield train, held[is_seen[y[held]]]


def _places(
    y: np.ndarray, order: np.ndarray, n_folds: int, context: Context | None, holds_out_all: bool
) -> np.ndarray:
    """Each row's fold, or -1 for none. Units are lined up in `order`, then class by class."""
    units, strata = np.arange(len(y)), y
    if context and context.units is not None:
        _, first, codes = np.unique(context.units[order], return_index=True, return_inverse=True)
        counts = np.bincount(y)
        if len(np.unique(codes * len(counts) + y[order])) > np.count_nonzero(counts):
            # Some class is in two units. Each unit goes by its rarest class.
            units[order], strata = codes, np.full(len(first), len(counts))
            np.minimum.at(strata, units, counts.argsort(kind="stable").argsort()[y])
            order = first.argsort()
    line = order[np.argsort(strata[order], kind="stable")]
    is_alone = np.bincount(strata)[strata] == 1
    if not holds_out_all and (len(line) == len(y) or is_alone[units].mean() <= 0.5):
        line = line[~is_alone[line]]
    places = np.full(len(strata), -1)
    places[line] = np.arange(len(line)) % n_folds
    return places[units]


def _later_rows(
    y: np.ndarray, n_periods: int, first: int, context: Context | None, enough_rows: float = np.inf
) -> list[Fold]:
    """A fold for each period from `first` on, latest first. Empty unless the rows have times."""
    if context is None or context.times is None:
        return []
    # Equal times share the period of the middle one among them.
    _, moments, counts = np.unique(context.times, return_inverse=True, return_counts=True)
    periods = ((2 * counts.cumsum() - counts) * n_periods // (2 * len(y)))[moments]
    latest_first = np.unique(periods[periods >= first])[::-1]

    def fold(period: int, units: np.ndarray | None) -> Fold:
        train, held = np.flatnonzero(periods < period), np.flatnonzero(periods == period)
        return train if units is None else train[~np.isin(units[train], units[held])], held

    needed = int(np.ceil(n_periods * min(1, enough_rows / len(y))))
    for units in (context.units, None):
        if folds := list(islice(_teaching(y, (fold(k, units) for k in latest_first)), needed)):
            break
    return folds
