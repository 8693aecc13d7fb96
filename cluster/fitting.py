"""The work that actors do on some rows: learn a DAG, or run a fit."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import ray

from chainforest.core.context import Context
from chainforest.core.fit_arguments import fit_with_context
from chainforest.core.prediction import Prediction
from chainforest.core.target import Target
from chainforest.devices import device_parameters
from chainforest.predicting import predict, predict_in_full
from cluster.attempts import Limits
from cluster.devices import Hardware, placed
from rbcc.base import MultiLabelClassifier
from rbcc.graph import Edge
from rbcc.structure import DagRequest
from stacking.memory import machine_shared_by

DAG_IMPORTS = ("rbcc.structure.learners",)


class Rows(Protocol):
    """A fit's rows as a worker sees them. The held-out rows come without their labels."""

    @property
    def key(self) -> str:
        """Equal for equal training rows in the same form and context."""

    @property
    def target(self) -> Target: ...

    @property
    def y(self) -> np.ndarray:
        """The training labels."""

    @property
    def context(self) -> Context | None: ...

    @property
    def feature_seconds(self) -> float: ...

    def training(self) -> tuple[Any, np.ndarray]: ...

    def held_out(self) -> Any: ...


@dataclass(frozen=True)
class Checkpoints:
    """At these `shares` of its training a fit predicts, and stops if it `is_behind`."""

    shares: tuple[float, ...]
    is_behind: Callable[[int, Prediction], bool]


def learn_dag(request: DagRequest, rows: Rows) -> tuple[list[Edge], float]:
    # Encoding text takes far longer than most DAGs, which read the labels alone.
    X, y = (np.zeros((len(rows.y), 1)), rows.y) if request.residual == "labels" else rows.training()
    start = time.perf_counter()
    return request.learn(X, y, rows.context), time.perf_counter() - start


def memory_shared(workers: int) -> AbstractContextManager[None]:
    """This node holds as many of the run's `workers` as it has CPUs."""
    here = ray.get_runtime_context().get_node_id()
    cpus = next(node["Resources"].get("CPU", 1) for node in ray.nodes() if node["NodeID"] == here)
    return machine_shared_by(min(workers, int(cpus)))


def run_fit(
    estimator: Any, hardware: Hardware, rows: Rows, checkpoints: Checkpoints | None = None
) -> Prediction:
    """Train and predict. Final fits, inner folds and trials all come here."""
    estimator, (X, y) = placed(estimator, hardware), rows.training()
    earlier: list[Prediction] = []
    is_stopped = False

    def after_epoch(_: Any, progress: float) -> bool:
        nonlocal is_stopped
        assert checkpoints
        due = checkpoints.shares[len(earlier) :]
        if due and due[0] <= progress < 1:
            earlier.append(predict(estimator, rows.held_out(), rows.target))
            is_stopped = checkpoints.is_behind(len(earlier) - 1, earlier[-1])
        return is_stopped

    callback = {"callback": after_epoch} if checkpoints else {}
    start = time.perf_counter()
    fit_with_context(estimator, X, y, rows.context, **callback)
    seconds = time.perf_counter() - start
    last = earlier[-1] if is_stopped else predict_held_out(estimator, rows, seconds)
    return replace(last, earlier=tuple(earlier), stopped=is_stopped)


def refit(estimator: Any, hardware: Hardware, rows: Rows) -> Any:
    """For a model, which may predict on another machine: so a device that was `auto` stays so."""
    automatic = {
        n: device for n, device in device_parameters(estimator).items() if device == "auto"
    }
    fit_with_context(placed(estimator, hardware), *rows.training(), rows.context)
    if automatic and hardware.gpu is not False:
        estimator.set_params(**automatic)
    return estimator


def pickled(work: Callable[..., Any], *arguments: Any) -> bytes:
    """Otherwise the result's arrays would be read-only views of Ray's store, and end with it."""
    return bytes(ray.cloudpickle.dumps(work(*arguments)))


def predict_held_out(estimator: Any, rows: Rows, fit_seconds: float) -> Prediction:
    prediction = predict_in_full(estimator, rows.held_out(), rows.target)
    return replace(prediction, fit_seconds=fit_seconds + rows.feature_seconds)


def fit_limits(limits: Limits, estimator: Any, hardware: Hardware) -> Limits:
    """torch's optimisers import its compiler on first use. The multi-label networks avoid that."""
    module = "torch" if isinstance(estimator, MultiLabelClassifier) else "torch._dynamo"
    return limits.not_counting(module) if hardware.neural else limits
