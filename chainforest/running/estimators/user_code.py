"""Tell a user's own modules from installed libraries, and find those that can travel by value."""

import ast
import inspect
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import EnumType
from logging import Logger
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from chainforest.shadowing import PACKAGES

_COMPILED = (".so", ".pyd", ".dll", ".dylib")


def uninstalled_modules(roots: Iterable[Any]) -> list[ModuleType]:
    """The user's own modules that `roots` come from, and all of theirs that those import."""
    found: dict[str, ModuleType] = {}
    waiting = list(roots)
    while waiting:
        thing = waiting.pop()
        if not (inspect.ismodule(thing) or inspect.isclass(thing) or inspect.isfunction(thing)):
            continue
        module = thing if inspect.ismodule(thing) else sys.modules.get(thing.__module__)
        if module and module.__name__ not in found and is_uninstalled(module):
            found[module.__name__] = module
            waiting += vars(module).values()
    return [found[name] for name in sorted(found)]


def is_uninstalled(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if not file or module.__name__.split(".")[0] in ("__main__", "chainforest", *PACKAGES):
        return False
    path = Path(file)
    is_library = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_library or path.is_relative_to(sysconfig.get_path("stdlib"))) and path.is_file()


def has_no_file(cls: type) -> bool:
    """Whether the class was made in a script, a notebook or a module that exists only in memory."""
    module = sys.modules.get(cls.__module__)
    return cls.__module__ == "__main__" or not has_origin(module)


def has_origin(module: ModuleType | None) -> bool:
    return bool(getattr(module, "__spec__", None) or getattr(module, "__file__", None))


def computes_values(module: ModuleType) -> bool:
    """Whether it holds what its source does not show, such as a partial or a setting it read.

    So does one whose constant was reassigned after the import, or whose file was edited since.
    """
    file = str(module.__file__)
    if not file.endswith(".py"):
        return False
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (SyntaxError, ValueError):
        return True
    compiled = set(_bodies(compile(tree, file, "exec", dont_inherit=True)))
    for live, scope in _scopes(module, tree):
        constants = _constants(scope)
        if any(name in live and repr(live[name]) != shown for name, shown in constants.items()):
            return True
        codes = (value.__code__ for value in live.values() if inspect.isfunction(value))
        if any(code.co_filename == file and next(_bodies(code)) not in compiled for code in codes):
            return True
        statements = (
            node for node in scope.body if not isinstance(node, ast.ClassDef | ast.FunctionDef)
        )
        names = (
            name for node in statements for name in ast.walk(node) if isinstance(name, ast.Name)
        )
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)} & live.keys()
        if any(not isinstance(live[n], Logger) for n in assigned - constants.keys()):
            return True
        for node in scope.body:  # a method that was replaced after the import
            if isinstance(node, ast.FunctionDef) and not node.decorator_list:
                found = getattr(live.get(node.name), "__code__", None)
                if not found or (found.co_filename, found.co_name) != (file, node.name):
                    return True
    return False


def _scopes(
    module: ModuleType, tree: ast.Module
) -> Iterator[tuple[Any, ast.Module | ast.ClassDef]]:
    """The names of the module and of each of its classes, with the source that defines them."""
    yield vars(module), tree
    for node in tree.body:
        owner = vars(module).get(node.name) if isinstance(node, ast.ClassDef) else None
        if isinstance(node, ast.ClassDef) and not isinstance(owner, EnumType):
            yield getattr(owner, "__dict__", {}), node


def _constants(scope: ast.Module | ast.ClassDef) -> dict[str, str]:
    """The literals that it assigns, to names that nothing else in it assigns."""
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    times = Counter(node.id for node in names if isinstance(node.ctx, ast.Store))
    found = {}
    for node in scope.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and times[name] == 1:
                    with suppress(ValueError, TypeError):
                        found[name] = repr(ast.literal_eval(value))
    return found


def _bodies(code: CodeType) -> Iterator[tuple[Any, ...]]:
    inner = [value for value in code.co_consts if isinstance(value, CodeType)]
    constants = [
        (type(value), value) for value in code.co_consts if not isinstance(value, CodeType)
    ]
    yield code.co_qualname, code.co_code, code.co_names, *constants
    for nested in inner:
        yield from _bodies(nested)


def shippable(modules: Iterable[ModuleType]) -> list[ModuleType]:
    """Pickle cannot carry compiled code, so workers must import a package that holds any."""
    packages = {module: module.__name__.partition(".")[0] for module in modules}
    compiled = {name for name in set(packages.values()) if _is_compiled(name)}
    return [module for module, name in packages.items() if name not in compiled]


def _is_compiled(package: str) -> bool:
    top = sys.modules.get(package)
    files = (file for folder in getattr(top, "__path__", ()) for file in Path(folder).rglob("*.*"))
    is_extension = str(getattr(top, "__file__", "")).endswith(_COMPILED)
    return is_extension or any(set(file.suffixes) & set(_COMPILED) for file in files)
