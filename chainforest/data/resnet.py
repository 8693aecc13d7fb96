"""The pooled features of a pretrained ResNet-18 (He, Zhang, Ren and Sun 2016).

The weights are timm's, but timm itself needs torchvision, which does not import beside every build
of torch. The forward pass is short, so it is written here over the weights' own names.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from chainforest.devices import choose_device
from chainforest.errors import InputError

MODEL = "timm/resnet18.a1_in1k"
_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_FILES = ("config.json", "model.safetensors")


def fetch_weights(*, download: bool = True) -> list[Path]:
    """The model's config and weights in Hugging Face's cache, downloaded if they are not there."""
    try:
        return [
            Path(hf_hub_download(MODEL, name, revision=_REVISION, local_files_only=not download))
            for name in _FILES
        ]
    except Exception as error:  # the hub lets its HTTP client's own errors through
        raise InputError(
            f"The weights of {MODEL} are not in Hugging Face's cache, and were not downloaded "
            f"({type(error).__name__}). Try again with access to huggingface.co, or point HF_HOME "
            "at a cache that has them."
        ) from error


@dataclass(frozen=True)
class ResNet18:
    """`config` is the `pretrained_cfg` of the model's config.json."""

    weights: Mapping[str, torch.Tensor]
    config: Mapping[str, Any]

    @classmethod
    def pretrained(cls) -> "ResNet18":
        config, weights = fetch_weights()
        try:
            tensors = load_file(weights, device=choose_device())
            return cls(tensors, json.loads(config.read_bytes())["pretrained_cfg"])
        except (SafetensorError, ValueError):
            raise InputError(
                f"The model in {weights.parent} is damaged. Delete {weights.parents[2]} to "
                "download it again."
            ) from None

    def pixels(self, image: Image.Image) -> np.ndarray:
        """(3, side, side): the shorter edge resized, the centre cut out, the colours scaled."""
        side = self.config["input_size"][-1]
        shorter = math.floor(side / self.config["crop_pct"])
        width, height = (shorter * edge // min(image.size) for edge in image.size)
        resampling = Image.Resampling[self.config["interpolation"].upper()]
        resized = image.convert("RGB").resize((width, height), resampling)
        left, top = round((width - side) / 2), round((height - side) / 2)
        colours = np.asarray(resized.crop((left, top, left + side, top + side))) / 255
        scaled = (colours - self.config["mean"]) / self.config["std"]
        return scaled.transpose(2, 0, 1).astype(np.float32)

    @torch.inference_mode()
    def features(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        """(images, 512): the last block's output, averaged over the image."""
        images = torch.as_tensor(np.stack(pixels), device=self.weights["conv1.weight"].device)
        # By default a GPU's convolutions keep three digits, and so would differ from a CPU's.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return self._forward(images).mean(dim=(2, 3)).cpu().numpy()

    def _forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self._layer(images, "conv1", "bn1", stride=2).relu()
        x = functional.max_pool2d(x, kernel_size=3, stride=2, padding=1)
        for stage in (1, 2, 3, 4):
            x = self._block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1", stride=1)
        return x

    def _block(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        change = self._layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        change = self._layer(change, f"{name}.conv2", f"{name}.bn2", stride=1)
        if stride > 1:
            x = self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + change).relu()

    def _layer(self, x: torch.Tensor, convolution: str, norm: str, stride: int) -> torch.Tensor:
        kernel = self.weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        mean, variance, scale, shift = (
            self.weights[f"{norm}.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(x, mean, variance, scale, shift)
