"""The one training loop that every network shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from chainforest.core.weighting.sums import weighted
from rbcc.batches import Batch, Batches
from rbcc.networks.base import Network

EXPONENTIAL_DECAY = 0.99
NOISE_WINDOWS = 2**16
SHRINK_EVERY = 5


@dataclass(frozen=True)
class Regularisation:
    dropout: float
    sparsity: float


@dataclass(frozen=True)
class Trainee:
    """What sets one network of a batch apart. `rows` marks those that it learns from."""

    seed: int
    regularisation: Regularisation
    rows: np.ndarray


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float
    shape: str

    def rate_at(self, epoch: int) -> float:
        if self.shape == "exponential":
            return self.learning_rate * EXPONENTIAL_DECAY**epoch
        return self.learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2

    def cut_to_match(self, done: int) -> Self:
        """The shortest whole schedule whose rates add up to those of this one's first epochs."""
        shorter = (replace(self, epochs=epochs) for epochs in range(done, self.epochs + 1))
        return next(cut for cut in shorter if cut._total(cut.epochs) >= self._total(done))

    def _total(self, epochs: int) -> float:
        return sum(map(self.rate_at, range(epochs)))


class Training:
    """Trains a batch of networks, each as it would be trained alone.

    All that the steps read is put on the device first. They upload nothing and wait for nothing.
    """

    def __init__(
        self, network: Network, trainees: Sequence[Trainee], batches: Batches, schedule: Schedule
    ) -> None:
        self.network, self.batches, self.schedule = network, batches, schedule
        self.optimiser = _AdamW(list(network.parameters()), schedule.weight_decay)
        self.loss_sums = like = network.output_bias.new_zeros(schedule.epochs, len(trainees))
        terms = np.column_stack([trainee.rows * batches.decisions for trainee in trainees])
        weights = weighted(terms > 0, batches.sample_weight)

        def shares(batch: Batch) -> Tensor:
            """(rows, networks) weights that make a batch's loss each network's own mean.

            Dividing by the batch's weight instead would undo much of a rare, heavy row's.
            """
            counts = terms[batch.rows].sum(axis=0)
            return like.new_tensor(weights[batch.rows] / np.maximum(counts, 1))

        self.shuffles = [[(batch, shares(batch)) for batch in part] for part in batches.shuffles]
        self.kept = self.sparsities = None
        if any(trainee.regularisation.dropout for trainee in trainees):
            size = batches.most_cells + NOISE_WINDOWS
            self.kept = like.new_tensor(np.stack([_kept(trainee, size) for trainee in trainees]))
        if any(sparsities := [trainee.regularisation.sparsity for trainee in trainees]):
            self.sparsities = like.new_tensor(sparsities).view(-1, 1, 1)
        # Until glibc has freed a block this large, it hands each step's memory back to the system.
        np.empty(31 * 2**20, np.uint8)

    def run(self) -> Iterator[int]:
        """Yield the number of epochs done, after each."""
        random, steps = np.random.default_rng([self.batches.seed, 1]), count(1)
        for epoch in range(self.schedule.epochs):
            shuffle, rate = self.shuffles[epoch % len(self.shuffles)], self.schedule.rate_at(epoch)
            total = self.loss_sums[epoch]
            for place in random.permutation(len(shuffle)):
                batch, shares = shuffle[place]
                losses = self._step(batch, shares, int(random.integers(NOISE_WINDOWS)), rate)
                total.add_(losses, alpha=len(batch.rows))
                if next(steps) % SHRINK_EVERY == 0 and self.sparsities is not None:
                    _shrink(self.network.feature_weight, self.sparsities * (SHRINK_EVERY * rate))
            yield epoch + 1

    def loss_curves(self, epochs: int) -> np.ndarray:
        """(epochs, networks) of the mean training loss. This waits for the device."""
        curves = self.loss_sums[:epochs].cpu().numpy() / len(self.batches.decisions)
        if len(broken := np.flatnonzero(~np.isfinite(curves).all(axis=1))):
            raise ValueError(
                f"Training diverged in epoch {broken[0] + 1}. Lower learning_rate or set scale."
            )
        return curves

    @torch.enable_grad()
    def _step(self, batch: Batch, shares: Tensor, window: int, rate: float) -> Tensor:
        x, Y, plan = batch.inputs()
        kept = None if self.kept is None else self.kept[:, window : window + x.values.numel()]
        weighed = self.network.losses(self.network.project(x, kept), Y, plan) * shares
        weighed.sum().backward()
        self.optimiser.step(rate)
        return weighed.detach().sum(dim=0)


@torch.no_grad()
def _shrink(weight: Tensor, amounts: Tensor) -> None:
    """The group lasso's step: each feature's weights lose that much of their root mean square."""
    sizes = torch.linalg.vector_norm(weight, dim=2, keepdim=True) / math.sqrt(weight.shape[2])
    weight.mul_((1 - amounts / sizes.clamp_(min=1e-12)).clamp_(min=0))


def _kept(trainee: Trainee, size: int) -> np.ndarray:
    """Dropout's factors. A step takes a random window of them, which costs less than new ones."""
    noise = np.random.default_rng([trainee.seed, 1]).random(size, np.float32)
    rate = trainee.regularisation.dropout
    return (noise >= rate) / np.float32(1 - rate)


class _AdamW:
    """`torch.optim.AdamW` by its function, since the class takes seconds to import a compiler."""

    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        self.decay = decay
        self.states = [
            (w, torch.zeros_like(w), torch.zeros_like(w), torch.zeros((), device=w.device))
            for w in weights
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Uses up the gradients."""
        due = ((*state, state[0].grad) for state in self.states if state[0].grad is not None)
        weights, means, squares, steps, gradients = map(list, zip(*due, strict=True))
        usual = {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}
        settings: dict[str, Any] = {"lr": rate, "weight_decay": self.decay, "fused": True, **usual}
        adamw(weights, gradients, means, squares, [], steps, **settings)
        for weight in weights:
            weight.grad = None
