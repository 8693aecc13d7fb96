"""Dealing rows to training and test, so that groups, copies and the order in time are kept."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from chainforest.core.context import Context
from chainforest.data.dataset import Dataset, UserFolds
from chainforest.data.diagnostics.copies import copies_in
from chainforest.data.spelling import quoted
from chainforest.data.stratification import deal
from chainforest.errors import InputError

TrainTest = tuple[np.ndarray, np.ndarray]

# Copies may join groups into one of this share of the rows. A larger one would leave uneven parts.
_LARGEST_JOINED = 0.1
# Among more sets of copies than this, their sizes even out, and weighing each one is slow.
_MOST_WEIGHED = 20_000


@dataclass(frozen=True, eq=False)
class Splitter:
    """Each array has one entry for each row. Equal codes in `groups` or `copies` belong together.

    With `times`, every test row is later than every training row. Inner folds and all validation
    rows keep the `user_folds` whole, since those may stand for sites or patients.
    """

    y: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    copies: np.ndarray | None = None
    user_folds: UserFolds | None = None

    @classmethod
    def of(cls, dataset: Dataset, *, ordered: bool = False, split_copies: bool = False) -> Self:
        times = dataset.times
        if ordered and times is None:
            if column := dataset.newest_first:
                raise InputError(
                    f"{dataset.name}: --ordered takes the first rows for the earliest, but by "
                    f"column {quoted(column)} they are the latest. Use --time "
                    f"{shlex.quote(column)}, which orders the rows by that column."
                )
            times = np.arange(len(dataset.y))
        given = dataset.folds
        if given and (times is not None or given.tests_a_row_twice or given.parted(dataset.groups)):
            given = None
        copies = None if split_copies else copies_in(dataset)
        return cls(dataset.y, dataset.groups, times, copies, given)

    def within(self, rows: np.ndarray) -> Self:
        """For these rows alone. Its splits hold positions among them."""
        groups, times, copies = (
            None if codes is None else codes[rows]
            for codes in (self.groups, self.times, self.copies)
        )
        has_copies = copies is not None and len(np.unique(copies)) < len(copies)
        given = self.user_folds and self.user_folds.within(rows)
        return type(self)(self.y[rows], groups, times, copies if has_copies else None, given)

    @property
    def is_ordered(self) -> bool:
        return self.times is not None

    @cached_property
    def units(self) -> np.ndarray | None:
        """A code for each row, shared by those that are not independent. None if all are."""
        if self.groups is None or self.copies is None:
            return self.copies if self.groups is None else self.groups
        from scipy.sparse.csgraph import connected_components

        groups, copies = (np.unique(c, return_inverse=True)[1] for c in (self.groups, self.copies))
        links = sparse.csr_array((np.ones(len(groups)), (groups, copies)))
        joined = connected_components(links @ links.T)[1][groups]
        largest = max(np.bincount(groups).max(), _LARGEST_JOINED * len(groups))
        return joined if np.bincount(joined).max() <= largest else self.groups

    @cached_property
    def context(self) -> Context | None:
        """For a fit on these rows. None if they are independent and in no order."""
        # All the rows may be one group, and still hold copies.
        for units in (self._fold_units, self.units, self.copies):
            if units is not None and 1 < len(np.unique(units)) < len(units):
                return Context(units, self.times)
        return Context(times=self.times) if self.is_ordered else None

    @property
    def _fold_units(self) -> np.ndarray | None:
        """Without groups, each of the user's folds is one. Copies go with the first of them."""
        if self.user_folds is None or self.groups is not None:
            return None
        if (is_test := self.user_folds.is_test).any(axis=1).sum() < 2:
            return None
        untested = len(is_test) + np.arange(len(self.y))
        units = np.where(is_test.any(axis=0), is_test.argmax(axis=0), untested)
        if self.copies is None:
            return units
        _, first, members = np.unique(self.copies, return_index=True, return_inverse=True)
        return units[first][members]

    @cached_property
    def most_parts(self) -> int:
        if self.is_ordered:
            return len(self._cuts) + 1
        return len(self.y) if self.units is None else len(np.unique(self.units))

    def holdout(self, fraction: float, rng: np.random.Generator) -> TrainTest:
        parts = self._parts(np.array([1 - fraction, fraction]), rng)
        return self._purged(parts == 0, parts == 1)

    def folds(self, count: int, rng: np.random.Generator) -> list[TrainTest]:
        count += self.is_ordered
        parts = self._parts(np.full(count, 1 / count), rng)
        if self.is_ordered:
            return [self._purged(parts < k, parts == k) for k in range(1, count)]
        return [self._purged(parts != k, parts == k) for k in range(count)]

    def validation(self, fraction: float, seed: int) -> TrainTest:
        """A holdout of training rows, for a search."""
        if not 0 < fraction < 1:
            raise InputError(f"The validation share must be between 0 and 1, not {fraction}.")
        if len(self.y) < 2:
            raise InputError("Tuning needs at least 2 training rows. Use --trials 0.")
        if given := self._joined_user_folds(max(2, round(1 / fraction))):
            return min(given, key=lambda fold: abs(len(fold[1]) - fraction * len(self.y)))
        return self._divisible().holdout(fraction, np.random.default_rng(seed))

    def inner_folds(self, most: int, seed: int) -> list[TrainTest]:
        """Folds of training rows. One that would learn from one class alone is left out."""
        if given := self._joined_user_folds(most):
            return given
        splitter = self._divisible()
        if (parts := min(most + self.is_ordered, splitter.most_parts)) < 2:
            return []
        found = splitter.folds(parts - self.is_ordered, np.random.default_rng([seed, 1]))
        return [(fit, held) for fit, held in found if self._can_teach(fit)]

    def _joined_user_folds(self, most: int) -> list[TrainTest]:
        """Those that test some of these rows, joined into `most`. Empty unless two can teach."""
        given = self.user_folds
        if given is None or len(tested := np.flatnonzero(given.is_test.any(axis=1))) < 2:
            return []
        joined = [
            self._purged(given.is_train[part].min(axis=0), given.is_test[part].max(axis=0))
            for part in np.array_split(tested, min(most, len(tested)))
        ]
        found = [(fit, held) for fit, held in joined if self._can_teach(fit)]
        return found if len(found) > 1 else []

    def _divisible(self) -> Self:
        """Gives up what allows no split of training rows, such as their being one group.

        The test rows are still apart, so the cost is a worse choice of settings and not a leak.
        """
        ungrouped = self if self.most_parts > 1 else replace(self, groups=None)
        if ungrouped.most_parts > 1:
            return ungrouped
        return type(self)(self.y, times=np.arange(len(self.y)) if self.is_ordered else None)

    def _can_teach(self, rows: np.ndarray) -> bool:
        return bool(len(rows) and (self.y.ndim == 2 or np.ptp(self.y[rows])))

    def _purged(self, is_train: np.ndarray, is_test: np.ndarray) -> TrainTest:
        """Without the training rows that copy a test row, which a cut in time leaves."""
        train, test = np.flatnonzero(is_train), np.flatnonzero(is_test)
        if self.copies is None:
            return train, test
        purged = train[~np.isin(self.copies[train], self.copies[test])]
        return purged if self._can_teach(purged) else train, test

    def _parts(self, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.is_ordered:
            return self._periods(shares)
        if self.groups is None and self.copies is not None and self.most_parts > _MOST_WEIGHED:
            _, first, members = np.unique(self.copies, return_index=True, return_inverse=True)
            return deal(self.y[first], None, shares, rng)[members]
        return deal(self.y, self.units, shares, rng)

    def _periods(self, shares: np.ndarray) -> np.ndarray:
        """The period of each row: consecutive runs, as near to `shares` as the cuts allow."""
        allowed, cuts = self._cuts, []
        for done, ideal in enumerate(np.cumsum(shares)[:-1] * len(self.y)):
            still_needed = len(shares) - 2 - done
            nearest = np.abs(allowed[: len(allowed) - still_needed] - ideal).argmin()
            cuts.append(allowed[nearest])
            allowed = allowed[nearest + 1 :]
        return np.searchsorted(cuts, np.argsort(self._time_order), side="right")

    @cached_property
    def _time_order(self) -> np.ndarray:
        assert self.times is not None
        return np.argsort(self.times, kind="stable")

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The places in time order before which a cut parts no group, and no equal times."""
        assert self.times is not None
        is_allowed = np.diff(self.times[self._time_order]) > 0
        if self.groups is not None:
            places = np.arange(len(self.y))
            _, members = np.unique(self.groups[self._time_order], return_inverse=True)
            last = np.zeros(members.max() + 1, dtype=np.int64)
            np.maximum.at(last, members, places)
            is_allowed &= (np.maximum.accumulate(last[members]) == places)[:-1]
        return np.flatnonzero(is_allowed) + 1
