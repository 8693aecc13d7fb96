"""Tables that give some numbers for a combination of values, which they know only by its hash."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

# Saved models hold hashes, so these never change. They are SplitMix64's.
_STEP, _FIRST, _SECOND = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64
)
KEYS_AT_ONCE = 2**21
# A combination keeps this many keys, or its part of the total. Its rarest values count as unseen.
KEYS_EACH, KEYS_IN_ALL = 30_000, 2_000_000

# From a combination's number, each row's cell and the number of cells: the values of each cell,
# and those of each training row. Cell 0 is that of unseen values.
Statistic = Callable[[int, np.ndarray, int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Lookup:
    """`combinations` is a mask of (combinations, columns). Sorted `keys` hash the known values.

    `values` has a row for each key, and `unseen` one for each combination.
    """

    combinations: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    unseen: np.ndarray

    @classmethod
    def learn(
        cls, X: np.ndarray, combinations: np.ndarray, width: int, statistic: Statistic
    ) -> tuple[Self, np.ndarray]:
        """With the (rows, combinations, width) values of the training rows."""
        training = np.empty((len(combinations), len(X), width), np.float32)
        unseen = np.empty((len(combinations), width), np.float32)
        keys, values = [np.empty(0, np.uint64)], [unseen[:0]]
        for number, hashed in enumerate(_Hasher(combinations).by_combination(X)):
            known, cells = _cells(hashed, max(KEYS_EACH, KEYS_IN_ALL // len(combinations)))
            table, training[number] = statistic(number, cells, len(known) + 1)
            unseen[number] = table[0]
            keys.append(known)
            values.append(table[1:].astype(np.float32))
        order = (joined := np.concatenate(keys)).argsort(kind="stable")
        lookup = cls(combinations, joined[order], np.concatenate(values)[order], unseen)
        return lookup, training.swapaxes(0, 1)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """(rows, combinations, width)."""
        if not len(self.keys):
            return np.broadcast_to(self.unseen, (len(X), *self.unseen.shape))
        hashed = _Hasher(self.combinations).keys(X)
        places = self.keys.searchsorted(hashed).clip(max=len(self.keys) - 1)
        is_known = (self.keys[places] == hashed)[:, :, None]
        return np.where(is_known, self.values[places], self.unseen[:, None]).swapaxes(0, 1)


class _Hasher:
    """A key is the sum of its cells' hashes, plus its combination's number."""

    def __init__(self, combinations: np.ndarray) -> None:
        self.columns = np.flatnonzero(combinations.any(axis=0))
        self.members = sparse.csr_array(combinations[:, self.columns].astype(np.uint64))
        self.numbers = np.arange(len(combinations), dtype=np.uint64)[:, None]

    def keys(self, X: np.ndarray) -> Any:
        """(combinations, rows)."""
        return self.members @ self._cells(X) + self.numbers

    def by_combination(self, X: np.ndarray) -> Iterator[np.ndarray]:
        cells, step = self._cells(X), 1 + KEYS_AT_ONCE // len(X)
        for start in range(0, len(self.numbers), step):
            some = slice(start, start + step)
            yield from self.members[some] @ cells + self.numbers[some]

    def _cells(self, X: np.ndarray) -> np.ndarray:
        values = X.T[self.columns].astype(np.float32, copy=False) + 0  # so that -0 is 0
        bits = np.where(np.isnan(values), np.uint32(2**32 - 1), values.view(np.uint32))
        mixed = bits + (self.columns[:, None].astype(np.uint64) + 1) * _STEP
        for shift, factor in ((30, _FIRST), (27, _SECOND)):
            mixed ^= mixed >> shift
            mixed *= factor
        return np.ascontiguousarray(mixed ^ (mixed >> 31))


def _cells(hashed: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys to keep, and each row's place among them from 1, or 0."""
    keys, places, counts = np.unique(hashed, return_inverse=True, return_counts=True)
    too_few = np.partition(counts, -most - 1)[-most - 1] if len(keys) > most else 0
    is_kept = counts > too_few
    return keys[is_kept], (is_kept.cumsum() * is_kept)[places]
