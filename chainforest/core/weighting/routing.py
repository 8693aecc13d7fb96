"""How the rows' weights reach an estimator, whoever wrote it and however it is nested.

Most take them as a parameter of `fit`. Some of scikit-learn's wrappers, such as
`OneVsRestClassifier`, pass them on only by metadata routing, which is then on for that one fit.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# Though their `fit` does not name it, these hand `sample_weight` on without routing.
PASSING_ON = ("BaseSearchCV", "VotingClassifier", "StackingClassifier")


def learns_from_weights(estimator: Any) -> bool:
    return bool(weights_parameter(estimator)) or needs_routing(estimator)


def weights_parameter(estimator: Any) -> str | None:
    """The parameter of `fit` that takes the weights while routing is off, if there is one."""
    if isinstance(steps := getattr(estimator, "steps", None), list):
        name, last = steps[-1]
        inner = not resamples(estimator) and weights_parameter(last)
        return f"{name}__{inner}" if inner else None
    kinds = {cls.__name__ for cls in type(estimator).__mro__}
    if not _is_scikit_learns(estimator.fit) or "BaggingClassifier" in kinds:  # it draws by weight
        return "sample_weight" if _names_weights(estimator) else None
    is_passed_on = _names_weights(estimator) or not kinds.isdisjoint(PASSING_ON)
    are_taken = all(_names_weights(p) and weights_parameter(p) for p in _wrapped(estimator))
    return "sample_weight" if is_passed_on and are_taken else None


def needs_routing(estimator: Any) -> bool:
    """Whether the weights reach it within `routing`, and in no other way."""
    from sklearn.base import clone

    if weights_parameter(estimator) or not _wrapped(estimator):
        return False
    try:
        with routing(copy := clone(estimator)):
            return _routes(copy)
    except (TypeError, ValueError, NotImplementedError):  # scikit-learn's ways to refuse
        return False


@contextmanager
def routing(estimator: Any) -> Iterator[None]:
    """Within this, every predictor and scorer in the estimator asks for `sample_weight`."""
    from sklearn import config_context

    from chainforest.portable.parameters import METADATA_REQUEST

    try:
        with config_context(enable_metadata_routing=True):
            for part in list(_parts(estimator, set())):
                if hasattr(part, "fit"):
                    _ask_for_weights(part)
            yield
    finally:
        for part in _parts(estimator, set()):  # a saved model cannot hold the requests
            getattr(part, "__dict__", {}).pop(METADATA_REQUEST, None)


def _ask_for_weights(part: Any) -> None:
    from sklearn.metrics import get_scorer

    for method in ("fit", "score"):
        with suppress(AttributeError, TypeError):  # that method takes none
            getattr(part, f"set_{method}_request")(sample_weight=hasattr(part, "predict"))
    if _wrapped(part) and isinstance(getattr(part, "scoring", None), str):
        part.scoring = get_scorer(part.scoring)
    with suppress(AttributeError):
        if "sample_weight" in part.scoring.get_metadata_routing().score.requests:
            part.scoring.set_score_request(sample_weight=True)


def _routes(estimator: Any) -> bool:
    from sklearn.utils.metadata_routing import MetadataRouter, process_routing

    if not isinstance(getattr(estimator, "get_metadata_routing", dict)(), MetadataRouter):
        return hasattr(estimator, "set_fit_request") and _names_weights(estimator)
    process_routing(estimator, "fit", sample_weight=[1])
    return not resamples(estimator) and all(map(_routes, _wrapped(estimator)))


def _wrapped(estimator: Any) -> list[Any]:
    """A pipeline's last step, or the predictors among a wrapper's parameters and their grids."""
    if isinstance(steps := getattr(estimator, "steps", None), list):
        return [steps[-1][1]]
    settings = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    return [value for value in _leaves(settings) if _is_predictor(value)]


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """The estimators and scikit-learn's other objects that `value` holds, at any depth."""
    for part in _leaves(value):
        if (hasattr(part, "get_params") or _is_scikit_learns(part)) and id(part) not in seen:
            seen.add(id(part))
            yield part
            yield from _parts(getattr(part, "__dict__", {}), seen)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif not inspect.isclass(value):
        yield value


def _is_predictor(value: Any) -> bool:
    # Before a fit, some wrappers hide `predict`.
    return hasattr(value, "fit") and hasattr(type(value), "predict")


def _is_scikit_learns(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("sklearn.")


def _names_weights(estimator: Any) -> bool:
    return "sample_weight" in inspect.signature(estimator.fit).parameters


def resamples(estimator: Any) -> bool:
    """Whether it is a pipeline with a step that adds or drops rows."""
    return any(hasattr(step, "fit_resample") for _, step in getattr(estimator, "steps", ()))
