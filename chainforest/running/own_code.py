"""Tell a user's own modules from installed libraries, and find those that can travel by value."""

import inspect
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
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


def has_no_file(own: type) -> bool:
    """Whether the class was made in a script, a notebook or a module that exists only in memory."""
    module = sys.modules.get(own.__module__)
    return own.__module__ == "__main__" or not has_origin(module)


def has_origin(module: ModuleType | None) -> bool:
    return bool(getattr(module, "__spec__", None) or getattr(module, "__file__", None))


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
