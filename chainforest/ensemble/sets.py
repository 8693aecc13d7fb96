"""Pooled label sets: a softmax over each row's few candidates, scored by all the members."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import softmax

from chainforest.core.outputs import Truth
from chainforest.ensemble.marginals import log_odds
from chainforest.ensemble.opinions import Opinions
from chainforest.ensemble.regressions import choice_weights

FLOOR = 0.01  # so that no member's zero is a veto
MOST_SEEN, BEST_SEEN = 2000, 12
PENALTY = 5.0
NEVER = -1e9


@dataclass(frozen=True, eq=False)
class SeenSets:
    """The commonest label sets of the training rows, and how often each came, by weight."""

    sets: np.ndarray
    counts: np.ndarray

    @classmethod
    def learn(cls, truth: Truth) -> Self:
        _, first, kinds = np.unique(_codes(truth.y), return_index=True, return_inverse=True)
        counts = np.bincount(kinds, _counted(truth))
        kept = np.argsort(-counts, kind="stable")[:MOST_SEEN]
        return cls(truth.y[first[kept]], counts[kept])


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each row's (rows, k, labels) `sets` and their `terms`. An offset of `NEVER` rules one out."""

    sets: np.ndarray
    terms: np.ndarray
    offsets: np.ndarray
    usual: np.ndarray

    @classmethod
    def of(
        cls,
        opinions: Opinions,
        logits: np.ndarray,
        seen: SeenSets,
        further: np.ndarray | None = None,
        truth: Truth | None = None,
    ) -> Self:
        """The members' best sets, the seen ones that suit the `logits`, and `further` ones.

        Give the `truth` of the rows that `seen` has counted, so that none counts its own set.
        """
        n_rows, n_labels = logits.shape
        known, known_codes = seen.sets, _codes(seen.sets)
        true_codes = np.zeros(n_rows, np.uint64) if truth is None else _codes(truth.y)
        counted = true_codes[:, None] == known_codes
        if truth and (weights := _counted(truth)) is not None:
            counted = counted * weights[:, None]
        counts = seen.counts - counted
        suiting = logits @ known.T + np.where(counts > 0, np.log(counts.clip(1)) / 2, NEVER)
        best = np.argsort(-suiting, axis=1, kind="stable")[:, :BEST_SEEN]
        ranked = [member for member in opinions.label_sets if member]
        parts = [member.sets.toarray().reshape(n_rows, -1, n_labels) for member in ranked]
        masks = [member.probabilities > 0 for member in ranked]
        if further is not None:
            parts, masks = [*parts, further], [*masks, np.ones(further.shape[:2], bool)]
        sets = np.concatenate([*parts, known[best]], axis=1)
        is_real = np.hstack([*masks, np.take_along_axis(counts, best, axis=1) > 0])
        codes = _codes(sets)
        is_same = codes[:, :, None] == codes[:, None, :]
        is_real &= ~(np.tril(is_same, -1) & is_real[:, None, :]).any(axis=2)

        terms: list[np.ndarray] = []
        start = 0
        for member in ranked:
            stop = start + member.probabilities.shape[1]
            found = (is_same[:, :, start:stop] * member.probabilities[:, None]).sum(axis=2)
            terms.append(np.log(found + FLOOR))
            start = stop
        odds = np.concatenate([logits[:, :, None], log_odds(opinions.probabilities)], axis=2)
        terms += list((sets @ odds).transpose(2, 0, 1))
        order = np.argsort(known_codes)
        place = order[known_codes[order].searchsorted(codes).clip(max=len(order) - 1)]
        times = np.take_along_axis(counts, place, axis=1) * (known_codes[place] == codes)
        sizes = sets.sum(axis=2)
        terms += [np.log(times.clip(1)), times == 0, sizes, sizes == 0]
        usual = np.zeros(len(terms))
        usual[: len(ranked) + 1] = 1 / (len(ranked) + 1)
        offsets = np.where(is_real, 0, NEVER)
        return cls(sets, np.stack(terms, axis=2, dtype=np.float32), offsets, usual)

    def with_term(self, term: np.ndarray) -> "Candidates":
        terms = np.concatenate([self.terms, term[:, :, None]], axis=2)
        return Candidates(self.sets, terms, self.offsets, np.append(self.usual, 0))

    def is_true(self, Y: np.ndarray) -> np.ndarray:
        return (self.sets == Y[:, None]).all(axis=2) & (self.offsets == 0)

    def weights(self, truth: Truth, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Rows whose true set is no candidate say nothing about the weights."""
        is_true = self.is_true(truth.y)[rows]
        has = is_true.any(axis=1)
        terms, offsets = self.terms[rows][has], self.offsets[rows][has]
        penalty = np.full(len(self.usual), PENALTY)
        chosen, each = is_true[has].argmax(axis=1), truth.rows(rows).rows(has).effective_weights
        return choice_weights(terms, chosen, self.usual, penalty, offsets, each)

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        return softmax(self.terms @ weights + self.offsets, axis=1)


def _counted(truth: Truth) -> np.ndarray | None:
    """How many times each row counts, so that the average row counts once."""
    return None if truth.weights is None else truth.weights / truth.weights.mean()


def _codes(sets: np.ndarray) -> np.ndarray:
    """A number above 0 for each set. Two sets share one by a chance of 2⁻⁶³."""
    return sets @ _label_codes(sets.shape[-1]) + np.uint64(1)


@cache
def _label_codes(n_labels: int) -> np.ndarray:
    return 2 * np.random.default_rng(0).integers(2**63, size=n_labels, dtype=np.uint64)
