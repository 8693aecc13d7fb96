"""The training rows in batches, with all that a step needs built once and kept on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from rbcc.networks.base import Network
from rbcc.networks.features import Features

MOST_SHUFFLES = 8
# Shuffles past the first are kept up to this many stored cells. A label brings its indices.
MOST_CELLS, CELLS_PER_LABEL = 20_000_000, 10
# Past this many, about a gigabyte, not even one is kept, and each step builds its own batch.
MOST_KEPT_CELLS = 200_000_000

Inputs = tuple[Features, Tensor, Any]


def auto_batch_size(n_rows: int) -> int:
    """Small data needs more steps than its rows would give; large data needs faster epochs."""
    return int(np.clip(n_rows // 20, 32, 256))


@dataclass(frozen=True)
class Batch:
    """`inputs()` gives the features, the labels and the network's plan."""

    rows: np.ndarray
    inputs: Callable[[], Inputs]


class Batches:
    """A few shuffles of the rows. The epochs take them in turn, and their batches in any order.

    `network` gives the shape and the device. The batches serve any number of networks like it.
    """

    def __init__(
        self,
        network: Network,
        X: Any,
        Y: np.ndarray,
        size: int,
        epochs: int,
        seed: int,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        self.sample_weight = sample_weight
        self.network, self.X, self.Y, self.size, self.seed = network, X, Y, size, seed
        self.decisions, random = network.decisions(Y), np.random.default_rng(seed)
        self.cells = X.size + CELLS_PER_LABEL * Y.size
        count = min(epochs, MOST_SHUFFLES, 1 + MOST_CELLS // self.cells)
        self.shuffles = [self.of(random.permutation(len(Y))) for _ in range(count)]
        stored = np.diff(X.indptr) if sparse.issparse(X) else np.full(len(Y), X.shape[1])
        self.most_cells = int(np.sort(stored)[-size:].sum())

    def of(self, rows: np.ndarray) -> list[Batch]:
        batches = []
        for part in np.split(rows, range(self.size, len(rows), self.size)):
            inputs: Callable[[], Inputs] = partial(_inputs, self.network, self.X, self.Y, part)
            if self.cells <= MOST_KEPT_CELLS:
                (inputs := cache(inputs))()
            batches.append(Batch(part, inputs))
        return batches


@torch.enable_grad()  # so that the indices of the backward pass are built too
def _inputs(network: Network, X: Any, Y: np.ndarray, rows: np.ndarray) -> Inputs:
    truth = network.output_bias.new_tensor(Y[rows])
    return Features.of(X[rows], network.device), truth, network.plan(Y[rows])
