"""The work that actors do on one split's rows: learn a DAG, or fit and predict."""

import time
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import ray
from scipy import sparse

from cluster.attempts import Limits
from rbcc.graph import Edge
from rbcc.structure import DagRequest
from stacking import CascadeClassifier

DAG_IMPORTS = ("rbcc.structure.learners",)
NEURAL_IMPORTS = ("torch._dynamo",)  # torch's optimisers import it on first use


class Rows(Protocol):
    """A split as a worker sees it. The held-out rows come without their labels."""

    @property
    def key(self) -> str:
        """Equal for equal training rows."""

    def training(self) -> tuple[Any, np.ndarray]: ...

    def held_out(self) -> Any: ...


@dataclass(frozen=True)
class Fitted:
    predictions: np.ndarray
    fit_seconds: float
    predict_seconds: float
    depth: int | None = None
    layer_scores: list[float] = field(default_factory=list)
    layer_predictions: np.ndarray | None = None


def learn_dag(request: DagRequest, rows: Rows) -> tuple[list[Edge], float]:
    X, y = rows.training()
    start = time.perf_counter()
    return request.learn(X, y), time.perf_counter() - start


def prepared(estimator: Any, neural: bool) -> Any:
    """Put a neural estimator on the device that Ray assigned."""
    if neural:
        import torch

        if estimator.get_params(deep=False).get("device") == "auto":
            # Without a share of a GPU, a worker still sees every card of its machine.
            has_gpu = bool(ray.get_gpu_ids()) and torch.cuda.is_available()
            estimator.set_params(device="cuda" if has_gpu else "cpu")
    return estimator


def fit_and_predict(estimator: Any, neural: bool, rows: Rows) -> Fitted:
    estimator, (X, y) = prepared(estimator, neural), rows.training()
    start = time.perf_counter()
    estimator.fit(X, y)
    return predict_held_out(estimator, rows, time.perf_counter() - start)


def predict_held_out(estimator: Any, rows: Rows, fit_seconds: float) -> Fitted:
    X = rows.held_out()
    start = time.perf_counter()
    predictions = dense_predictions(estimator, X)
    seconds = time.perf_counter() - start
    if not isinstance(estimator, CascadeClassifier):
        return Fitted(predictions, fit_seconds, seconds)
    layers = (estimator.depth_, estimator.layer_scores_, estimator.predict_by_layer(X))
    return Fitted(predictions, fit_seconds, seconds, *layers)


def dense_predictions(estimator: Any, X: Any) -> np.ndarray:
    predictions = estimator.predict(X)
    return predictions.toarray() if sparse.issparse(predictions) else np.asarray(predictions)


def fit_limits(limits: Limits, neural: bool) -> Limits:
    return limits.not_counting(*NEURAL_IMPORTS) if neural else limits
