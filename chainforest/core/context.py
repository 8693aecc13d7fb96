"""A fit's context: what an estimator needs to know of its training rows beyond X and y."""

import hashlib
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Context:
    """Each array has one entry for each training row.

    Rows with equal `units` are not independent, as a patient's visits or a row's copies. With
    `times`, validation rows come after the rows that are learned from.
    """

    units: np.ndarray | None = None
    times: np.ndarray | None = None

    @property
    def digest(self) -> str:
        """For keys. Equal for contexts that group and order their rows alike."""
        found = hashlib.sha256()
        for values in (self.units, self.times):
            ranks = [-1] if values is None else np.unique(values, return_inverse=True)[1]
            found.update(np.asarray(ranks, "<i8").tobytes())
        return found.hexdigest()


def context_of_rows(context: Context | None, rows: Any) -> Context | None:
    if context is None:
        return None
    return Context(*(None if values is None else values[rows] for values in vars(context).values()))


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


def context_arguments(estimator: Any, context: Context | None) -> dict[str, Context]:
    """For `estimator.fit(X, y, **arguments)`, whoever wrote the estimator."""
    name = context_parameter(estimator)
    return {name: context} if name and context else {}
