import asyncio
import os
import time
from collections import Counter
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass

import numpy as np
import pytest
import ray
from sklearn.base import clone

from chainforest.core.context import Context, with_weights
from chainforest.core.fit_arguments import context_arguments
from chainforest.core.target import Target
from cluster import stacking_pool
from cluster.attempts import Limits
from cluster.devices import Hardware
from cluster.pool import Pool
from cluster.resources import Capacity
from cluster.session import ClusterError
from stacking import CascadeClassifier, StackedForestClassifier
from tests.generators import classed_rows

pytestmark = pytest.mark.usefixtures("shared_ray")

MODELS = [
    CascadeClassifier("log", n_estimators=7, depth=3),
    CascadeClassifier("mean", n_estimators=7),
    StackedForestClassifier("svm", n_estimators=7),
    CascadeClassifier.paper("linear", n_estimators=7),
]
X, y = classed_rows(300, n_classes=5)


def on_the_pool(models, workers, given=None):
    """Each model's predictions, and how often each kind of work was sent to an actor."""

    @dataclass
    class Rows:
        key, target, context = "rows", Target(range(5), is_multi_label=False), given
        feature_seconds = 0.0

        def training(self):
            return X[:100], y[:100]

        def held_out(self):
            return X[100:]

    class CountingPool(Pool):
        def call(self, role, limits, work, *arguments):
            calls[work.__name__] += 1
            return super().call(role, limits, work, *arguments)

    async def fit_all():
        async with AsyncExitStack() as stack:
            stack.callback((pool := CountingPool(Capacity(workers, 0))).close)
            await stack.enter_async_context(pool)
            forests = stacking_pool.StackingPool(pool, Limits())
            for model in models:
                forests.expect(model, Rows.key)
            return await asyncio.gather(*(forests.fit(m, Hardware(), Rows(), 100) for m in models))

    calls = Counter()
    return [outcome.value.decisions for outcome in asyncio.run(fit_all())], calls


def without_ray(models, context=None):
    fitted = (clone(m).fit(X[:100], y[:100], **context_arguments(m, context)) for m in models)
    return [model.predict(X[100:]) for model in fitted]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_shared_first_forest_is_grown_once_and_changes_no_prediction(workers):
    predictions, calls = on_the_pool(MODELS, workers)
    np.testing.assert_array_equal(predictions, without_ray(MODELS))
    assert calls == {"_grow_piece": 1, "_assemble": 4}


def test_every_layer_of_a_large_cascade_is_split_among_idle_workers(monkeypatch):
    monkeypatch.setattr(stacking_pool, "SMALLEST_PIECE", 10)
    predictions, calls = on_the_pool(MODELS[:1], 2)
    np.testing.assert_array_equal(predictions, without_ray(MODELS[:1]))
    assert calls == {"_grow_piece": 6, "_assemble": 3}


def test_shared_and_split_forests_learn_from_weights_as_a_plain_fit_does(monkeypatch):
    monkeypatch.setattr(stacking_pool, "SMALLEST_PIECE", 10)
    context = Context(np.arange(100) // 4)
    weighted = with_weights(context, np.random.default_rng(0).integers(5, size=100))
    predictions, _ = on_the_pool(MODELS, 2, weighted)
    np.testing.assert_array_equal(predictions, without_ray(MODELS, weighted))
    assert np.not_equal(predictions, without_ray(MODELS, context)).any(axis=1).all()


def test_a_gpu_that_the_cluster_lacks_is_an_error():
    if Capacity(None, None).gpu_slots:
        pytest.skip("this machine has a GPU")
    with pytest.raises(ClusterError, match="no node of the cluster has both a GPU"):
        Capacity(None, 0.5).await_workers()


def test_one_actor_serves_dags_and_fits_and_idles_through_a_search():
    async def process(role):
        async with pool:
            return (await pool.call(role, Limits(), os.getpid)).value

    async def through_a_search():
        async with pool:
            pool.reserve(1)

    with closing(Pool(Capacity(1, 0))) as pool:
        processes = {asyncio.run(process(role)) for role in (pool.cpu, pool.dag)}
        asyncio.run(through_a_search())
        (only,) = processes | {asyncio.run(process(pool.cpu))}
    assert only not in (None, os.getpid())


def test_the_longest_work_that_waits_goes_first_and_equals_keep_their_order():
    async def starts():
        async with pool:
            calls = [pool.call(pool.cpu, Limits(), time.time, seconds=s) for s in (0, 2, 0, 9)]
            return [outcome.value for outcome in await asyncio.gather(*calls)]

    with closing(Pool(Capacity(1, 0))) as pool:
        assert np.argsort(asyncio.run(starts())).tolist() == [3, 1, 0, 2]


def test_the_workers_that_were_asked_for_are_demanded_only_once(monkeypatch):
    (capacity := Capacity(2, 0)).await_workers()
    shrunk = [{**node, "Resources": {"CPU": 1}} for node in ray.nodes()]
    monkeypatch.setattr(ray, "nodes", lambda: shrunk)
    capacity.await_workers()
    assert capacity.workers == 1
    with pytest.raises(ClusterError, match="needs 2 CPUs"):
        Capacity(2, 0).await_workers()


def test_a_ray_client_has_no_node_and_its_cluster_can_grow(monkeypatch):
    monkeypatch.setattr("ray._private.worker._global_node", None)
    assert not Capacity(1, 0).is_fixed


def test_an_error_of_the_watcher_reaches_the_work_that_waits(monkeypatch):
    async def call():
        async with pool:
            await asyncio.wait_for(pool.call(pool.cpu, Limits(), os.getpid), 20)

    with closing(Pool(Capacity(1, 0))) as pool:
        monkeypatch.setattr(pool, "_balance", lambda: None)
        monkeypatch.setattr(pool.capacity, "refresh", lambda: 1 / 0)
        with pytest.raises(ClusterError, match="ZeroDivisionError"):
            asyncio.run(call())
