"""Describe settings and users' code by their content, so that no change reuses an old result."""

import datetime
import inspect
import json
from pathlib import PurePath
from types import CodeType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from chainforest.portable.parameters import KEPT_BY_CLONE
from chainforest.running.estimators.content import Contents, digest

_SHOWN_WHOLE = (bytes, complex, range, slice, np.dtype, PurePath, datetime.date, datetime.time)


def to_json(value: Any, contents: Contents | None = None) -> str:
    described = _describe(value, contents or Contents())
    return json.dumps(described, sort_keys=True, ensure_ascii=False)


def content_key(*parts: Any) -> str:
    return digest(to_json(parts).encode())


def _describe(value: Any, contents: Contents) -> Any:
    """Stored keys are made of these forms. Whatever they would not tell apart gets a digest."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic) or type(value) is np.ndarray:
        plain = value.tolist()
        if isinstance(plain, np.generic):  # a long double, since Python has no such number
            return repr(plain)
        return plain if value.dtype.kind in "biuU" else _describe(plain, contents)
    if type(value) in (list, tuple):
        return [_describe(item, contents) for item in value]
    if type(value) is dict and _has_plain_keys(value):
        return {key: _describe(item, contents) for key, item in value.items()}
    if type(value) in (set, frozenset):
        return sorted(to_json(item, contents) for item in value)
    if isinstance(value, _SHOWN_WHOLE):
        return repr(value)
    if inspect.isclass(value) and contents.is_library(value):
        return f"{value.__module__}.{value.__qualname__}"
    if inspect.isfunction(value) and contents.is_library(value) and not value.__closure__:
        defaults = _describe(value.__defaults__, contents)
        return [value.__qualname__, _code(value.__code__), defaults, []]
    if _is_cloned(value):
        kept = [contents.of(getattr(value, n)) for n in KEPT_BY_CLONE if hasattr(value, n)]
        return _describe([type(value), value.get_params(deep=False), *kept], contents)
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return f"<{name} {contents.of(value)}>"


def _has_plain_keys(table: dict[Any, Any]) -> bool:
    return any(all(isinstance(key, kind) for key in table) for kind in (str, int | float))


def _is_cloned(value: Any) -> bool:
    """Whether each fit rebuilds it from its parameters. A frozen estimator keeps what it learnt."""
    usual = BaseEstimator.__sklearn_clone__
    is_estimator = hasattr(value, "get_params") and not inspect.isclass(value)
    return is_estimator and getattr(type(value), "__sklearn_clone__", usual) is usual


def _code(code: CodeType) -> str:
    constants = [_code(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return digest(code.co_code + to_json([constants, code.co_names]).encode())
