"""The one choice of torch's device: for workers, exports, predictions, embeddings and images.

Every package builds on this, so it imports nothing of the project, and torch only when asked.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_gpu_allowed = ContextVar("gpu_allowed", default=True)


def torch_has_gpu(device: str = "cuda") -> bool:
    """Runs a kernel, since `is_available` is also true of a card that torch has none for."""
    import torch

    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device=device).sum())
    except Exception:  # torch has several kinds for a card or a driver that it cannot use
        return False


def choose_device(asked: str = "auto", *, strict: bool = False) -> str:
    """`asked` if it works. If not, an error where `strict`, or the CPU: a model runs anywhere."""
    if asked == "auto":
        return "cuda" if _gpu_allowed.get() and torch_has_gpu() else "cpu"
    kind, _, number = asked.partition(":")
    if kind not in ("cpu", "cuda") or not (number or "0").isdigit():
        raise ValueError(f"device must be auto, cpu, cuda or cuda:N, not {asked!r}.")
    if kind == "cpu" or torch_has_gpu(asked):
        return asked
    if strict:
        raise ValueError(f"device={asked!r}, but torch finds no such CUDA device that it can use.")
    return "cpu"


@contextmanager
def allowing_gpu(is_allowed: bool) -> Iterator[None]:
    """Unless a GPU `is_allowed`, `auto` means the CPU within this block."""
    token = _gpu_allowed.set(is_allowed)
    try:
        yield
    finally:
        _gpu_allowed.reset(token)


def device_parameters(estimator: Any) -> dict[str, str]:
    """Those of its steps and inner estimators too."""
    return {
        name: str(value)
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "device" and value is not None
    }


def replace_auto(estimator: Any, device: str) -> None:
    """Set each of its `device="auto"` parameters to `device`."""
    if names := [name for name, value in device_parameters(estimator).items() if value == "auto"]:
        estimator.set_params(**dict.fromkeys(names, device))
