"""Searches that decide one label after another, for many rows at once."""

import numpy as np

from rbcc.decoding.conditionals import Conditionals
from rbcc.decoding.ranking import Candidates, best_per_row


def prefix_tree(sets: np.ndarray, order: list[int]) -> list[np.ndarray]:
    """For each position, a (prefixes, 2) table of the prefix that 0 or 1 leads to, or -1."""
    prefixes, levels = np.zeros(len(sets), np.int64), []
    for label in order:
        level = np.full(2 * (prefixes.max() + 1), -1)
        branches, prefixes = np.unique(2 * prefixes + sets[:, label], return_inverse=True)
        level[branches] = np.arange(len(branches))
        levels.append(level.reshape(-1, 2))
    return levels


def beam_search(
    conditionals: Conditionals,
    rows: np.ndarray,
    width: int,
    allowed: list[np.ndarray] | None = None,
    floors: np.ndarray | None = None,
) -> Candidates:
    """Keep each row's `width` best prefixes. A width of 1 is greedy decoding.

    `allowed` is a prefix tree of the only sets to consider. Prefixes that score below their row's
    entry in `floors` are dropped. The result numbers its rows by their place in `rows`.
    """
    owners = origins = np.arange(len(rows))
    sets = np.zeros((len(rows), len(conditionals.order)), np.uint8)
    scores, prefixes = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    for position, label in enumerate(conditionals.order):
        extended = scores[:, None] + conditionals.at(position, rows[owners], sets, origins)
        if allowed is not None:
            extended[allowed[position][prefixes] < 0] = -np.inf
        if floors is not None:
            extended[extended < floors[owners, None]] = -np.inf
        kept, _ = best_per_row(owners.repeat(2), extended.ravel(), width)
        origins, values = np.divmod(kept, 2)
        owners, sets, scores = owners[origins], sets[origins], extended.ravel()[kept]
        sets[:, label] = values
        if allowed is not None:
            prefixes = allowed[position][prefixes[origins], values]
    return Candidates(owners, sets, scores)


def forward_marginals(
    conditionals: Conditionals, rows: np.ndarray, samples: int | None
) -> np.ndarray:
    """P(label = 1), summed over every prefix, or over the prefixes of `samples` draws.

    Draws that share a prefix travel together and are split between 0 and 1 by randomised
    rounding. That is unbiased, varies less than independent draws, and is the same in every call.
    """
    owners = origins = np.arange(len(rows))
    sets = np.zeros((len(rows), len(conditionals.order)), np.uint8)
    weights, marginals = np.full(len(rows), float(samples or 1)), np.empty(sets.shape)
    random = np.random.default_rng(0)
    for position, label in enumerate(conditionals.order):
        ones = weights * np.exp(conditionals.at(position, rows[owners], sets, origins)[:, 1])
        marginals[:, label] = np.bincount(owners, ones, len(rows)) / (samples or 1)
        if samples:
            places = np.arange(len(owners)) - np.searchsorted(owners, owners)
            ones = np.minimum(np.floor(ones + random.random(samples)[places]), weights)
        branches = np.column_stack([weights - ones, ones]).ravel()
        kept = np.flatnonzero(branches > 0)
        origins, values = np.divmod(kept, 2)
        owners, sets, weights = owners[origins], sets[origins], branches[kept]
        sets[:, label] = values
    return marginals
