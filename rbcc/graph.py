"""A directed acyclic graph over label columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any

import numpy as np

Edge = tuple[int, int]


@dataclass(frozen=True)
class LabelDag:
    """`parents[k]` lists label k's parents in column order, which is how a network reads them."""

    parents: tuple[tuple[int, ...], ...]

    @classmethod
    def from_edges(cls, edges: Iterable[Edge], n_labels: int) -> "LabelDag":
        parents: list[set[int]] = [set() for _ in range(n_labels)]
        for parent, child in edges:
            parents[child].add(int(parent))
        return cls(tuple(tuple(sorted(group)) for group in parents))

    @property
    def edges(self) -> list[Edge]:
        return sorted((p, child) for child, group in enumerate(self.parents) for p in group)

    def order(self) -> list[int]:
        """The labels, parents first."""
        return list(TopologicalSorter(dict(enumerate(self.parents))).static_order())

    def among(self, labels: Sequence[int] | np.ndarray) -> "LabelDag":
        """The graph over `labels` alone, renumbered from 0."""
        new = {int(label): position for position, label in enumerate(labels)}
        kept = [(new[p], new[c]) for p, c in self.edges if p in new and c in new]
        return LabelDag.from_edges(kept, len(new))

    def parent_matrix(self) -> np.ndarray:
        """(labels, most parents) columns of each label's parents, padded with -1."""
        matrix = np.full((len(self.parents), max(1, *map(len, self.parents))), -1)
        for label, group in enumerate(self.parents):
            matrix[label, : len(group)] = group
        return matrix


def check_edges(edges: Iterable[Any], n_labels: int, names: Sequence[str] = ()) -> list[Edge]:
    """Turn a user's (parent, child) pairs of columns or label names into checked column pairs."""

    def column(label: Any) -> int:
        if isinstance(label, Integral) and 0 <= int(label) < n_labels:
            return int(label)
        if isinstance(label, str) and label in names:
            return names.index(label)
        known = f"columns 0 to {n_labels - 1}" + (f", named {list(names)}" if names else "")
        raise ValueError(f"The DAG names an unknown label, {label!r}. The labels are {known}.")

    checked = []
    for edge in edges:
        if not isinstance(edge, list | tuple | np.ndarray) or len(edge) != 2:
            raise ValueError(f"A DAG is a list of (parent, child) pairs, but it holds {edge!r}.")
        checked.append((column(edge[0]), column(edge[1])))
    dag = LabelDag.from_edges(checked, n_labels)
    try:
        dag.order()
    except CycleError as error:
        cycle = " → ".join(names[label] if names else str(label) for label in error.args[1])
        raise ValueError(f"The DAG has a cycle: {cycle}.") from None
    return dag.edges
