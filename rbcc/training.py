"""The one training loop that every network shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.optim.adamw import adamw

from rbcc.networks.base import Network
from rbcc.networks.features import Features

EXPONENTIAL_DECAY = 0.99


def auto_batch_size(n_rows: int) -> int:
    """Small data needs more steps than its rows would give; large data needs faster epochs."""
    return int(np.clip(n_rows // 20, 32, 256))


def auto_dropout(X: Any) -> float:
    """A row with many features can spare half of them; one with a dozen words needs them all."""
    active = float((X != 0).sum()) / X.shape[0]
    return min(active / 120, 0.6)


class _AdamW:
    """`torch.optim.AdamW` by its function, since the class takes seconds to import a compiler."""

    def __init__(self, weights: Sequence[torch.Tensor], decay: float) -> None:
        self.decay = decay
        self.states = [
            (own, torch.zeros_like(own), torch.zeros_like(own), torch.zeros((), device=own.device))
            for own in weights
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Uses up the gradients."""
        due = ((*state, state[0].grad) for state in self.states if state[0].grad is not None)
        weights, means, squares, steps, gradients = map(list, zip(*due, strict=True))
        usual = {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}
        own: dict[str, Any] = {"lr": rate, "weight_decay": self.decay, "fused": True, **usual}
        adamw(weights, gradients, means, squares, [], steps, **own)
        for weight in weights:
            weight.grad = None


@dataclass(frozen=True)
class Training:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    schedule: str
    dropout: float

    def rate_at(self, epoch: int) -> float:
        if self.schedule == "exponential":
            return self.learning_rate * EXPONENTIAL_DECAY**epoch
        return self.learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2

    def run(
        self, networks: Sequence[Network], x: Features, Y: np.ndarray, random: np.random.Generator
    ) -> Iterator[float]:
        """Train the networks side by side on the same batches; yield each epoch's mean loss."""
        device = networks[0].device
        noise = torch.Generator(device).manual_seed(int(random.integers(2**62)))
        weights = [weight for network in networks for weight in network.parameters()]
        optimiser = _AdamW(weights, self.weight_decay)
        for epoch in range(self.epochs):
            total, order = torch.zeros((), device=device), random.permutation(len(Y))
            for start in range(0, len(Y), self.batch_size):
                rows = order[start : start + self.batch_size]
                batch, plan = x.take(rows), networks[0].plan(Y[rows])
                targets = torch.as_tensor(Y[rows], dtype=torch.float32, device=device)
                for network in networks:
                    projected = network.project(batch.with_dropout(self.dropout, noise))
                    loss = network.loss(projected, targets, plan)
                    loss.backward()
                    total.add_(loss.detach(), alpha=len(rows))
                optimiser.step(self.rate_at(epoch))
            mean_loss = total.item() / (len(Y) * len(networks))
            if not math.isfinite(mean_loss):
                raise ValueError(
                    f"Training diverged in epoch {epoch + 1}. Lower learning_rate or set scale."
                )
            yield mean_loss
