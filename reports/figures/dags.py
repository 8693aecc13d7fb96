"""A label DAG as an arc diagram: a row for each label, so no name can cover another."""

from collections import Counter

import networkx as nx
import numpy as np

from chainforest.drawing.names import fitted, text_width
from chainforest.drawing.styling import MUTED
from reports.figures.canvas import COLOURS, WIDTH, Picture
from reports.tables.dags import Dag

MOST_LABELS = 80
NARROWEST_ARCS, WIDEST_ARCS, NUMBER, GAP = 90, 170, 28, 10  # pixels


def dag_figure(dag: Dag, dataset: str) -> Picture | None:
    """Parents stand above their children, and a row ends with the numbers of its parents."""
    if not dag.edges:
        return None
    degrees = Counter(label for edge in dag.edges for label in edge)
    graph = nx.DiGraph(dag.edges)
    graph.remove_nodes_from(label for label, _ in degrees.most_common()[MOST_LABELS:])
    order = _short_arc_order(graph)
    row = {label: place for place, label in enumerate(order)}
    parents = [_numbers([row[parent] + 1 for parent in graph.pred[label]]) for label in order]
    pitch = 26 if len(order) <= 15 else 18
    room = WIDTH - NUMBER - GAP - max(map(text_width, parents))
    names = [fitted(label, room - NARROWEST_ARCS) for label in order]
    names_width = max(map(text_width, names))
    spine = min(room - names_width, WIDEST_ARCS)
    longest = max((row[child] - row[parent] for parent, child in graph.edges), default=1)
    title = f"{dataset}: label DAG by {dag.learner}, {dag.residual}, {dag.max_parents} parents"
    note = (
        f"Only the {MOST_LABELS} most connected of {len(degrees):,} linked labels are drawn, with "
        "the edges among them."
    )
    picture = Picture(title, note=note if len(degrees) > MOST_LABELS else "")
    with picture.diagram(pitch * len(order)) as axes:
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        heights = pitch * (np.arange(len(order)) + 0.5)
        colours = [
            COLOURS[row[label] % len(COLOURS)] if graph.succ[label] else MUTED for label in order
        ]
        for parent, child in graph.edges:
            start, end = heights[row[parent]], heights[row[child]]
            reach = (spine - 12) * ((row[child] - row[parent]) / max(longest, 6)) ** 0.7
            bend = spine - 8 - reach * 4 / 3  # a cubic curve gets 3/4 of the way to its controls
            corners = [(spine, start), (bend, start), (bend, end), (spine - 10, end)]
            is_steady = 2 * dag.found_in[parent, child] > dag.splits
            arc = PathPatch(
                Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3]),
                fill=False,
                color=colours[row[parent]],
                linestyle="-" if is_steady else "--",
                clip_on=False,
            )
            axes.add_artist(arc)
        children = [heights[row[label]] for label in order if graph.pred[label]]
        axes.plot([spine - 8] * len(children), children, ">", color=MUTED, markersize=5)
        axes.scatter([spine] * len(order), heights, s=45, c=colours, linewidths=0, zorder=3)
        for number, (y, name, numbers) in enumerate(zip(heights, names, parents, strict=True), 1):
            axes.text(spine + NUMBER - 5, y + 4, str(number), ha="right", color=MUTED, size=12)
            axes.text(spine + NUMBER, y + 4, name)
            if numbers:
                axes.text(spine + NUMBER + names_width + GAP, y + 4, numbers, color=MUTED, size=12)
    return picture


def _short_arc_order(graph: nx.DiGraph) -> list[str]:
    """A topological order in which a label follows its last parent as soon as it can."""
    size = {label: len(nx.descendants(graph, label)) for label in graph}
    waiting = dict(graph.in_degree)
    ready = sorted((label for label in graph if not waiting[label]), key=size.__getitem__)
    order = []
    while ready:
        order.append(ready.pop())
        # Small branches come first, so that the arcs which pass them are short.
        for child in sorted(graph.succ[order[-1]], key=size.__getitem__, reverse=True):
            waiting[child] -= 1
            if not waiting[child]:
                ready.append(child)
    return order


def _numbers(parents: list[int]) -> str:
    shown = ", ".join(map(str, sorted(parents)[:4])) + ("…" if len(parents) > 4 else "")
    return f"← {shown}" if parents else ""
