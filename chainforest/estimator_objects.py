"""Estimators that a Python caller gives as objects or classes, and what to call them."""

import inspect
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

from chainforest.errors import InputError

LONGEST_SETTINGS = 40


def is_estimator(thing: Any) -> bool:
    """scikit-learn's stacks have `predict` only once they are fitted, but their class has it."""
    can_predict = hasattr(thing, "predict") or hasattr(type(thing), "predict")
    return can_predict and all(hasattr(thing, n) for n in ("fit", "get_params", "set_params"))


def method_tables(methods: Any) -> list[Any]:
    """One method or a collection of them, as names and tables. Each object gets its own name."""
    if isinstance(methods, Mapping) and "method" not in methods and "name" not in methods:
        methods = methods.items()
    # A pipeline has items and a forest has trees, yet each is one method.
    is_one = isinstance(methods, Mapping) or hasattr(methods, "fit")
    given = [methods] if is_one or not isinstance(methods, Iterable) else methods
    entries = [str(method) if isinstance(method, str) else _table(method) for method in given]
    tables = [{"method": e} if isinstance(e, str) else e for e in entries]
    unnamed = [t for t in tables if is_estimator(t.get("method")) and t.get("name") is None]
    taken = [table.get("name") or table.get("method") for table in tables]
    for table in unnamed:
        stem = _stem(table["method"])
        namesakes = [other for other in unnamed if _stem(other["method"]) == stem]
        wanted = name = stem + _distinction(table, namesakes)
        number = 1
        while name in taken:
            name = f"{wanted}-{(number := number + 1)}"
        table["name"] = name
        taken.append(name)
    return entries


def _table(given: Any) -> dict[str, Any]:
    """An object is copied unfitted, so that neither the run nor the caller changes the other's."""
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str):
        given = {"name": given[0], "method": given[1]}
    table = dict(given) if isinstance(given, Mapping) else {"method": given}
    if is_estimator(method := table.get("method")) and not inspect.isclass(method):
        from sklearn.base import clone  # slow to import

        try:
            table["method"] = clone(method)
        except Exception as error:  # a user's estimator can raise anything
            name = table.get("name") or type(method).__name__
            raise InputError(f"Method '{name}': scikit-learn cannot clone it: {error}") from None
    return table


def _stem(estimator: Any) -> str:
    if inspect.isclass(estimator):
        return estimator.__name__
    if not hasattr(estimator, "get_params"):
        return type(estimator).__name__
    if isinstance(steps := getattr(estimator, "steps", None), list):
        return "+".join(_stem(step) for _, step in steps if step not in (None, "passthrough"))
    inner = estimator.get_params(deep=False).get("estimator")
    return type(estimator).__name__ + (f"({_stem(inner)})" if hasattr(inner, "fit") else "")


def _distinction(table: dict[str, Any], namesakes: list[dict[str, Any]]) -> str:
    """The short, plain settings in which it differs from others of its name, as in `(C=10)`."""
    others = [_settings(other) for other in namesakes]
    shown = ", ".join(
        f"{name.rpartition('__')[2]}={value}"
        for name, value in _settings(table).items()
        if any(other.get(name) != value for other in others)
    )
    return f"({shown})" if 0 < len(shown) <= LONGEST_SETTINGS else ""


def _settings(table: dict[str, Any]) -> dict[str, str]:
    given = {} if inspect.isclass(table["method"]) else table["method"].get_params()
    settings = given | (table["params"] if isinstance(table.get("params"), dict) else {})
    texts = {name: str(value) for name, value in settings.items() if _is_short(value)}
    return dict(sorted(texts.items()))


def _is_short(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_short, value))
    return value is None or isinstance(value, str | Number)
