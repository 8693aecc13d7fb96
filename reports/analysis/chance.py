"""A permutation test: whether a method's predictions score better than on shuffled labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chainforest.core.metrics import Metric
from chainforest.core.statistics.bootstrap import block_count
from chainforest.core.statistics.estimate import ROUNDING, Estimate
from chainforest.core.statistics.scored import Scored
from chainforest.core.target import Target
from reports.analysis.pooling import PooledRows, pooled

# A few shuffles settle most cases, which lie many standard errors from chance or next to it.
FEW_SHUFFLES, SHUFFLES, CLEARLY_CHANCE, CLEARLY_NOT = 8, 64, 0.4, 1e-4


def beats_chance(
    fits: Sequence[Scored],
    target: Target,
    metric: Metric,
    level: float,
    groups: np.ndarray | None = None,
    time_ranks: np.ndarray | None = None,
) -> bool:
    """`majority` is too low a bar: in macro F1, guessing at random beats it.

    Rows that have both groups and an order in time must pass the test for each.
    """
    pool, random = pooled(fits, target, metric.needs != "decisions"), np.random.default_rng(0)
    # Nadeau and Bengio's factor: each fold's test rows train the other folds.
    overlap = 1 + (len(fits) > 1) * sum(fit.test_rows / fit.train_rows for fit in fits)
    shuffles = [
        partial(shuffle, codes[pool.rows], random)
        for shuffle, codes in ((_shuffled_groups, groups), (_shuffled_blocks, time_ranks))
        if codes is not None
    ] or [partial(random.permutation, len(pool.rows))]
    return not any(_p_value(pool, metric, shuffle, overlap) >= level for shuffle in shuffles)


def _p_value(pool: PooledRows, metric: Metric, shuffle: Callable, overlap: float) -> float:
    """NaN, which passes, where the metric is undefined."""
    real, shuffled = metric.score(pool.truth, pool.outputs), list[float | None]()
    if real is None:
        return np.nan
    for count in (FEW_SHUFFLES, SHUFFLES):
        while len(shuffled) < count:
            truth = replace(pool.truth, y=pool.truth.y[shuffle()])
            shuffled.append(metric.score(truth, pool.outputs))
        scores = np.array(shuffled, float)
        lead = metric.sign * (real - scores.mean())
        variance = max(scores.var(ddof=1) * (overlap + 1 / count), ROUNDING**2)
        p_value = 1.0 if lead < ROUNDING else Estimate(lead, variance, count - 1).p_value
        if not CLEARLY_NOT < p_value < CLEARLY_CHANCE:
            break
    return p_value


def _shuffled_blocks(time_ranks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row, another: time is cut into blocks, which change places and keep their order.

    The cuts are random, since equal blocks could keep labels that follow a cycle in step.
    """
    by_time, order = np.argsort(time_ranks), np.empty(len(time_ranks), int)
    blocks = np.split(
        by_time, np.sort(random.integers(len(order), size=2 * block_count(len(order))))
    )
    order[by_time] = np.concatenate([blocks[number] for number in random.permutation(len(blocks))])
    return order


def _shuffled_groups(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row, another: every group takes the rows of one of about its size, in any order.

    Rows of a group are right or wrong together, so shuffling them singly would understate luck.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    starts, size_class = np.cumsum(sizes) - sizes, np.frexp(sizes)[1]
    donors = np.empty(len(sizes), int)
    donors[np.argsort(size_class)] = np.argsort(size_class + random.random(len(sizes)))
    takers, given = np.argsort(members), np.argsort(members + random.random(len(members)))
    group, order = members[takers], np.empty(len(members), int)
    place = (np.arange(len(members)) - starts[group]) % sizes[donors[group]]
    order[takers] = given[starts[donors[group]] + place]
    return order
