"""Exact inference by variable elimination, at a cost exponential in the DAG's width alone."""

from collections.abc import Callable
from functools import reduce
from itertools import combinations

import numpy as np

from rbcc.graph import LabelDag

Scope = tuple[int, ...]


class Elimination:
    """A DAG's elimination order, and inference over tables with axes (rows, *parents, label)."""

    def __init__(self, dag: LabelDag) -> None:
        self.families = [(*parents, label) for label, parents in enumerate(dag.parents)]
        # A clique starts with the label that it eliminates; the rest are its neighbours then.
        self.cliques = _cliques(self.families)
        self.turn = {clique[0]: turn for turn, clique in enumerate(self.cliques)}
        self.width = max(map(len, self.cliques)) - 1
        self.cells = sum(2 ** len(clique) for clique in self.cliques)

    def best(self, tables: list[np.ndarray], k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k most probable sets as (rows, k, labels), and their (rows, k) log-probabilities."""
        regrets, best_score = self._eliminate(tables, np.maximum)
        n_rows = len(best_score)
        sets, scores = np.zeros((n_rows, 1, len(tables)), np.uint8), best_score[:, None]
        rows = np.arange(n_rows)[:, None]
        # A prefix is scored by its best completion, so a beam of k loses none of the k best.
        for (label, *decided), regret in zip(self.cliques[::-1], regrets[::-1], strict=True):
            given = [sets[:, :, other] for other in decided]
            extended = np.hstack([scores + regret[(rows, value, *given)] for value in (0, 1)])
            kept = np.argsort(-extended, axis=1, kind="stable")[:, :k]
            values, origins = np.divmod(kept, scores.shape[1])
            sets, scores = sets[rows, origins], extended[rows, kept]
            sets[:, :, label] = values
        return sets, scores

    def marginals(self, tables: list[np.ndarray]) -> np.ndarray:
        """(rows, labels) of P(label = 1)."""
        conditionals, total = self._eliminate(tables, np.logaddexp)
        marginals = np.empty((len(total), len(tables)))
        joints: dict[Scope, np.ndarray] = {}
        for clique, conditional in zip(self.cliques[::-1], conditionals[::-1], strict=True):
            joint = np.exp(conditional)
            if shared := clique[1:]:
                wider = self.cliques[self._first_turn(shared)]
                others = tuple(1 + axis for axis, label in enumerate(wider) if label not in shared)
                scope = tuple(label for label in wider if label in shared)
                joint = joint * _align(joints[wider].sum(axis=others), scope, clique)
            joints[clique] = joint
            marginals[:, clique[0]] = joint[:, 1].reshape(len(total), -1).sum(axis=1)
        return marginals

    def _eliminate(
        self, tables: list[np.ndarray], merge: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each clique's log-table less its message, and each row's total."""
        buckets: list[list[tuple[np.ndarray, Scope]]] = [[] for _ in self.cliques]
        for table, family in zip(tables, self.families, strict=True):
            buckets[self._first_turn(family)].append((table, family))
        remainders, total = [], np.zeros(len(tables[0]))
        for clique, bucket in zip(self.cliques, buckets, strict=True):
            joint = reduce(np.add, (_align(table, scope, clique) for table, scope in bucket))
            message = merge(joint[:, 0], joint[:, 1])
            remainders.append(joint - message[:, None])
            if clique[1:]:
                buckets[self._first_turn(clique[1:])].append((message, clique[1:]))
            else:
                total += message
        return remainders, total

    def _first_turn(self, scope: Scope) -> int:
        return min(self.turn[label] for label in scope)


def _align(table: np.ndarray, scope: Scope, target: Scope) -> np.ndarray:
    """View a table over `scope` so that it broadcasts against one over `target`."""
    axes = [1 + scope.index(label) for label in target if label in scope]
    missing = [1 + axis for axis, label in enumerate(target) if label not in scope]
    return np.expand_dims(table.transpose(0, *axes), missing)


def _cliques(families: list[Scope]) -> list[Scope]:
    """Eliminate first the label that joins the fewest strangers (the min-fill rule)."""
    neighbours: dict[int, set[int]] = {family[-1]: set() for family in families}

    def join(labels: Scope) -> None:
        for label in labels:
            neighbours[label] |= set(labels) - {label}

    def fill(label: int) -> tuple[int, int, int]:
        strangers = sum(b not in neighbours[a] for a, b in combinations(neighbours[label], 2))
        return strangers, len(neighbours[label]), label

    for family in families:
        join(family)
    cliques = []
    while neighbours:
        fewest = min(map(len, neighbours.values()))
        label = min((k for k, near in neighbours.items() if len(near) <= fewest + 4), key=fill)
        rest = tuple(sorted(neighbours.pop(label)))
        for other in rest:
            neighbours[other].discard(label)
        join(rest)
        cliques.append((label, *rest))
    return cliques
