"""The four decoders and the marginals, for networks that decide every label in turn.

Each works through its rows in groups whose size follows from the work per row, so the working
memory is bounded whatever the number of rows.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rbcc.decoding.conditionals import ChainConditionals, Conditionals, DagConditionals
from rbcc.decoding.elimination import Elimination
from rbcc.decoding.ranking import Ranked, best_of, prefer_seen, unseen_weight
from rbcc.decoding.search import beam_search, forward_marginals, prefix_tree
from rbcc.decoding.tables import Tables
from rbcc.networks.features import Features

STATES_AT_ONCE = 8192
CELLS_AT_ONCE = 2**22
WIDEST_DAG = 15
MOST_PARENTS = 10
LONGEST_CHAIN = 10
MARGINAL_SAMPLES = 256
FIRST_PASS_WIDTH = 3
ROUNDING_SLACK = 1e-3


def row_groups(costs: np.ndarray) -> Iterator[np.ndarray]:
    """Split rows into runs that hold about `STATES_AT_ONCE` network states each."""
    runs = np.cumsum(costs) // STATES_AT_ONCE
    yield from np.split(np.arange(len(costs)), np.flatnonzero(np.diff(runs)) + 1)


def joined(groups: Iterable[Ranked]) -> Ranked:
    sets, scores = zip(*groups, strict=True)
    return np.concatenate(sets), np.concatenate(scores)


class Decoder:
    """Ranks label sets as (rows, k, labels) with (rows, k) log-probabilities, best first."""

    def __init__(self, network: Any, seen_sets: np.ndarray) -> None:
        self.network, self.seen_sets = network, seen_sets
        self.n_labels, self.known = seen_sets.shape[1], set(map(bytes, seen_sets))

    def auto(self, x: Features, n_rows: int, k: int, width: int, novelty: float) -> Ranked:
        """The best seen sets, unless an unseen one outweighs them."""
        seen = self.seen(x, n_rows, k)
        if not novelty:
            return seen
        free = self.beam(x, n_rows, k, width) if self.obstacle() else self.exact(x, n_rows, k)
        return prefer_seen(seen, free, self.known, novelty)

    def obstacle(self) -> str | None:
        """Why exact inference is out of reach, if it is."""
        raise NotImplementedError

    def beam(self, x: Features, n_rows: int, k: int, width: int) -> Ranked:
        raise NotImplementedError

    def seen(self, x: Features, n_rows: int, k: int) -> Ranked:
        raise NotImplementedError

    def exact(self, x: Features, n_rows: int, k: int) -> Ranked:
        raise NotImplementedError

    def marginals(self, x: Features, n_rows: int) -> np.ndarray:
        raise NotImplementedError


class ChainDecoder(Decoder):
    def obstacle(self) -> str | None:
        if self.n_labels <= LONGEST_CHAIN:
            return None
        return (
            f"a chain of {self.n_labels} labels is too wide, since each label depends on all "
            f"before it (the limit is {LONGEST_CHAIN} labels)"
        )

    def conditionals(self, x: Features) -> Conditionals:
        return ChainConditionals(self.network, x)

    def beam(self, x: Features, n_rows: int, k: int, width: int) -> Ranked:
        return self._search(self.conditionals(x), np.full(n_rows, width), k, width)

    def seen(self, x: Features, n_rows: int, k: int) -> Ranked:
        conditionals = self.conditionals(x)
        allowed = prefix_tree(self.seen_sets, conditionals.order)
        return self._branch_and_bound(conditionals, n_rows, k, len(self.seen_sets), allowed)

    def exact(self, x: Features, n_rows: int, k: int) -> Ranked:
        return self._branch_and_bound(self.conditionals(x), n_rows, k, 2**self.n_labels, None)

    def marginals(self, x: Features, n_rows: int) -> np.ndarray:
        samples = MARGINAL_SAMPLES if self.obstacle() else None
        conditionals, costs = self.conditionals(x), np.full(n_rows, samples or 2**self.n_labels)
        return np.vstack([forward_marginals(conditionals, r, samples) for r in row_groups(costs)])

    def _branch_and_bound(
        self, conditionals: Conditionals, n_rows: int, k: int, n_sets: int, allowed: Any
    ) -> Ranked:
        """A prefix less probable than the k-th set of a quick beam cannot lead to the best k."""
        width = max(k, FIRST_PASS_WIDTH)
        _, scores = self._search(conditionals, np.full(n_rows, width), k, width, allowed)
        floors = scores[:, -1] * (1 + ROUNDING_SLACK) - ROUNDING_SLACK
        survivors = np.exp(np.minimum(-floors, np.log(n_sets)))
        return self._search(conditionals, survivors, k, n_sets, allowed, floors)

    def _search(
        self,
        conditionals: Conditionals,
        costs: np.ndarray,
        k: int,
        width: int,
        allowed: Any = None,
        floors: np.ndarray | None = None,
    ) -> Ranked:
        def rank(rows: np.ndarray) -> Ranked:
            lowest = None if floors is None else floors[rows]
            return beam_search(conditionals, rows, width, allowed, lowest).best(len(rows), k)

        return joined(map(rank, row_groups(costs)))


class DagDecoder(ChainDecoder):
    """Unless the DAG is too wide, one pass of the networks gives tables that answer everything."""

    @cached_property
    def elimination(self) -> Elimination:
        return Elimination(self.network.dag)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.network, self.seen_sets)

    def obstacle(self) -> str | None:
        parents, width = self.network.parents.shape[1], self.elimination.width
        if width <= WIDEST_DAG and parents <= MOST_PARENTS:
            return None
        return (
            f"the DAG is too wide: its width is {width} and a label has {parents} parents "
            f"(the limits are {WIDEST_DAG} and {MOST_PARENTS}); a lower max_parents narrows it"
        )

    def conditionals(self, x: Features) -> DagConditionals:
        return DagConditionals(self.network, x)

    def seen(self, x: Features, n_rows: int, k: int) -> Ranked:
        if self.obstacle():
            return super().seen(x, n_rows, k)
        scores = map(self.tables.of_seen_sets, self._cells(x, n_rows))
        return joined(best_of(self.seen_sets, part, k) for part in scores)

    def exact(self, x: Features, n_rows: int, k: int) -> Ranked:
        return joined(self._exact(cells, k) for cells in self._cells(x, n_rows))

    def auto(self, x: Features, n_rows: int, k: int, width: int, novelty: float) -> Ranked:
        if self.obstacle() or not novelty:
            return super().auto(x, n_rows, k, width, novelty)
        return joined(self._auto(cells, k, novelty) for cells in self._cells(x, n_rows))

    def marginals(self, x: Features, n_rows: int) -> np.ndarray:
        if self.obstacle():
            return super().marginals(x, n_rows)
        tables = map(self.tables.by_label, self._cells(x, n_rows))
        return np.vstack([self.elimination.marginals(part) for part in tables])

    def _auto(self, cells: np.ndarray, k: int, novelty: float) -> Ranked:
        of_seen = self.tables.of_seen_sets(cells)
        sets, scores = best_of(self.seen_sets, of_seen, k)
        # No unseen set has more than the probability that the seen ones leave over.
        left_over = 1 - np.exp(of_seen).sum(axis=1) + 1e-9
        if (in_doubt := left_over * unseen_weight(novelty) > np.exp(scores[:, -1])).any():
            seen, free = (sets[in_doubt], scores[in_doubt]), self._exact(cells[in_doubt], k)
            sets[in_doubt], scores[in_doubt] = prefer_seen(seen, free, self.known, novelty)
        return sets, scores

    def _exact(self, cells: np.ndarray, k: int) -> Ranked:
        return self.elimination.best(self.tables.by_label(cells), k)

    def _cells(self, x: Features, n_rows: int) -> Iterator[np.ndarray]:
        cells = max(self.elimination.cells, len(self.seen_sets))
        cost = max(len(self.tables.labels), cells * STATES_AT_ONCE / CELLS_AT_ONCE)
        projected = self.network.project(x)
        for rows in row_groups(np.full(n_rows, cost)):
            yield self.tables.cells(projected[rows[0] : rows[-1] + 1])
