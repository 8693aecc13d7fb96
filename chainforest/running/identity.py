"""Describe settings and users' code by their content, so that no change reuses an old result."""

import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from chainforest.shadowing import PACKAGES


def to_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=_describe, ensure_ascii=False)


def content_key(*parts: Any) -> str:
    return _digest(to_json(parts).encode())


def uninstalled_modules(roots: Iterable[Any]) -> list[ModuleType]:
    """The user's own modules that `roots` come from, and all of theirs that those import."""
    found: dict[str, ModuleType] = {}
    waiting = list(roots)
    while waiting:
        thing = waiting.pop()
        if not (inspect.ismodule(thing) or inspect.isclass(thing) or inspect.isfunction(thing)):
            continue
        module = thing if inspect.ismodule(thing) else sys.modules.get(thing.__module__)
        if module and module.__name__ not in found and _is_uninstalled(module):
            found[module.__name__] = module
            waiting += vars(module).values()
    return [found[name] for name in sorted(found)]


def code_identity(estimator_class: type, modules: list[ModuleType]) -> list[Any]:
    """The modules' source, and the methods of classes that have no file, as in a notebook."""
    in_script = [base for base in estimator_class.__mro__ if base.__module__ == "__main__"]
    methods = [own for base in in_script for own in vars(base).values() if inspect.isfunction(own)]
    return [*(_digest(Path(str(module.__file__)).read_bytes()) for module in modules), *methods]


def _is_uninstalled(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if not file or module.__name__.split(".")[0] in ("__main__", "chainforest", *PACKAGES):
        return False
    is_library = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (is_library or Path(file).is_relative_to(sysconfig.get_path("stdlib")))


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(to_json, value))
    if isinstance(value, CodeType):
        return _digest(value.co_code + to_json([value.co_consts, value.co_names]).encode())
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        captured = [own for own in cells if own is not value]
        return [value.__qualname__, value.__code__, value.__defaults__, captured]
    if inspect.isclass(value):
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        return [type(value), value.get_params(deep=False)]
    # A default repr holds an address, which differs in every process.
    return (
        [type(value), getattr(value, "__dict__", None)] if " at 0x" in repr(value) else repr(value)
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
