"""A Bayesian chain over the labels, with the members' stacked marginals as its features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from chainforest.core.outputs import Truth
from chainforest.ensemble.marginals import of_others, related
from chainforest.ensemble.regressions import logistic_weights, pooled_logistic_weights

BEAM_WIDTH = 8
# How far a label's weights may stray from those that all share, for each of `_common_terms`.
COMMON_PENALTIES, PARENT_PENALTY = np.array([20.0, 1.0, 2.0, 2.0, 2.0]), 0.5


@dataclass(frozen=True, eq=False)
class Chain:
    """P(y) = ∏ₖ P(yₖ | the labels before k, the marginals), so any set can be reached.

    Label k's logit is its marginal one, corrected by how its `parents` and all the labels before
    it turned out against their marginals. Every array but `order` is in the chain's order.
    """

    order: np.ndarray
    parents: np.ndarray
    weights: np.ndarray

    @classmethod
    def learn(cls, logits: np.ndarray, truth: Truth) -> Self:
        order = np.argsort(-truth.label_totals().astype(float), kind="stable")
        logits, Y, weights = logits[:, order], truth.y[:, order], truth.effective_weights
        errors = Y - expit(logits)
        parents = related(errors, np.tri(len(order), k=-1, dtype=bool), weights)
        is_alone = _before(Y) == 0
        common = _common_terms(logits, _before(errors), is_alone)
        d = common.shape[2]
        ordered = replace(truth, y=Y)
        shared = pooled_logistic_weights(common, ordered, np.zeros(d), np.ones(d), logits)
        terms = np.concatenate([common.transpose(1, 0, 2), of_others(errors, parents)], axis=2)
        usual = np.append(shared, np.zeros(parents.shape[1]))
        penalty = np.append(COMMON_PENALTIES, np.full(parents.shape[1], PARENT_PENALTY))
        return cls(order, parents, logistic_weights(terms, Y.T, usual, penalty, logits.T, weights))

    def log_probabilities(self, logits: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """(rows, k), for (rows, k, labels) sets."""
        base, alone, links = self._terms(logits)
        sets = sets[:, :, self.order].astype(np.float32)
        found = base[:, None] + (sets.reshape(-1, len(links)) @ links.T).reshape(sets.shape)
        found += alone[:, None] * (_before(sets) == 0)
        return log_expit(found * (2 * sets - 1)).sum(axis=2)

    def likeliest(self, logits: np.ndarray) -> np.ndarray:
        """Each row's best few sets by beam search, best first: (rows, k, labels)."""
        base, alone, links = self._terms(logits)
        rows = np.arange(len(base))[:, None]
        sets, logs = np.zeros((len(base), 1, len(links)), np.uint8), np.zeros((len(base), 1))
        is_empty = np.ones(logs.shape, bool)
        for label, link in enumerate(links):
            found = base[:, [label]] + alone[:, [label]] * is_empty + sets @ link
            logs = np.hstack([logs + log_expit(-found), logs + log_expit(found)])
            best = np.argsort(-logs, axis=1, kind="stable")[:, :BEAM_WIDTH]
            is_set, source = np.divmod(best, sets.shape[1])
            sets, logs = sets[rows, source], logs[rows, best]
            sets[:, :, label], is_empty = is_set, is_empty[rows, source] & (is_set == 0)
        return sets[:, :, np.argsort(self.order)]

    def _terms(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A logit is `base`, plus `alone` if no label before is set, plus `links` · the labels."""
        logits, n_labels = logits[:, self.order], len(self.order)
        common, by_parent = np.hsplit(self.weights, [self.weights.shape[1] - self.parents.shape[1]])
        links = np.tri(n_labels, k=-1) * common[:, [2]]
        label, place = np.nonzero(self.parents >= 0)
        links[label, self.parents[label, place]] += by_parent[label, place]
        zero = np.zeros_like(logits)
        base, alone = ((_common_terms(logits, zero, zero + k) * common).sum(axis=2) for k in (0, 1))
        return logits + base - expit(logits) @ links.T, alone - base, links.astype(np.float32)


def _common_terms(logits: np.ndarray, surplus: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
    """(rows, labels, terms). They let a chain learn that rows have few labels, or at least one."""
    absent = log_expit(-logits)
    none_before, none_after = np.exp(_before(absent)), np.exp(_before(absent[:, ::-1])[:, ::-1])
    surprise = is_alone - none_before
    terms = [logits, np.ones_like(logits), surplus, surprise, surprise * none_after]
    return np.stack(terms, axis=2, dtype=np.float32)


def _before(values: np.ndarray) -> np.ndarray:
    """The sum over the labels before each."""
    return np.cumsum(values, axis=-1, dtype=np.float32) - values
