import networkx as nx
import numpy as np
import pytest

from chainforest.drawing.names import fitted, text_width
from reports.figures.dags import _short_arc_order
from reports.figures.speed import MARKER, _label_positions


@pytest.mark.parametrize("stem", ["i" * 500, "WIDE_" * 9, "猫" * 30, "two\nlines " * 6])
def test_long_names_fit_and_still_differ(stem):
    first, second = (fitted(stem + ending, 150) for ending in "12")
    assert first != second
    assert first.isprintable()
    assert 100 < text_width(first) <= 150


def test_every_parent_stands_above_its_children():
    random = nx.gnp_random_graph(53, 0.08, seed=0)
    graph = nx.DiGraph((f"l{max(edge)}", f"l{min(edge)}") for edge in random.edges)
    order = _short_arc_order(graph)
    assert sorted(order) == sorted(graph)
    assert all(order.index(parent) < order.index(child) for parent, child in graph.edges)


def test_the_numbers_of_25_equal_methods_do_not_overlap():
    spots = _label_positions(np.full((25, 2), 0.85))
    gaps = np.linalg.norm((spots[:, None] - spots) / MARKER, axis=2)
    assert np.sort(gaps, axis=1)[:, 1].min() > 0.9
    assert ((spots > 0) & (spots < 1)).all()
