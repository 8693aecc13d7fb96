"""Combiners for labels: stacked marginals, a chain on them, pooled sets, and the last two mixed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from chainforest.core.outputs import LabelSets, Outputs, Truth
from chainforest.ensemble.chain import BEAM_WIDTH, Chain
from chainforest.ensemble.judging import Judge
from chainforest.ensemble.marginals import Marginals, pooled_logits, shared_weights
from chainforest.ensemble.opinions import Opinions
from chainforest.ensemble.sets import Candidates, SeenSets

COMBINERS = ("sets", "chain", "marginals")
OF_SETS = 0.5  # the candidate sets' share of a label's probability
UNREACHED = 1e-3  # the probability that a loss gives a set that is no candidate


@dataclass(frozen=True, eq=False)
class LabelCombination:
    """`uses` says whether the sets and the chain decide. With neither, each label decides alone."""

    marginals: Marginals
    chain: Chain
    seen: SeenSets
    set_weights: np.ndarray
    uses: np.ndarray

    def outputs(self, opinions: Opinions) -> Outputs:
        logits, (uses_sets, uses_chain) = self.marginals.logits(opinions.probabilities), self.uses
        beams = self.chain.likeliest(logits) if uses_chain else None
        if beams is not None and not uses_sets:
            return _chained(logits, beams, self.chain.log_probabilities(logits, beams))
        if not uses_sets:
            return _unchained(logits)
        found = Candidates.of(opinions, logits, self.seen, beams)
        logs = self.chain.log_probabilities(logits, found.sets)
        if uses_chain:
            found = found.with_term(logs)
        return _pooled(logits, found, found.probabilities(self.set_weights), logs)

    @property
    def member_weights(self) -> np.ndarray:
        """In the pooled marginals."""
        return self.marginals.shared[:-1]


def may_drop(opinions: Opinions, truth: Truth) -> np.ndarray:
    return np.ones(opinions.n_members, bool)


def pooled_loss(opinions: Opinions, truth: Truth) -> float:
    """Of the labels and of the sets, since a member may help with either alone."""
    h, Y = opinions.probabilities, truth.y
    logits = pooled_logits(h, shared_weights(h, truth))
    found = Candidates.of(opinions, logits, SeenSets.learn(truth), truth=truth)
    given = (found.probabilities(found.weights(truth)) * found.is_true(Y)).sum(axis=1)
    by_label = log_expit(np.where(Y, logits, -logits)).sum(axis=1)
    return float(-truth.mean(by_label + np.log(given + UNREACHED)))


def candidates(
    opinions: Opinions, judge: Judge, parts: list[np.ndarray], allowed: Sequence[str]
) -> dict[str, tuple[LabelCombination, Outputs]]:
    """The mix, then each combiner alone, with what it says of rows that it did not learn from.

    Each step learns from the out-of-fold outputs of the step before.
    """
    splits = [(is_held if is_held.all() else ~is_held, is_held) for is_held in parts]
    h, truth = opinions.probabilities, judge.truth
    logits = np.empty(truth.y.shape, np.float32)
    for learned, held in splits:
        logits[held] = Marginals.learn(h[learned], truth.rows(learned)).logits(h[held])
    chains = [Chain.learn(logits[learned], truth.rows(learned)) for learned, _ in splits]
    order = np.argsort(np.concatenate([np.flatnonzero(held) for held in parts]))
    pairs = list(zip(chains, parts, strict=True))
    beams = np.concatenate([chain.likeliest(logits[held]) for chain, held in pairs])[order]
    whole = Marginals.learn(h, truth), Chain.learn(logits, truth), SeenSets.learn(truth)

    def chain_logs(sets: np.ndarray) -> np.ndarray:
        logs = [chain.log_probabilities(logits[at], sets[at]) for chain, at in pairs]
        return np.concatenate(logs)[order]

    def pooled(with_chain: bool) -> tuple[LabelCombination, Outputs]:
        found = Candidates.of(opinions, logits, whole[2], beams if with_chain else None, truth)
        logs = chain_logs(found.sets)
        if with_chain:
            found = found.with_term(logs)
        chances = np.empty(found.offsets.shape)
        for learned, held in splits:
            chances[held] = found.probabilities(found.weights(truth, learned))[held]
        combination = LabelCombination(*whole, found.weights(truth), np.array([True, with_chain]))
        return combination, _pooled(logits, found, chances, logs)

    def alone(name: str) -> tuple[LabelCombination, Outputs]:
        if name == "sets":
            return pooled(with_chain=False)
        combination = LabelCombination(*whole, np.empty(0), np.array([False, name == "chain"]))
        if name == "chain":
            return combination, _chained(logits, beams, chain_logs(beams))
        return combination, _unchained(logits)

    mix = {"mix": pooled(with_chain=True)} if {"sets", "chain"} <= {*allowed} else {}
    return mix | {name: alone(name) for name in allowed}


def _unchained(logits: np.ndarray) -> Outputs:
    return Outputs((logits > 0).astype(np.uint8), expit(logits))


def _chained(logits: np.ndarray, beams: np.ndarray, logs: np.ndarray) -> Outputs:
    return Outputs(beams[:, 0], expit(logits), label_sets=_likeliest(beams, np.exp(logs)))


def _pooled(
    logits: np.ndarray, found: Candidates, chances: np.ndarray, chain_logs: np.ndarray
) -> Outputs:
    """`chances` take it that the true set is a candidate. The chain says how likely that is."""
    sets = found.sets
    reach = np.exp(chain_logs + found.offsets).sum(axis=1, keepdims=True).clip(max=1)
    of_sets = (chances[:, None].astype(np.float32) @ sets)[:, 0].clip(0, 1)
    probabilities = OF_SETS * of_sets + (1 - OF_SETS) * expit(logits)
    decisions = sets[np.arange(len(sets)), chances.argmax(axis=1)]
    return Outputs(decisions, probabilities, label_sets=_likeliest(sets, reach * chances))


def _likeliest(sets: np.ndarray, chances: np.ndarray) -> LabelSets:
    """Always `BEAM_WIDTH` to a row, so that those of different combiners can be joined."""
    lacking = [(0, 0), (0, max(BEAM_WIDTH - chances.shape[1], 0))]
    sets, chances = np.pad(sets, [*lacking, (0, 0)]), np.pad(chances, lacking)
    best = np.arange(len(sets))[:, None], np.argsort(-chances, kind="stable")[:, :BEAM_WIDTH]
    members = sparse.csr_array(sets[best].reshape(-1, sets.shape[2]))
    return LabelSets(members, chances[best].astype(np.float32))
