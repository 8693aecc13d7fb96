"""A digest of all that a Python object would carry to a worker, equal in every process.

A pickle's bytes will not do: they hold the names of notebook cells, a random id for each class,
and sets in an order that changes with the process.
"""

import dis
import hashlib
import inspect
import sys
import uuid
from collections.abc import Iterator
from functools import reduce
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from chainforest.running.estimators.user_code import (
    has_origin,
    is_uninstalled,
    shippable,
    uninstalled_modules,
)

_PROCESS = uuid.uuid4().hex
_ATOMS = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
# Python's own notes on a class or a module. Some appear only once it has been used.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__warningregistry__"),
    *("__builtins__", "__spec__", "__loader__", "__file__", "__cached__", "__path__"),
}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def source_digests(modules: list[ModuleType]) -> list[str]:
    return [digest(Path(str(module.__file__)).read_bytes()) for module in modules]


class Contents:
    """Notes the user's `modules` that it meets, and whether an object `is_opaque` to it."""

    def __init__(self) -> None:
        self.modules: set[ModuleType] = set()
        self.is_opaque = False
        self._imported: dict[ModuleType, bool] = {}
        self._met: dict[int, tuple[Any, str]] = {}  # holds each object, so that no id is reused

    def of(self, value: Any) -> str:
        self._met = {}
        try:
            return self._digest(value, 0)
        except Exception:  # a user's object can raise anything
            self.is_opaque = True
            return f"opaque-{_PROCESS}-{id(value)}"

    def is_library(self, thing: Any) -> bool:
        """Whether a class or a function is installed under its name, which then says it all."""
        module = self._home(thing)
        return module is not None and self._is_imported(module) and not is_uninstalled(module)

    def _digest(self, value: Any, depth: int) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if type(value) in (bytes, bytearray):
            return digest(value)
        if id(value) not in self._met:
            self._met[id(value)] = value, f"cycle-{depth}"
            if type(value) in (set, frozenset):
                parts = sorted(self._digest(member, depth + 1) for member in value)
            else:
                parts = [self._digest(part, depth + 1) for part in self._parts(value)]
            self._met[id(value)] = value, digest(ascii([type(value).__name__, parts]).encode())
        return self._met[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) is dict:
            return list(value.items())
        if type(value) is np.ndarray:
            cells = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, cells]
        if isinstance(value, CodeType):
            arguments = [value.co_argcount, value.co_kwonlyargcount, value.co_varnames]
            stars = value.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
            body = [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
            return [*body, arguments, stars]
        if isinstance(value, ModuleType):
            return self._module(value) if self._is_imported(value) else _attributes(value)
        if isinstance(value, type | FunctionType):
            home = self._home(value)
            if home and self._is_imported(home):
                return [*self._module(home), value.__qualname__]
            if isinstance(value, FunctionType):
                return self._function(value)
            if value.__module__ == "builtins":  # such as the type of functions
                return [value.__qualname__]
            return [value.__qualname__, type(value), value.__bases__, _attributes(value)]
        return self._reduced(value)

    def _function(self, function: FunctionType) -> list[Any]:
        code, known = function.__code__, function.__globals__
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        parts = [code, function.__defaults__, function.__kwdefaults__, cells, vars(function)]
        module = sys.modules.get(known.get("__name__", ""))
        if module and vars(module) is known and self._is_imported(module):
            return [*parts, module]
        read = _operands(code, "LOAD_GLOBAL", "LOAD_NAME")
        imported = [
            import_module(name) for name in _operands(code, "IMPORT_NAME") if _is_user_module(name)
        ]
        return [*parts, {name: known[name] for name in read if name in known}, imported]

    def _reduced(self, value: Any) -> list[Any]:
        if hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):  # functools.cache
            return [value.__wrapped__]
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if not isinstance(reduced, str):
            return [list(part) if isinstance(part, Iterator) else part for part in reduced]
        # Only its name travels, as with NumPy's functions.
        module = sys.modules[getattr(value, "__module__", None) or type(value).__module__]
        if not self._is_imported(module):
            raise TypeError(f"{reduced} does not show its content")
        return [module, reduced]

    def _module(self, module: ModuleType) -> list[Any]:
        package = sys.modules.get(module.__name__.partition(".")[0])
        version = str(getattr(package, "__version__", ""))
        return [module.__name__, version, source_digests(uninstalled_modules([module]))]

    def _home(self, thing: Any) -> ModuleType | None:
        """The module in which its name finds it."""
        module = sys.modules.get(thing.__module__)
        names = thing.__qualname__.split(".")
        found = reduce(lambda owner, name: getattr(owner, name, None), names, module)
        return module if found is thing else None

    def _is_imported(self, module: ModuleType) -> bool:
        """Whether workers import it, or else are sent what it holds now."""
        if module not in self._imported:
            if is_uninstalled(module):
                self.modules.add(module)
                self._imported[module] = not shippable([module])
            else:
                self._imported[module] = has_origin(module) and module.__name__ != "__main__"
        return self._imported[module]


def _attributes(owner: Any) -> list[tuple[str, Any]]:
    return [
        (name, value) for name, value in sorted(vars(owner).items()) if name not in _BOOKKEEPING
    ]


def _operands(code: CodeType, *operations: str) -> list[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(names.union(*(_operands(nested, *operations) for nested in inner)))


def _is_user_module(name: str) -> bool:
    """Whether an import inside a function names a module of the user's, loaded or not."""
    package = name.partition(".")[0]
    if package in sys.modules:
        return is_uninstalled(sys.modules[package])
    spec = find_spec(package) if package else None
    return bool(
        spec and str(spec.origin).endswith(".py") and is_uninstalled(module_from_spec(spec))
    )
