"""Decoding for the order-free chain, where a set's probability is a sum over its orders."""

import math

import numpy as np
import torch
from torch import Tensor

from rbcc.decoding.decoders import MARGINAL_SAMPLES, Decoder, joined, row_groups
from rbcc.decoding.ranking import Candidates, Ranked, best_per_row
from rbcc.networks.features import Features
from rbcc.networks.operations import to_index

MOST_LABELS = 6
SEEN_WIDTH = 16


class OrderFreeDecoder(Decoder):
    """Beams over emitted sequences. Sequences that end in the same set add up."""

    def obstacle(self) -> str | None:
        if self.n_labels <= MOST_LABELS:
            return None
        return (
            f"{self.n_labels} labels are too wide for a sum over every order of every set "
            f"(the limit is {MOST_LABELS} labels)"
        )

    def beam(self, x: Features, n_rows: int, k: int, width: int) -> Ranked:
        return self._rank(x, n_rows, k, width, only_seen=False)

    def seen(self, x: Features, n_rows: int, k: int) -> Ranked:
        return self._rank(x, n_rows, k, max(k, SEEN_WIDTH), only_seen=True)

    def exact(self, x: Features, n_rows: int, k: int) -> Ranked:
        return self._rank(x, n_rows, k, self._every_sequence(), only_seen=False)

    def marginals(self, x: Features, n_rows: int) -> np.ndarray:
        sampled = bool(self.obstacle())
        width = MARGINAL_SAMPLES if sampled else self._every_sequence()
        marginals, projected = np.zeros((n_rows, self.n_labels)), self.network.project(x)
        for rows in row_groups(np.full(n_rows, width)):
            found = self._search(projected[rows], width, only_seen=False, sampled=sampled)
            np.add.at(marginals, rows[found.rows], np.exp(found.scores)[:, None] * found.sets)
        return marginals

    def _every_sequence(self) -> int:
        return 2 * math.factorial(self.n_labels)

    def _rank(self, x: Features, n_rows: int, k: int, width: int, only_seen: bool) -> Ranked:
        projected = self.network.project(x)
        return joined(
            self._search(projected[rows], width, only_seen).best(len(rows), k)
            for rows in row_groups(np.full(n_rows, width))
        )

    def _search(
        self, projected: Tensor, width: int, only_seen: bool, sampled: bool = False
    ) -> Candidates:
        """With `sampled`, a score is the log of a sequence's share of `width` seeded draws."""
        random = np.random.default_rng(0)
        network, device, stop = self.network, self.network.device, self.n_labels
        n_rows, last, state = len(projected), None, None
        rows, scores = np.arange(n_rows), np.zeros(n_rows)
        emitted, finished = np.zeros((n_rows, stop + 1), bool), []
        while len(rows):
            index, mask = to_index(rows, device), torch.as_tensor(emitted, device=device)
            logits, after = network.step(projected[index], last, mask[:, None], state)
            members = logits.double().log_softmax(dim=2).logsumexp(dim=1).cpu().numpy()
            extended = scores[:, None] + members - math.log(network.count)
            if only_seen:
                extended[~self._leads_to_seen(emitted[:, :stop])] = -np.inf
            if sampled:
                extended = _share_out(rows, scores, extended, random.random(width))
            kept, _ = best_per_row(rows.repeat(stop + 1), extended.ravel(), width)
            origins, symbols = np.divmod(kept, stop + 1)
            rows, emitted, scores = rows[origins], emitted[origins], extended.ravel()[kept]
            done = symbols == stop
            finished.append((rows[done], emitted[done, :stop], scores[done]))
            rows, emitted, scores = rows[~done], emitted[~done], scores[~done]
            emitted[np.arange(len(rows)), symbols[~done]] = True
            last = to_index(symbols[~done, None], device)
            state = after.index_select(0, to_index(origins[~done], device))
        return _merge_orders(*map(np.concatenate, zip(*finished, strict=True)))

    def _leads_to_seen(self, emitted: np.ndarray) -> np.ndarray:
        """(candidates, symbols): whether emitting the symbol can still end in a seen set."""
        _, first, places = np.unique(
            np.packbits(emitted, axis=1), axis=0, return_index=True, return_inverse=True
        )
        sets, seen = emitted[first].astype(np.float32), self.seen_sets.astype(np.float32)
        sizes = sets.sum(axis=1, keepdims=True)
        within = sets @ seen.T == sizes
        complete = (within & (seen.sum(axis=1) == sizes)).any(axis=1)
        return np.column_stack([within @ seen > 0, complete])[places]


def _merge_orders(rows: np.ndarray, sets: np.ndarray, scores: np.ndarray) -> Candidates:
    keys = np.column_stack([rows, np.packbits(sets, axis=1)])
    _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    totals = np.full(len(first), -np.inf)
    np.logaddexp.at(totals, places, scores)
    return Candidates(rows[first], sets[first].astype(np.uint8), totals)


def _share_out(
    rows: np.ndarray, before: np.ndarray, extended: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Split each candidate's draws among its next symbols, by randomised rounding."""
    draws = np.round(np.exp(before) * len(shifts))[:, None]
    cumulative = np.cumsum(np.exp(extended - before[:, None]), axis=1)
    shift = shifts[np.arange(len(rows)) - np.searchsorted(rows, rows), None]
    counts = np.diff(np.floor(draws * (cumulative / cumulative[:, -1:]) + shift), prepend=0, axis=1)
    with np.errstate(divide="ignore"):
        return np.log(counts / len(shifts))
