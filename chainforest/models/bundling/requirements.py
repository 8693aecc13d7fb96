"""What a model needs installed, and which modules of the user's must travel with it."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from chainforest.errors import InputError
from chainforest.shadowing import MODEL_PACKAGES

OURS = ("chainforest", *MODEL_PACKAGES)
# For the commands, the model's file and every format of input.
ALWAYS = (
    *("charset-normalizer", "defusedxml", "numpy", "openpyxl", "pandas", "pyarrow"),
    *("pydantic", "regex", "rich", "scikit-learn", "scipy", "skops", "tqdm", "typer"),
    *("fastapi", "starlette", "uvicorn"),
)
# A bundle serves even if it is made without the extra `serve`.
TESTED = {"fastapi": "0.170.4", "starlette": "1.11.2", "uvicorn": "0.58.0"}
# Pinned however they were installed.
_PUBLISHED = ("catboost", "lightgbm", "sentence-transformers", "torch")
_LOADERS = ("chainforest.models.archive", "chainforest.models.file.format_1")
_providers = cache(metadata.packages_distributions)
# What the classes of these modules import only once they predict.
_LATE_IMPORTS = {
    "chainforest.standard.catboost_file": "catboost",
    "chainforest.standard.lightgbm_text": "lightgbm",
}


class Needs(NamedTuple):
    """The libraries' versions, and the files or folders of modules that pip could not install."""

    pins: dict[str, str]
    own_code: list[Path]


def needs_of(modules: Iterable[str]) -> Needs:
    """Follows the imports of the `modules` that a model's classes and functions come from."""
    libraries, own_code = set(ALWAYS), set()
    waiting, seen = {*modules, *_LOADERS}, set[str]()
    waiting |= {library for module, library in _LATE_IMPORTS.items() if module in waiting}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        if (top := name.partition(".")[0]) in OURS:
            for imported in _imports_of_ours(name):
                if imported.partition(".")[0] in OURS:
                    waiting.add(imported)
                else:
                    libraries.update(_providers().get(imported.partition(".")[0], []))
        elif top != name:
            waiting.add(top)
        elif top not in sys.stdlib_module_names:
            libraries.update(installed := _libraries_with(top))
            for place in [] if installed else _places_of(top):
                own_code.add(place)
                for file in place.rglob("*.py") if place.is_dir() else [place]:
                    waiting.update(_imports_of_theirs(file))
    return Needs(_pins(libraries), sorted(own_code))


@cache
def _imports_of_ours(name: str) -> list[str]:
    """Those at the top of the file. The others are for fitting, but for `_LATE_IMPORTS`."""
    path = Path(__file__).resolve().parents[3].joinpath(*name.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():  # a name within a module
        return []
    package = name.rpartition(".")[0] or name
    return [package, *_imported(ast.parse(file.read_bytes()).body)]


def _imports_of_theirs(file: Path) -> list[str]:
    """Wherever they stand, since any function may be one that predicts."""
    with suppress(SyntaxError, ValueError):  # a compiled module, or one that nothing imports
        return list(_imported(ast.walk(ast.parse(file.read_bytes()))))
    return []


def _imported(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _places_of(module: str) -> list[Path]:
    """None for an optional import that is not installed."""
    if module == "__main__" or (spec := find_spec(module)) is None:
        return []
    return [
        Path(place) for place in spec.submodule_search_locations or [spec.origin or ""] if place
    ]


def _libraries_with(module: str) -> list[str]:
    places = _places_of(module)
    return [name for name in _providers().get(module, []) if _can_be_pinned(name, places)]


def _can_be_pinned(name: str, places: list[Path]) -> bool:
    """Not if it was installed from a folder, a file or a repository, or is hidden by a module."""
    if canonicalize_name(name) in (*ALWAYS, *_PUBLISHED):
        return True
    library = metadata.distribution(name)
    home = Path(str(library.locate_file("")))
    is_from_conda = (library.read_text("INSTALLER") or "").strip() == "conda"
    has_origin = library.read_text("direct_url.json") is not None and not is_from_conda
    is_installed = home.name in ("site-packages", "dist-packages")
    return is_installed and not has_origin and any(p.is_relative_to(home) for p in places)


def _pins(libraries: Iterable[str]) -> dict[str, str]:
    """With all that they require in turn."""
    pins: dict[str, str] = {}
    waiting, seen = [(name, "") for name in libraries], set()
    while waiting:
        name, extra = waiting.pop()
        if (name := canonicalize_name(name), extra) in seen:
            continue
        seen.add((name, extra))
        try:
            library = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            if name not in TESTED:
                raise InputError(f"The model needs {name}, which is not installed.") from None
            pins[name] = TESTED[name]
            continue
        pins[name] = Version(library.version).public  # '2.13.0+cpu' is only on torch's own index
        for required in map(Requirement, library.requires or ()):
            if required.marker is None or required.marker.evaluate({"extra": extra}):
                waiting += [(required.name, wanted) for wanted in ("", *required.extras)]
    return dict(sorted(pins.items()))
