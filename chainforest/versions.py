"""The versions of the libraries that decide a result."""

import json
from functools import cache
from importlib.metadata import PackageNotFoundError, version

LIBRARIES = (
    *("chainforest", "ray", "optuna", "torch", "pgmpy", "lightgbm", "catboost"),
    *("scikit-learn", "numpy", "scipy", "pandas", "pyarrow", "skops"),
)


def library_versions() -> dict[str, str | None]:
    return {library: _version(library) for library in LIBRARIES}


def libraries_text() -> str:
    """As each stored piece records them."""
    return json.dumps(library_versions())


@cache
def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # a job runs chainforest from its uploaded folder
        return None
