"""Which device a fit is given, which it really ran on, and whether that still works."""

import os
import re
import sys
from dataclasses import dataclass
from typing import Any

import ray

from chainforest.devices import choose_device, device_parameters, replace_auto

DEVICE_ERROR = re.compile(r"CUDA|CUBLAS|CUDNN|cuDNN|cudaError|device-side assert|AcceleratorError")

_settings: list[str] = []  # the `device` parameters of the estimator that this worker is fitting


@dataclass(frozen=True)
class Hardware:
    """A `neural` estimator runs on torch. `gpu` is the user's word, where there is one."""

    neural: bool = False
    gpu: bool | None = None

    @property
    def takes_gpu(self) -> bool:
        return self.neural if self.gpu is None else self.gpu


def hide_gpus() -> None:
    """For the rest of the process, since CUDA reads this once. Such a worker is kept apart."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def placed(estimator: Any, hardware: Hardware) -> Any:
    """Turn each `device="auto"` into the device that Ray assigned."""
    is_managed = hardware.neural or hardware.gpu is not None
    if is_managed and "auto" in device_parameters(estimator).values():
        # Without a share of a GPU, a worker still sees every card of its machine.
        has_share = ray.get_gpu_ids() if ray.is_initialized() else hardware.takes_gpu
        replace_auto(estimator, choose_device() if has_share else "cpu")
    _settings[:] = device_parameters(estimator).values()
    return estimator


def usage() -> dict[str, Any]:
    """The `device` and `gpus` of the work that has just ended. An unknown device is None."""
    share = ray.get_runtime_context().get_assigned_resources().get("GPU", 0.0)
    named, is_open = set(_settings), "auto" in _settings
    _settings.clear()
    if others := named - {"cpu", "auto"}:
        return {"device": min(others), "gpus": share}
    if (is_open and _cuda()) or (share and named != {"cpu"}):
        return {"device": None, "gpus": share}
    return {"device": "cpu", "gpus": 0.0}


def is_device_lost(error: str | None) -> bool:
    """After a device-side error, every CUDA call of the process fails.

    An estimator may have caught the error, so the device is also asked.
    """
    try:
        if cuda := _cuda():
            cuda.synchronize()
    except RuntimeError:
        return True
    return bool(error and DEVICE_ERROR.search(error))


def _cuda() -> Any:
    """`torch.cuda`, if this process has used it."""
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
