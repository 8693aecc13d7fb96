"""Combiners for classes: the pool, Riemannian stacking over the members, and greedy selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from chainforest.core.outputs import Outputs, Truth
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
    def learn(cls, h: np.ndarray, truth: Truth, loss: Callable[[np.ndarray], float]) -> Self:
        """`h` is (rows, classes, members). `loss` is what greedy selection lowers."""
        pool, n_members = _pool_weights(h, truth), h.shape[2]
        n_pairs = n_members * (n_members + 1) // 2
        usual = np.append(_prior_weights(h, truth), np.zeros(n_pairs))
        penalty = np.repeat([POOL_PENALTY, LOG_PENALTY], [n_members, n_pairs])
        rows = slice(None, None, 1 + h[:, :, 0].size * len(usual) // MOST_TERMS)
        log = _regressed(_log_terms(h[rows]), truth.rows(rows), usual, penalty)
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


def pooled_loss(opinions: Opinions, truth: Truth) -> float:
    h = opinions.probabilities
    return log_loss(softmax(np.log(h + FLOOR) @ _pool_weights(h, truth), axis=1), truth)


def may_drop(opinions: Opinions, truth: Truth) -> np.ndarray:
    return abs(_pool_weights(opinions.probabilities, truth)) < LEAST_WEIGHT


def log_loss(probabilities: np.ndarray, truth: Truth) -> float:
    return float(-truth.mean(np.log(_of_true_class(probabilities, truth) + 1e-6)))


def candidates(
    opinions: Opinions, judge: Judge, parts: list[np.ndarray], allowed: Sequence[str]
) -> dict[str, tuple[ClassCombination, Outputs]]:
    """The mix, then each combiner alone, with what it says of rows that it did not learn from."""
    h, truth = opinions.probabilities, judge.truth

    def loss(part: Truth, probabilities: np.ndarray) -> float:
        """Decisions are best made from good probabilities, and too coarse to select by."""
        if judge.metric.needs == "ranking":
            found = judge.metric.score_if_any(part, Outputs(part.y, probabilities))
            if found is not None:
                return -judge.metric.sign * found
        return log_loss(probabilities, part)

    def learned(rows: np.ndarray) -> ClassCombination:
        part = truth.rows(rows)
        return ClassCombination.learn(h[rows], part, lambda found: loss(part, found))

    whole, unseen = learned(np.arange(len(h))), np.empty((*h.shape[:2], len(COMBINERS)))
    for is_held in parts:
        fitted = whole if is_held.all() else learned(np.flatnonzero(~is_held))
        unseen[is_held] = fitted.by_combiner(h[is_held])
    is_allowed = np.isin(COMBINERS, allowed)
    shares = {"mix": _mix(unseen, truth, is_allowed)} if len(allowed) > 1 else {}
    shares |= {name: np.equal(COMBINERS, name).astype(float) for name in allowed}
    return {n: (replace(whole, shares=mix), _outputs(unseen @ mix)) for n, mix in shares.items()}


def _outputs(probabilities: np.ndarray) -> Outputs:
    return Outputs(probabilities.argmax(axis=1), probabilities.clip(0, 1))


def _of_true_class(values: np.ndarray, truth: Truth) -> np.ndarray:
    return values[np.arange(len(truth.y)), truth.y]


def _regressed(
    terms: np.ndarray, truth: Truth, usual: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    return choice_weights(terms, truth.y, usual, penalty, row_weights=truth.effective_weights)


def _log_terms(h: np.ndarray) -> np.ndarray:
    return np.concatenate([np.log(h + FLOOR), vec(log_cppm(h, EPSILON))], axis=2, dtype=np.float32)


def _pool_weights(h: np.ndarray, truth: Truth) -> np.ndarray:
    penalty = np.full(h.shape[2], POOL_PENALTY)
    return _regressed(np.log(h + FLOOR), truth, _prior_weights(h, truth), penalty)


def _prior_weights(h: np.ndarray, truth: Truth) -> np.ndarray:
    """Few rows tell which members are good alone, and how sure their pool may be, but no more."""
    losses = -truth.mean(np.log(_of_true_class(h, truth).clip(10 * FLOOR, 1 - FLOOR)))
    shares = softmax(-losses / losses.min() / PRIOR_SPREAD)
    pooled = np.log(h + FLOOR) @ shares
    return shares * _regressed(pooled[:, :, None], truth, np.ones(1), np.ones(1))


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


def _mix(probabilities: np.ndarray, truth: Truth, is_allowed: np.ndarray) -> np.ndarray:
    """The likeliest shares, by EM. `probabilities` is (rows, classes, combiners)."""
    shares, given = is_allowed / is_allowed.sum(), _of_true_class(probabilities, truth) + 1e-6
    each = 1 if truth.effective_weights is None else truth.effective_weights
    for _ in range(MIX_ROUNDS):
        counts = shares * ((each / (given @ shares)) @ given) + MIX_PRIOR * is_allowed
        shares = counts / counts.sum()
    return shares
