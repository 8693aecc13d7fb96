"""A fit's context: what an estimator needs to know of its training rows beyond X and y."""

import hashlib
import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainforest.core.weight_routing import needs_routing, routing, weights_parameter

LEAST_WEIGHT = 1e-8  # of the mean, so that no class's share rounds to 0 or 1


@dataclass(frozen=True, eq=False)
class Context:
    """Each array has one entry for each training row.

    Rows with equal `units` are not independent, as a patient's visits or a row's copies. With
    `times`, validation rows come after the rows that are learned from. `weights` have a mean of
    about 1.
    """

    units: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None

    @property
    def digest(self) -> str:
        """For keys. Equal for contexts that group and order their rows alike."""
        found = hashlib.sha256()
        for values in (self.units, self.times):
            ranks = [-1] if values is None else np.unique(values, return_inverse=True)[1]
            found.update(np.asarray(ranks, "<i8").tobytes())
        return found.hexdigest()


def with_weights(context: Context | None, sample_weight: Any) -> Context | None:
    """The context with `fit`'s `sample_weight`, scaled to a mean of 1. Equal ones are none."""
    if sample_weight is None:
        return context
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim != 1 or not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must hold one finite number of at least 0 for each row.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one weight above zero.")
    if not np.ptp(weights):
        return context
    scaled = np.maximum(weights / weights.mean(), LEAST_WEIGHT * (weights > 0))
    return replace(context or Context(), weights=scaled)


def weighted_rows(
    X: Any, y: Any, sample_weight: Any, context: Context | None
) -> tuple[Any, Any, Context | None]:
    """The first step of `fit`: X, y and the context `with_weights`, less the rows of weight 0."""
    if sample_weight is None or y is None:
        return X, y, context
    from sklearn.utils import _safe_indexing, indexable  # too slow for `--help`

    weights = np.asarray(sample_weight, np.float64)
    check_context(with_weights(context, weights), len(weights))
    X, y, _ = indexable(X, y, weights)
    if len(kept := np.flatnonzero(weights)) < len(weights):
        X, y, context = (
            _safe_indexing(X, kept),
            _safe_indexing(y, kept),
            context_of_rows(context, kept),
        )
    return X, y, with_weights(context, weights[kept])


def weights_of(context: Context | None, rows: Any = slice(None)) -> np.ndarray | None:
    """As a library's `sample_weight` takes them."""
    return None if context is None or context.weights is None else context.weights[rows]


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each row of `values` times its weight."""
    return values if weights is None else (values.T * weights).T


def context_of_rows(context: Context | None, rows: Any) -> Context | None:
    if context is None:
        return None
    return Context(*(None if values is None else values[rows] for values in vars(context).values()))


def is_independent(context: Context | None) -> bool:
    """Whether any row may be held out from any other."""
    return context is None or (context.units is None and context.times is None)


def is_ordered(context: Context | None) -> bool:
    return context is not None and context.times is not None


def check_context(context: Context | None, n_rows: int) -> None:
    for name, values in vars(context or Context()).items():
        if values is not None and len(values) != n_rows:
            raise ValueError(f"The context has {name} of {len(values)} rows, but X has {n_rows}.")


def context_parameter(estimator: Any) -> str | None:
    """The parameter of `fit` that takes a context, or None if a context would change nothing.

    A pipeline passes it to its last step, unless an earlier step adds or drops rows.
    """
    if isinstance(steps := getattr(estimator, "steps", None), list):
        name, last = steps[-1]
        inner = context_parameter(last)
        is_resampled = any(hasattr(step, "fit_resample") for _, step in steps)
        return f"{name}__{inner}" if inner and not is_resampled else None
    if not getattr(estimator, "uses_context", False):
        return None
    # A user's subclass may have a `fit` of X and y alone.
    return "context" if "context" in inspect.signature(estimator.fit).parameters else None


def context_arguments(estimator: Any, context: Context | None) -> dict[str, Any]:
    """What the estimator's `fit` takes of the context, while metadata routing is off."""
    arguments: dict[str, Any] = {}
    if context and not is_independent(context) and (name := context_parameter(estimator)):
        arguments[name] = context if context.weights is None else replace(context, weights=None)
    if context and context.weights is not None and (name := weights_parameter(estimator)):
        arguments[name] = context.weights
    return arguments


def fit_with_context(estimator: Any, X: Any, y: Any, context: Context | None, **more: Any) -> None:
    """Fit anyone's estimator with as much of the context as it can take."""
    from sklearn import config_context

    if (weights := weights_of(context)) is not None and needs_routing(estimator):
        with routing(estimator):
            estimator.fit(X, y, sample_weight=weights, **more)
        return
    arguments = context_arguments(estimator, context)
    # The caller may have routing on. Workers do not, and the fit must be the same everywhere.
    with config_context(enable_metadata_routing=False if arguments else None):
        estimator.fit(X, y, **arguments, **more)
