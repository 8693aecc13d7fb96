"""Which rows a model was trained on, apart from those that equal a training row by chance.

In a table of a few categories every new row equals a training row. Leaving those out would leave
none, or only the odd ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

# Where fewer new rows than this match by chance, leaving out every match does no harm.
RARE_CHANCE = 0.02
LEVEL = 1e-3
MOST_REPEATS = 5  # a row that training has more often is a common case, and not memorised


class Overlap(NamedTuple):
    """For each row, whether it `is_equal` to a training row, and whether it is taken to be one."""

    is_equal: np.ndarray
    is_trained: np.ndarray


def find_overlap(digests: np.ndarray, trained: np.ndarray) -> Overlap:
    known, repeats = np.unique(trained, return_counts=True)
    place = np.searchsorted(known, digests).clip(max=len(known) - 1)
    is_equal = known[place] == digests
    if not is_equal.any() or _chance_of_match(digests, repeats) < RARE_CHANCE:
        return Overlap(is_equal, is_equal)
    in_training = repeats[place] * is_equal
    if _holds_all(np.bincount(place[is_equal], minlength=len(known)), repeats, len(digests)):
        # New rows are usually added below the old ones.
        return Overlap(is_equal, _earlier_equals(digests) < in_training)
    is_rare = is_equal & (in_training <= MOST_REPEATS)
    return Overlap(is_equal, is_rare & _match_too_often(in_training, repeats))


def _chance_of_match(digests: np.ndarray, repeats: np.ndarray) -> float:
    """A new row equals a training row about as often as a training row equals another.

    Copies in the training rows overstate that, so it is held to what the new rows' own pairs allow.
    """
    rows, counts = len(digests), np.unique(digests, return_counts=True)[1]
    pairs = (counts * (counts - 1)).sum() / 2
    equal_pairs = (pairs + 3) / max(rows * (rows - 1) / 2, 1)  # 3 bounds a count that was 0
    return min(repeats[repeats > 1].sum() / repeats.sum(), repeats.sum() * equal_pairs)


def _holds_all(found: np.ndarray, repeats: np.ndarray, rows: int) -> bool:
    """Whether each training row is there as often as in training, and chance would not do that."""
    if (found < repeats).any():
        return False
    shares = repeats / repeats.sum()
    if rows == repeats.sum():  # the multinomial chance of just these counts
        logs = repeats * np.log(shares) - special.gammaln(repeats + 1)
        return bool(special.gammaln(rows + 1) + logs.sum() < np.log(LEVEL))
    return bool(special.gammainc(repeats, rows * shares).prod() < LEVEL)


def _earlier_equals(digests: np.ndarray) -> np.ndarray:
    order = np.argsort(digests, kind="stable")
    earlier = np.empty(len(digests), np.int64)
    earlier[order] = np.arange(len(digests)) - np.searchsorted(digests[order], digests[order])
    return earlier


def _match_too_often(in_training: np.ndarray, repeats: np.ndarray) -> bool:
    """Whether, for some k, too many rows equal one that training has k times.

    By Good and Turing, their share is that of the training rows which stand k + 1 times.
    """
    k, rows, trained = np.arange(1, MOST_REPEATS + 1), len(in_training), repeats.sum()
    kinds = np.bincount(repeats, minlength=MOST_REPEATS + 3)
    expected = (k + 1) * kinds[k + 1] / trained
    # The variance of that estimate, with a few kinds more for where there are hardly any.
    doubt = (k + 1) * ((k + 1) * (kinds[k + 1] + 4) + (k + 2) * kinds[k + 2]) / trained**2
    found = np.bincount(in_training, minlength=MOST_REPEATS + 1)[k] / rows
    spread = np.sqrt((expected * (1 - expected) + 1 / rows) / rows + doubt)
    return bool((found > expected - special.ndtri(LEVEL / MOST_REPEATS) * spread).any())
