"""Fit forests, cascades and stacks on the pool, sharing and splitting their forests."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from ray import cloudpickle

from chainforest.core.context import weights_of
from chainforest.core.prediction import Prediction
from cluster.attempts import Attempt, Limits
from cluster.devices import Hardware, placed
from cluster.fitting import Rows, fit_limits, memory_shared, predict_held_out
from cluster.pool import Pool
from stacking import ForestClassifier
from stacking.base import LayeredClassifier
from stacking.forest import Piece

# Rows times trees below which a piece of a forest is not worth sending to another worker.
SMALLEST_PIECE = 200_000


@dataclass(frozen=True)
class _Unfinished:
    """A cascade whose next layer is handed back, for idle workers to share."""

    estimator: bytes
    job: bytes
    seconds: float


class StackingPool:
    """A first-layer forest is grown once for all the fits that `expect` it.

    Forests pass through the driver as bytes: what it holds cannot be lost with a node, and it is
    spared unpickling every tree.
    """

    def __init__(self, pool: Pool, limits: Limits) -> None:
        self.pool, self.limits, self.workers = pool, limits, pool.capacity.most_workers
        self._users: Counter[Hashable] = Counter()
        self._forests: dict[Hashable, asyncio.Task[Attempt]] = {}

    def expect(self, estimator: LayeredClassifier, rows_key: str) -> None:
        self._users[_forest_key(estimator, rows_key)] += 1

    async def fit(
        self, estimator: LayeredClassifier, hardware: Hardware, rows: Rows, size: int
    ) -> Attempt:
        """Fit on `size` training rows and predict. A shared forest's time counts in full."""
        key, spec = _forest_key(estimator, rows.key), estimator.first_forest()
        role = self.pool.role_for(hardware)
        work = size * spec.n_trees
        shared = key in self._forests or self._users[key] > 1
        self._users[key] -= 1
        grown = Attempt([])
        if shared or role.gpus or self._pieces(work) > 1:
            if key not in self._forests:
                source = (_bare(estimator), spec, rows, self.workers)
                self._forests[key] = asyncio.create_task(
                    self._grow(source, spec.n_members, work, 0)
                )
            grown = await (self._forests[key] if self._users[key] > 0 else self._forests.pop(key))
        state: Any = estimator
        spent = 0.0
        while not grown.error:
            spent += grown.seconds
            hand_back = self._pieces(work) > 1
            limits = fit_limits(self.limits, estimator, hardware).after(spent)
            step = await self.pool.call(
                role, limits, _assemble, state, hardware, rows, grown.value, hand_back, self.workers
            )
            if step.error:
                return step
            if isinstance(step.value, Prediction):
                fitted = replace(step.value, fit_seconds=spent + step.value.fit_seconds)
                return replace(step, value=fitted)
            state, spent = step.value, spent + step.value.seconds
            grown = await self._grow(state.job, spec.n_members, work, spent)
        return grown

    def _pieces(self, work: int) -> int:
        return max(1, min(self.pool.spare, work // SMALLEST_PIECE))

    async def _grow(self, source: Any, n_members: int, work: int, spent: float) -> Attempt:
        cuts = np.linspace(0, n_members, min(self._pieces(work), n_members) + 1).astype(int)
        limits = self.limits.after(spent)
        calls = [
            self.pool.call(self.pool.cpu, limits, _grow_piece, source, range(start, stop))
            for start, stop in pairwise(cuts)
        ]
        pieces = await asyncio.gather(*calls)
        failed = [piece for piece in pieces if piece.error]
        if failed:
            return failed[0]
        return Attempt([p.value[0] for p in pieces], seconds=sum(p.value[1] for p in pieces))


def _forest_key(estimator: LayeredClassifier, rows_key: str) -> Hashable:
    # repr tells max_features 1 from 1.0. One fit's memory limit must not refuse another's forest.
    return rows_key, repr((estimator.first_forest(), estimator.max_memory_gb))


def _bare(estimator: LayeredClassifier) -> ForestClassifier:
    """The estimator's first forest alone, so that no other setting of one sharer can fail it."""
    settings = estimator.get_params()
    return ForestClassifier(**{name: settings[name] for name in ForestClassifier().get_params()})


def _grow_piece(source: Any, members: range) -> tuple[bytes, float]:
    if isinstance(source, bytes):
        job = cloudpickle.loads(source)
    else:
        forest, spec, rows, workers = source
        with memory_shared(workers):
            job = forest.begin(*rows.training(), weights_of(rows.context), context=rows.context)
            job = replace(job, spec=spec)
            forest.check_memory(job)  # the bare forest has no folds, and this job may
    start = time.perf_counter()
    piece = job.grow(members)
    return cloudpickle.dumps(piece), time.perf_counter() - start


def _assemble(
    state: Any, hardware: Hardware, rows: Rows, pieces: list[bytes], hand_back: bool, workers: int
) -> Prediction | _Unfinished:
    grown = Piece.join(map(cloudpickle.loads, pieces)) if pieces else None
    if isinstance(state, _Unfinished):
        estimator, job = cloudpickle.loads(state.estimator), cloudpickle.loads(state.job)
        placed(estimator, hardware)
        start = time.perf_counter()
    else:
        estimator, (X, y) = placed(state, hardware), rows.training()
        with memory_shared(workers):
            start = time.perf_counter()
            job = estimator.begin(X, y, weights_of(rows.context), context=rows.context)
    job = estimator.add_layer(job, grown or job.grow())
    while job and not hand_back:
        job = estimator.add_layer(job, job.grow())
    seconds = time.perf_counter() - start
    if job:
        return _Unfinished(cloudpickle.dumps(estimator), cloudpickle.dumps(job), seconds)
    return predict_held_out(estimator, rows, seconds)
