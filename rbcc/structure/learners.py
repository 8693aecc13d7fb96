"""Hill climbing, PC and Chow-Liu: pgmpy's searches over our own statistics.

Nodes are column numbers. Integers hash alike in every process, so no graph depends on
PYTHONHASHSEED, and no user's label name reaches pgmpy.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from rbcc.graph import Edge
from rbcc.structure.statistics import Statistics

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    from pgmpy.causal_discovery import PC, HillClimbSearch
    from pgmpy.estimators import TreeSearch
    from pgmpy.structure_score import BaseStructureScore

RESTARTS = 20
PC_SIGNIFICANCE = 0.01
PC_CONDITIONING_LABELS = 3

Operation = tuple[tuple[str, Edge], float]


def hill_climb(statistics: Statistics, max_parents: int) -> list[Edge]:
    """Climb the BIC. Then, several times, disturb the best DAG so far and climb again."""
    score, nodes = _CachedScore(statistics), _columns_only(statistics)
    random = np.random.default_rng(0)

    def climb(start: Any) -> Any:
        search = _VectorisedHillClimb(
            score, start, max_indegree=max_parents, return_type="dag", show_progress=False
        )
        return search.fit(nodes).causal_graph_

    best = climb(None)
    for _ in range(RESTARTS):
        start = best.copy()
        cut_off = random.choice(statistics.n_labels, 2, replace=False).tolist()
        start.remove_edges_from([*start.in_edges(cut_off), *start.out_edges(cut_off)])
        _reverse_covered_edges(start, random)
        found = climb(start)
        if score.score(found) > score.score(best) - 1e-6:
            best = found
    return list(best.edges())


def pc(statistics: Statistics, max_parents: int) -> list[Edge]:
    """PC's skeleton, oriented as PC says wherever that keeps it acyclic and within the cap."""

    def independent(first: int, second: int, given: Iterable[int], **_: Any) -> bool:
        return statistics.p_value(first, second, tuple(given)) >= PC_SIGNIFICANCE

    search = PC(
        variant="orig",  # the only variant that stops at an edge's first separating set
        ci_test=independent,
        max_cond_vars=PC_CONDITIONING_LABELS,
        n_jobs=1,
        show_progress=False,
    )
    pattern = search.fit(_columns_only(statistics)).causal_graph_
    # Pointing undirected edges away from one root adds no collider that PC did not find.
    undirected = nx.Graph(sorted(pattern.undirected_edges))
    rank = {label: place for place, label in enumerate(nx.dfs_preorder_nodes(undirected))}
    wanted = [*pattern.directed_edges]
    wanted += [(a, b) if rank[a] < rank[b] else (b, a) for a, b in undirected.edges]
    strength = statistics.mutual_information()
    graph = nx.empty_graph(statistics.n_labels, nx.DiGraph)
    for edge in sorted(wanted, key=lambda edge: (-strength[edge], edge)):
        for parent, child in (edge, edge[::-1]):
            if graph.in_degree(child) < max_parents and not nx.has_path(graph, child, parent):
                graph.add_edge(parent, child)
                break
    return list(graph.edges)


def chow_liu(statistics: Statistics, max_parents: int) -> list[Edge]:
    """The spanning tree of greatest mutual information. No label has more than one parent."""
    # pgmpy reads a weight of zero as no edge, and drops the labels that this cuts off.
    weights = np.maximum(statistics.mutual_information(), 1e-12)
    tree = TreeSearch(_columns_only(statistics), n_jobs=1).estimate(
        edge_weights_fn=lambda a, b: weights[a.name, b.name], show_progress=False
    )
    return list(tree.edges())


BY_NAME: dict[str, Callable[[Statistics, int], list[Edge]]] = {
    "hill-climb": hill_climb,
    "pc": pc,
    "chow-liu": chow_liu,
}


def _columns_only(statistics: Statistics) -> pd.DataFrame:
    """pgmpy takes the nodes from a frame and scans its every cell; the data is in `statistics`."""
    return pd.DataFrame(np.repeat([[0], [1]], statistics.n_labels, axis=1))


def _reverse_covered_edges(graph: Any, random: np.random.Generator) -> None:
    """Reversing an edge whose ends share all other parents keeps the score and the cap."""
    edges = sorted(graph.edges())
    for position in random.permutation(len(edges)):
        parent, child = edges[position]
        covered = set(graph.predecessors(child)) == {parent, *graph.predecessors(parent)}
        if covered and random.random() < 0.5:
            graph.remove_edge(parent, child)
            graph.add_edge(child, parent)


class _CachedScore(BaseStructureScore):
    def __init__(self, statistics: Statistics) -> None:
        super().__init__(_columns_only(statistics))
        self.statistics = statistics
        self.gains = cache(self._gains)

    def _local_score(self, variable: int, parents: tuple[int, ...]) -> float:
        return self.statistics.score(variable, parents)

    def _gains(self, child: int, parents: tuple[int, ...]) -> np.ndarray:
        """For every label, what the score gains if it joins the child's parents or leaves them."""
        scores = self.statistics.scores_with_one_more(child, parents)
        for parent in parents:
            scores[parent] = self.local_score(child, tuple(p for p in parents if p != parent))
        # Rounding makes ties exact, so that they break alike on every machine.
        return np.round(scores - self.local_score(child, parents), 7)


class _VectorisedHillClimb(HillClimbSearch):
    """Offers pgmpy's loop the best move of each kind, without a path search per pair of labels."""

    def _legal_operations_dag(
        self, model: Any, scoring_method: Any, tabu_list: Any, max_indegree: int, **_: Any
    ) -> Iterator[Operation]:
        size = len(self.variables_)
        edge, reaches = np.zeros((size, size), bool), np.eye(size, dtype=bool)
        detour, gain = np.zeros((size, size), bool), np.empty((size, size))
        for child in nx.topological_sort(model):
            parents = sorted(model.predecessors(child))
            gain[:, child] = scoring_method.gains(child, tuple(parents))
            if parents:
                routes = reaches[:, parents].sum(axis=1)
                edge[parents, child] = True
                reaches[:, child] |= routes > 0
                detour[:, child] = routes > 1
        has_room = edge.sum(axis=0) < max_indegree
        moves = {
            "+": np.where(~edge & ~reaches.T & has_room, gain, -np.inf),
            "-": np.where(edge, gain, -np.inf),
            "flip": np.where(edge & ~detour & has_room[:, None], gain + gain.T, -np.inf),
        }
        for kind, (parent, child) in tabu_list:
            moves[kind][parent, child] = -np.inf
            if kind == "flip":
                moves[kind][child, parent] = -np.inf
        for kind, gains in moves.items():
            parent, child = divmod(int(gains.argmax()), size)
            yield (kind, (parent, child)), float(gains[parent, child])
