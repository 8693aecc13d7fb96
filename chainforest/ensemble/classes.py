"""Combiners for classes: the pool, Riemannian stacking over the members, and greedy selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from chainforest.core.outputs import Outputs
from chainforest.ensemble.judging import Judge
from chainforest.ensemble.opinions import Opinions
from chainforest.ensemble.regressions import choice_weights
from stacking.geometry import log_cppm, vec

COMBINERS = ("pool", "log", "greedy")
FLOOR = 1e-4  # so that no member's zero is a veto
EPSILON = 0.03
POOL_PENALTY, LOG_PENALTY = 20.0, 10.0
PRIOR_SPREAD = 0.05  # a member whose loss is greater by this share starts with 1/e of the weight
LEAST_WEIGHT = 0.03  # in the pool; to drop members of more cost accuracy out of fold
GREEDY_ROUNDS = 25
MIX_PRIOR, MIX_ROUNDS = 1.0, 300  # the prior counts as this many rows for each combiner
MOST_TERMS = 2**24  # of the `log` combiner, over all the rows that it learns from


@dataclass(frozen=True, eq=False)
class ClassCombination:
    """Each combiner's weights, and its share of the mixed probabilities.

    For a row and a class, h holds the members' probabilities and A is their prediction matrix.
    `pool` scores the class by w · log h, and `log` adds v · vec(log(A + εI)). A softmax follows.
    `greedy` is a weighted mean of h.
    """

    pool: np.ndarray
    log: np.ndarray
    greedy: np.ndarray
    shares: np.ndarray

    @classmethod
    def learn(cls, h: np.ndarray, y: np.ndarray, loss: Callable[[np.ndarray], float]) -> Self:
        """`h` is (rows, classes, members). `loss` is what greedy selection lowers."""
        pool, n_members = _pool_weights(h, y), h.shape[2]
        n_pairs = n_members * (n_members + 1) // 2
        usual = np.append(_prior_weights(h, y), np.zeros(n_pairs))
        penalty = np.repeat([POOL_PENALTY, LOG_PENALTY], [n_members, n_pairs])
        rows = slice(None, None, 1 + h[:, :, 0].size * len(usual) // MOST_TERMS)
        log = choice_weights(_log_terms(h[rows]), y[rows], usual, penalty)
        return cls(pool, log, _greedy_weights(h, loss), np.ones(len(COMBINERS)) / len(COMBINERS))

    def by_combiner(self, h: np.ndarray) -> np.ndarray:
        """(rows, classes, combiners) probabilities."""
        scored = (np.log(h + FLOOR) @ self.pool, _log_terms(h) @ self.log)
        means = h @ self.greedy
        means /= means.sum(axis=1, keepdims=True)
        return np.stack([*(softmax(scores, axis=1) for scores in scored), means], axis=2)

    def outputs(self, opinions: Opinions) -> Outputs:
        return _outputs(self.by_combiner(opinions.probabilities) @ self.shares)

    @property
    def member_weights(self) -> np.ndarray:
        """Roughly how much each member counts. A negative weight corrects the others.

        `log` spreads a member over its matrix's entries, so the pool's weights stand for its own.
        """
        return np.column_stack([self.pool, self.pool, self.greedy]) @ self.shares


def pooled_loss(opinions: Opinions, y: np.ndarray) -> float:
    h = opinions.probabilities
    return log_loss(softmax(np.log(h + FLOOR) @ _pool_weights(h, y), axis=1), y)


def may_drop(opinions: Opinions, y: np.ndarray) -> np.ndarray:
    return abs(_pool_weights(opinions.probabilities, y)) < LEAST_WEIGHT


def log_loss(probabilities: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(probabilities[np.arange(len(y)), y] + 1e-6).mean())


def candidates(
    opinions: Opinions, judge: Judge, parts: list[np.ndarray], allowed: Sequence[str]
) -> dict[str, tuple[ClassCombination, Outputs]]:
    """The mix, then each combiner alone, with what it says of rows that it did not learn from."""
    h, y = opinions.probabilities, judge.truth.y

    def loss(rows: np.ndarray, probabilities: np.ndarray) -> float:
        """Decisions are best made from good probabilities, and too coarse to select by."""
        if judge.metric.needs == "ranking":
            found = judge.signed(Outputs(y[rows], probabilities), rows)
            if found is not None:
                return -found
        return log_loss(probabilities, y[rows])

    def learned(rows: np.ndarray) -> ClassCombination:
        return ClassCombination.learn(h[rows], y[rows], lambda found: loss(rows, found))

    whole, unseen = learned(np.arange(len(y))), np.empty((*h.shape[:2], len(COMBINERS)))
    for is_held in parts:
        fitted = whole if is_held.all() else learned(np.flatnonzero(~is_held))
        unseen[is_held] = fitted.by_combiner(h[is_held])
    is_allowed = np.isin(COMBINERS, allowed)
    shares = {"mix": _mix(unseen[np.arange(len(y)), y], is_allowed)} if len(allowed) > 1 else {}
    shares |= {name: np.equal(COMBINERS, name).astype(float) for name in allowed}
    return {n: (replace(whole, shares=mix), _outputs(unseen @ mix)) for n, mix in shares.items()}


def _outputs(probabilities: np.ndarray) -> Outputs:
    return Outputs(probabilities.argmax(axis=1), probabilities.clip(0, 1))


def _log_terms(h: np.ndarray) -> np.ndarray:
    return np.concatenate([np.log(h + FLOOR), vec(log_cppm(h, EPSILON))], axis=2, dtype=np.float32)


def _pool_weights(h: np.ndarray, y: np.ndarray) -> np.ndarray:
    penalty = np.full(h.shape[2], POOL_PENALTY)
    return choice_weights(np.log(h + FLOOR), y, _prior_weights(h, y), penalty)


def _prior_weights(h: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Few rows tell which members are good alone, and how sure their pool may be, but no more."""
    losses = -np.log(h[np.arange(len(y)), y].clip(10 * FLOOR, 1 - FLOOR)).mean(axis=0)
    shares = softmax(-losses / losses.min() / PRIOR_SPREAD)
    pooled = np.log(h + FLOOR) @ shares
    return shares * choice_weights(pooled[:, :, None], y, np.ones(1), np.ones(1))


def _greedy_weights(h: np.ndarray, loss: Callable[[np.ndarray], float]) -> np.ndarray:
    """Add the member that helps most, with replacement, and keep the best round (Caruana, 2004)."""
    members, total = np.moveaxis(h, 2, 0).copy(), np.zeros(h.shape[:2], np.float32)
    counts, rounds = np.zeros(len(members)), []
    for size in range(1, GREEDY_ROUNDS + 1):
        losses = [loss((total + member) / size) for member in members]
        counts[best := int(np.argmin(losses))] += 1
        total += members[best]
        rounds.append((losses[best], counts / size))
    return min(rounds[::-1], key=lambda found: found[0])[1]


def _mix(given: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """The likeliest shares, by EM. `given` is each combiner's probability of each true class."""
    shares, given = is_allowed / is_allowed.sum(), given + 1e-6
    for _ in range(MIX_ROUNDS):
        counts = shares * ((1 / (given @ shares)) @ given) + MIX_PRIOR * is_allowed
        shares = counts / counts.sum()
    return shares
