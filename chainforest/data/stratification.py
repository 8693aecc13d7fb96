"""Dealing rows into parts of given shares, so that each part resembles the whole."""

from typing import Any

import numpy as np
from scipy import sparse


def deal(
    y: np.ndarray, groups: np.ndarray | None, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The part of each row. No part is empty, given at least one row or group for each."""
    if groups is not None:
        _, members = np.unique(groups, return_inverse=True)
        return _without_empty_parts(_deal_groups(y, members, shares, rng), len(shares))[members]
    parts = _deal_classes(y, shares, rng) if y.ndim == 1 else _deal_labels(y, shares, rng)
    return _without_empty_parts(parts, len(shares))


def _deal_classes(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Line the rows up class by class, and deal along the line."""
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    line = rng.permutation(len(y))
    line = line[np.argsort(rng.permutation(len(counts))[classes[line]], kind="stable")]
    parts = np.empty(len(y), dtype=np.int64)
    if len(shares) > 2:
        parts[line] = np.arange(len(y)) % len(shares)
        return parts
    # Of two parts the first is the one trained on, and a class's only row is of use only there.
    alone = counts[classes[line]] == 1
    parts[line[alone]] = 0
    line = line[~alone]
    second = min(round(shares[1] * len(y)), int(np.ceil(max(shares[1], 0.5) * len(line))))
    if len(line):
        steps = (np.arange(len(line) + 1) * second + rng.integers(len(line))) // len(line)
        parts[line] = np.diff(steps)
    return parts


def _deal_labels(y: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011), a label at a time.

    The label with the fewest rows left goes first, to the parts that lack it most. Its rows are
    dealt in one step, lined up by label set, which also spreads the labels that come with it.
    """
    by_row = _indicators(y)
    by_label = by_row.tocsc()
    left = np.diff(by_label.indptr).astype(np.int64)
    wanted = np.outer(shares, left)
    room = shares * len(y)
    label_set = by_row @ rng.random(y.shape[1])
    parts = np.full(len(y), -1, dtype=np.int64)
    while left.any():
        label = rng.choice(np.flatnonzero(left == left[left > 0].min()))
        rows = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]]
        rows = rng.permutation(rows[parts[rows] < 0])
        rows = rows[np.argsort(label_set[rows], kind="stable")]
        quotas = _quotas(len(rows), wanted[:, label], room / shares, rng)
        parts[rows] = _interleaved(quotas, rng)
        cells = by_row[rows].tocoo()
        places = parts[rows][cells.row] * y.shape[1] + cells.col
        dealt = np.bincount(places, minlength=wanted.size).reshape(wanted.shape)
        wanted -= dealt
        left -= dealt.sum(axis=0)
        room -= quotas
    unlabelled = rng.permutation(np.flatnonzero(parts < 0))
    parts[unlabelled] = _interleaved(_quotas(len(unlabelled), room, room, rng), rng)
    return parts


def _quotas(
    count: int, wanted: np.ndarray, room: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """What each part gets when `count` rows go, one by one, to the part that wants most."""
    descending = np.sort(wanted)[::-1]
    level = ((np.cumsum(descending) - count) / np.arange(1, len(wanted) + 1)).max()
    quotas = np.floor(np.maximum(wanted - level, 0)).astype(np.int64)
    unmet = np.round(wanted - quotas, 6)
    neediest = np.lexsort((rng.random(len(wanted)), quotas - room, -unmet))
    quotas[neediest[: count - quotas.sum()]] += 1
    return quotas


def _interleaved(quotas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sequence that holds each part as often as its quota, evenly spaced."""
    places = np.concatenate([(np.arange(quota) + rng.random()) / max(quota, 1) for quota in quotas])
    return np.repeat(np.arange(len(quotas)), quotas)[np.argsort(places)]


def _deal_groups(
    y: np.ndarray, members: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each group, roughly largest first, to the part where it adds least to chi-squared."""
    rows = len(y)
    cells = sparse.hstack([_indicators(y), np.ones((rows, 1))], format="csr")
    membership = sparse.csr_array((np.ones(rows), (members, np.arange(rows))))
    counts = sparse.csr_array(membership @ cells)
    fractions = counts.data / counts.sum(axis=0)[counts.indices]
    # The last column counts rows. An even size weighs as much as all the labels together.
    importance = np.ones(counts.shape[1])
    importance[-1] = counts.shape[1]
    weighted = fractions * importance[counts.indices]
    filled = np.zeros((counts.shape[1], len(shares)))
    sizes = np.bincount(members)
    parts = np.empty(len(sizes), dtype=np.int64)
    # The noise makes repeats differ even when no two groups are of one size.
    for group in np.argsort(-sizes * rng.uniform(0.25, 1, len(sizes))):
        span = slice(counts.indptr[group], counts.indptr[group + 1])
        columns, added = counts.indices[span], fractions[span]
        part = np.argmin(weighted[span] @ (2 * filled[columns] + added[:, None]) / shares)
        filled[columns, part] += added
        parts[group] = part
    return parts


def _indicators(y: np.ndarray) -> Any:
    """Classes or labels as a sparse (rows, labels) matrix of ones."""
    if y.ndim == 2:
        return sparse.csr_array(y != 0, dtype=float)
    classes, codes = np.unique(y, return_inverse=True)
    return sparse.eye_array(len(classes), format="csr")[codes]


def _without_empty_parts(parts: np.ndarray, count: int) -> np.ndarray:
    for empty in np.flatnonzero(np.bincount(parts, minlength=count) == 0):
        parts[np.flatnonzero(parts == np.bincount(parts).argmax())[-1]] = empty
    return parts
