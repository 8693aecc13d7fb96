"""How a context reaches the `fit` of an estimator, which may be a user's or a pipeline."""

import inspect
from dataclasses import replace
from typing import Any

from chainforest.core.context import Context, is_independent, weights_of
from chainforest.core.weighting.routing import needs_routing, resamples, routing, weights_parameter


def context_parameter(estimator: Any) -> str | None:
    """The parameter of `fit` that takes a context, or None if a context would change nothing.

    A pipeline passes it to its last step, unless an earlier step adds or drops rows.
    """
    if isinstance(steps := getattr(estimator, "steps", None), list):
        name, last = steps[-1]
        inner = context_parameter(last)
        return f"{name}__{inner}" if inner and not resamples(estimator) else None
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
