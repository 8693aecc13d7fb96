"""`skops.io`, imported without torch.

To list the estimators that it trusts, skops imports every package in scikit-learn. One of those is
an adapter for torch, whose import would add a second and 180 MB to `predict`.
"""

import sys
from importlib import import_module
from typing import Any

_ADAPTER = "sklearn.externals.array_api_compat.torch"


def _imported() -> Any:
    if _ADAPTER in sys.modules:
        return import_module("skops.io")
    sys.modules[_ADAPTER] = None  # type: ignore[assignment]
    try:
        return import_module("skops.io")
    finally:
        del sys.modules[_ADAPTER]


skops_io = _imported()
