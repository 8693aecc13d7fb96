"""A permutation test: whether a method's predictions score better than on shuffled labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np

from chainforest.core.measures.user_function import Absent
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.bootstrap import affordable, block_count
from chainforest.core.statistics.estimate import ROUNDING, Estimate
from chainforest.core.statistics.scored import Resampled, Scored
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
    # Nadeau and Bengio's factor: each fold's test rows train the other folds.
    overlap = 1 + (len(fits) > 1) * sum(fit.test_rows / fit.train_rows for fit in fits)
    if isinstance(metric.function, Absent):
        kinds = zip(*(cast(Resampled, fit).resamples["shuffled"] for fit in fits), strict=True)
        return not any(_stored_p_value(fits, metric, kind, overlap) >= level for kind in kinds)
    pool = pooled(fits, target, metric.needs != "decisions")
    shuffles = _shuffles(pool.rows, groups, time_ranks)
    return not any(_p_value(pool, metric, shuffle, overlap) >= level for shuffle in shuffles)


def shuffled_scores(
    truth: Truth,
    outputs: Outputs,
    metric: Metric,
    rows: np.ndarray,
    groups: np.ndarray | None,
    time_ranks: np.ndarray | None,
) -> list[list[float | None]]:
    """Of one split, for each kind of shuffle: what stands in for a user's metric in the test."""
    count = affordable(SHUFFLES, truth)
    return [
        [metric.score_if_any(truth.rows(shuffle()), outputs) for _ in range(count)]
        + [None] * (SHUFFLES - count)  # so that splits of any size line up
        for shuffle in _shuffles(rows, groups, time_ranks)
    ]


def _shuffles(
    rows: np.ndarray, groups: np.ndarray | None, time_ranks: np.ndarray | None
) -> list[Callable[[], np.ndarray]]:
    random = np.random.default_rng(0)
    return [
        partial(shuffle, codes[rows], random)
        for shuffle, codes in ((_shuffled_groups, groups), (_shuffled_blocks, time_ranks))
        if codes is not None
    ] or [partial(random.permutation, len(rows))]


def _stored_p_value(
    fits: Sequence[Scored], metric: Metric, shuffled: Sequence[list], overlap: float
) -> float:
    """Of the mean over the splits, each of which was shuffled on its own."""
    scores = np.ma.masked_invalid(np.array(shuffled, float))
    if (count := scores.count(axis=1).min()) < 2:
        return np.nan
    lead = metric.sign * (np.mean([fit.score for fit in fits]) - scores.mean(axis=1).mean())
    return _lead_p_value(lead, scores.var(axis=1, ddof=1).mean() / len(fits), count, overlap)


def _lead_p_value(lead: float, variance: float, count: int, overlap: float) -> float:
    variance = max(variance * (overlap + 1 / count), ROUNDING**2)
    return 1.0 if lead < ROUNDING else Estimate(lead, variance, count - 1).p_value


def _p_value(pool: PooledRows, metric: Metric, shuffle: Callable, overlap: float) -> float:
    """NaN, which passes, where the metric is undefined."""
    real, shuffled = metric.score_if_any(pool.truth, pool.outputs), list[float | None]()
    if real is None:
        return np.nan
    for count in (FEW_SHUFFLES, SHUFFLES):
        while len(shuffled) < count:
            # A weight moves with its label, since it may be the weight of that class.
            shuffled.append(metric.score_if_any(pool.truth.rows(shuffle()), pool.outputs))
        scores = np.array(shuffled, float)
        lead = metric.sign * (real - scores.mean())
        p_value = _lead_p_value(lead, scores.var(ddof=1), count, overlap)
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
