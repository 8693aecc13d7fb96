"""Users' modules: find their estimators, and catch a `tuning.py` that would hide ours."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from chainforest.errors import InputError

PACKAGES = ("cluster", "rbcc", "reports", "stacking", "tuning")
MODEL_PACKAGES = ("rbcc", "stacking")  # the only ones that a saved model imports
# Lists a bundle's files. It lies in the bundle's copy of this package, and in no other.
BUNDLE_LIST = "chainforest/bundle.json"


def is_bundle() -> bool:
    return (Path(__file__).parents[1] / BUNDLE_LIST).exists()


def refuse_shadowed_packages(names: Sequence[str] = PACKAGES, on_workers: bool = False) -> None:
    """Ray puts the current folder first on its workers' path, even where the driver does not."""
    home = Path(__file__).resolve().parents[1]
    for name in names:
        spec = find_spec(name)
        found = (
            [Path(spec.origin or next(iter(spec.submodule_search_locations or "")))] if spec else []
        )
        if on_workers:
            found += [Path(f"{name}.py"), Path(name, "__init__.py")]
        for path in found:
            if path.exists() and path.resolve() != (home / name / "__init__.py").resolve():
                raise InputError(
                    f"{path.absolute()} hides chainforest's own '{name}' package. Rename it, or "
                    "run from another folder."
                )


def allow_imports_from_current_folder() -> None:
    """`python -m` looks there, but a console script does not."""
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
