"""A fit's context: what an estimator needs to know of its training rows beyond X and y."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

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
