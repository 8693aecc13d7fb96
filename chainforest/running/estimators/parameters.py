"""Set an estimator's parameters, those that it takes through `**kwargs` included."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from chainforest.errors import suggestion


def takes(factory: Callable[..., Any], name: str) -> bool:
    arguments = inspect.signature(factory).parameters
    return name in arguments or any(
        argument.kind is argument.VAR_KEYWORD for argument in arguments.values()
    )


def with_parameters(estimator: Any, params: Mapping[str, Any]) -> Any:
    """The estimator itself, changed, or a new one where only its constructor takes a name."""
    # A step comes before its own parameters, which depend on what it is.
    for depth in sorted({name.count("__") for name in params}):
        level = {name: value for name, value in params.items() if name.count("__") == depth}
        known = estimator.get_params()
        estimator.set_params(**{name: value for name, value in level.items() if name in known})
        for name in level:
            if name not in known:
                estimator = _rebuilt(estimator, name, level[name])
    return estimator


def refuse_lost(estimator: Any, params: Mapping[str, Any]) -> None:
    """Each fit rebuilds an estimator from `get_params`, and would drop the rest in silence."""
    named = {*estimator.get_params(), *inspect.signature(type(estimator)).parameters}
    for name, value in params.items():
        if name not in named and value is not None:
            raise ValueError(
                f"'{name}' would be lost, since get_params of {type(estimator).__name__} does not "
                "return it. Name it in __init__, or return it from get_params"
            )


def _rebuilt(estimator: Any, name: str, value: Any) -> Any:
    known = estimator.get_params()
    path, _, last = name.rpartition("__")
    owner: Any = known.get(path) if path else estimator
    if not (hasattr(owner, "get_params") and takes(type(owner), last)):
        raise ValueError(f"unknown parameter '{name}'. {suggestion(name, known)}")
    owner = type(owner)(**{**owner.get_params(deep=False), last: value})
    refuse_lost(owner, {last: value})
    if not path:
        return owner
    estimator.set_params(**{path: owner})
    return estimator
