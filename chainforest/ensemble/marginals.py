"""Stacked marginals: each label's probability from the members' probabilities of all the labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from chainforest.core.outputs import Truth
from chainforest.ensemble.regressions import logistic_weights, pooled_logistic_weights

FLOOR = 0.001  # so that no member's zero is a veto
NEIGHBOURS = 12
# How far weights may stray: those that all labels share, and each label's own departures from them.
SHARED_PENALTY, LABEL_PENALTY, BIAS_PENALTY, NEIGHBOUR_PENALTY = 5.0, 20.0, 1.0, 1.0


@dataclass(frozen=True, eq=False)
class Marginals:
    """The members' log odds are pooled with `shared` weights and a bias.

    A label's `own` weights correct that, from each member's departure from the pool and from the
    pooled probabilities of its `neighbours`, the labels whose errors go most with its own.
    """

    shared: np.ndarray
    neighbours: np.ndarray
    own: np.ndarray  # stored runs and saved models hold this name

    @classmethod
    def learn(cls, h: np.ndarray, truth: Truth) -> Self:
        """`h` is (rows, labels, members)."""
        Y, weights = truth.y, truth.effective_weights
        pooled = pooled_logits(h, shared := shared_weights(h, truth))
        neighbours = related(Y - expit(pooled), ~np.eye(Y.shape[1], dtype=bool), weights)
        sizes = [h.shape[2] + 1, 1, neighbours.shape[1]]
        penalty = np.repeat([LABEL_PENALTY, BIAS_PENALTY, NEIGHBOUR_PENALTY], sizes)
        terms = _terms(h, pooled, neighbours)
        by_label = logistic_weights(terms, Y.T, 0 * penalty, penalty, pooled.T, weights)
        return cls(shared, neighbours, by_label)

    def logits(self, h: np.ndarray) -> np.ndarray:
        terms = _terms(h, pooled := pooled_logits(h, self.shared), self.neighbours)
        return pooled + np.einsum("lrt,lt->rl", terms, self.own.astype(np.float32))


def log_odds(h: np.ndarray) -> np.ndarray:
    return np.log((h + FLOOR) / (1 - h + FLOOR))


def shared_weights(h: np.ndarray, truth: Truth) -> np.ndarray:
    usual = np.append(np.full(h.shape[2], 1 / h.shape[2]), 0)
    penalty = np.full(len(usual), SHARED_PENALTY)
    return pooled_logistic_weights(_with_bias(log_odds(h)), truth, usual, penalty)


def pooled_logits(h: np.ndarray, shared: np.ndarray) -> np.ndarray:
    return (log_odds(h) @ shared[:-1] + shared[-1]).astype(np.float32)


def related(errors: np.ndarray, allowed: np.ndarray, row_weights: np.ndarray | None) -> np.ndarray:
    """For each label, the `allowed` ones whose errors go most with its own. -1 fills a gap."""
    if row_weights is not None:
        errors = errors * np.sqrt(row_weights)[:, None]
    errors = errors / np.sqrt(np.square(errors).sum(axis=0) + 1)
    strength = np.where(allowed, np.abs(errors.T @ errors), -1)
    best = np.argsort(-strength, axis=1, kind="stable")[:, : min(NEIGHBOURS, len(allowed) - 1)]
    return np.where(np.take_along_axis(allowed, best, axis=1), best, -1)


def of_others(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(labels, rows, others): the (rows, labels) `values` of each label's related ones."""
    return (values[:, others] * (others >= 0)).transpose(1, 0, 2).astype(np.float32)


def _terms(h: np.ndarray, pooled: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(labels, rows, terms)."""
    pooled_term = pooled[:, :, None]
    terms = np.concatenate([log_odds(h) - pooled_term, _with_bias(pooled_term)], axis=2)
    return np.concatenate([terms.transpose(1, 0, 2), of_others(expit(pooled), neighbours)], axis=2)


def _with_bias(terms: np.ndarray) -> np.ndarray:
    return np.concatenate([terms, np.ones_like(terms[:, :, :1])], axis=2)
