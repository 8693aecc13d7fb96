"""What the pool's workers refuse for lack of memory. Their work runs here, without Ray."""

from types import SimpleNamespace

import pytest
import ray

from chainforest.core.target import Target
from cluster.devices import Hardware
from cluster.stacking_pool import _assemble, _bare, _forest_key, _grow_piece
from stacking import CascadeClassifier, ForestClassifier, memory
from stacking.base import layer_bytes
from tests.generators import classed_rows

X, y = classed_rows()
ROWS = SimpleNamespace(
    context=None,
    feature_seconds=0.0,
    training=lambda: (X, y),
    held_out=lambda: X,
    target=Target(range(3), is_multi_label=False),
)
FOREST = ForestClassifier(n_estimators=4)


@pytest.fixture(autouse=True)
def _node_of_four_cpus_with_room_for_two_forests(monkeypatch):
    room = 2.5 * layer_bytes(FOREST.begin(X, y))
    nodes = [{"NodeID": name, "Resources": {"CPU": n}} for name, n in (("far", 64), ("here", 4))]
    monkeypatch.setattr(memory, "machine_bytes", lambda: room)
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    context = SimpleNamespace(get_node_id=lambda: "here")
    monkeypatch.setattr(ray, "get_runtime_context", lambda: context)


def grow(estimator, workers):
    return _grow_piece((_bare(estimator), estimator.first_forest(), ROWS, workers), range(4))


def test_a_shared_forests_folds_count():
    grow(CascadeClassifier(n_estimators=4, folds=0), workers=1)
    with pytest.raises(MemoryError, match="this machine has"):
        grow(CascadeClassifier(n_estimators=4, folds=10), workers=1)


@pytest.mark.parametrize(
    "work", [grow, lambda forest, workers: _assemble(forest, Hardware(), ROWS, [], False, workers)]
)
def test_the_workers_of_a_node_share_its_memory(work):
    work(FOREST, 2)
    with pytest.raises(MemoryError, match=r"machine's 4 workers.*lower --workers"):
        work(FOREST, 68)
    work(ForestClassifier(n_estimators=4, max_memory_gb=1), 68)
    FOREST.fit(X, y)


def test_one_fits_limit_does_not_refuse_anothers_forest():
    assert _forest_key(ForestClassifier(max_memory_gb=1e-9), "") != _forest_key(
        ForestClassifier(), ""
    )
