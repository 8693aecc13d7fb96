"""Training in torch. Every random number is numpy's, so each device takes the same steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.utils import gen_batches
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import epoch
from chainforest.standard.tabm.inputs import Inputs, Rows
from chainforest.standard.tabm.network import Network, n_layers
from chainforest.standard.tabm.schedule import Schedule
from rbcc.networks.features import SparseFeatures

Weights = dict[str, Tensor]

NOISE_WINDOWS = 2**14
ROWS_AT_ONCE = 256
AVERAGE_EVERY = 4  # steps
MEMORY = 1 / 5  # about this share of the steps so far makes up the running mean
LEAST_PROBABILITY = 1e-4  # so that no single held-out row decides when to stop
# Times the learning rate: how much a column counts is best learned before how it bends.
RATES = {"adapters": 4.0, "lines": 4.0, "bins": 0.3}
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False}


class Table:
    """The rows and their targets, on the device. Sparse columns go there a batch at a time.

    `targets` are class numbers, or a matrix of 0 and 1.
    """

    def __init__(
        self,
        inputs: Inputs,
        rows: Rows,
        targets: np.ndarray,
        device: str,
        context: Context | None = None,
    ) -> None:
        self.device, self.context = torch.device(device), context
        self.slopes, self.offsets = self.tensor(inputs.slopes), self.tensor(inputs.offsets)
        self.rows = Rows(*(part if sparse.issparse(part) else self.tensor(part) for part in rows))
        self.targets = self.tensor(targets)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def logits(
        self, w: Weights, rows: np.ndarray, dropout: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """As `Network.logits`."""
        index, parts = self.tensor(rows), []
        if len(w["bins"]):
            values = self.rows.quantities.index_select(0, index).T.contiguous()[:, :, None]
            codes = torch.addcmul(self.offsets, values, self.slopes).clamp_(-0.5, 0.5)
            embedded = torch.cat([values, codes], 2) @ torch.cat([w["lines"], w["bins"]], 1)
            parts.append(embedded.transpose(0, 1).flatten(1))
        if len(w["categories"]):
            tokens = self.rows.tokens.index_select(0, index)
            parts.append(functional.embedding(tokens, w["categories"]).flatten(1))
        if sparse.issparse(self.rows.plain):
            features = SparseFeatures(self.rows.plain[rows], self.device)
            x = features.project(w["from_plain"][None], self.slopes.new_zeros(()))[:, 0]
        else:
            x = self.rows.plain.index_select(0, index)
            x = x @ w["from_plain"] if "from_plain" in w else torch.cat([*parts, x], 1)
        if "from_plain" in w and parts:
            x = torch.addmm(x, torch.cat(parts, 1), w["from_embedded"])
        x = (x * w["adapters"]).flatten(0, 1)
        for layer in range(n_layers(w)):
            x = torch.addmm(w[f"bias{layer}"], x, w[f"layer{layer}"]).relu_()
            x = dropout(x) if dropout else x
        return torch.baddbmm(w["priors"], w["heads"], x.view(len(w["heads"]), len(rows), -1).mT)

    def loss(self, logits: Tensor, rows: np.ndarray, *, is_pooled: bool = False) -> Tensor:
        """The rows' summed log loss: the members' mean, or that of their mean probability.

        The second is for held-out rows, and weighted. A batch's rows were drawn by their weights.
        """
        targets = self.targets.index_select(0, self.tensor(rows))
        if targets.ndim == 1:
            losses = functional.cross_entropy(
                logits, targets.expand(len(logits), -1), reduction="none"
            )[:, None]
        else:
            losses = functional.softplus(logits * (1 - 2 * targets.T.float()))
        if is_pooled:
            losses = -((-losses).exp().mean(0, keepdim=True) + LEAST_PROBABILITY).log()
        by_row = losses.mean(dim=(0, 1))
        if is_pooled and (sample_weight := weights_of(self.context, rows)) is not None:
            by_row = by_row * self.tensor(sample_weight.astype(np.float32))
        return by_row.sum()


class Training:
    """One network's, on the rows `train`. `mean` is the running mean of its `weights`."""

    def __init__(
        self, table: Table, start: Network, train: np.ndarray, schedule: Schedule, seed: int
    ) -> None:
        self.table, self.schedule, self.train, self.waiting = table, schedule, train, train[:0]
        self.random, self.done = np.random.default_rng([seed, 1]), 0
        self.mean = {name: table.tensor(values.copy()) for name, values in start.weights.items()}
        self.weights = {name: w.clone().requires_grad_() for name, w in self.mean.items()}
        self.moments = {
            name: (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(()))
            for name, w in self.mean.items()
        }
        noise = self.random.random(schedule.batch * start.n_units + NOISE_WINDOWS, np.float32)
        self.kept = table.tensor((noise >= schedule.dropout) / np.float32(1 - schedule.dropout))
        # Until glibc has freed a block this large, it hands each step's memory back to the system.
        np.empty(31 * 2**20, np.uint8)

    @torch.enable_grad()
    def run_to(self, step: int) -> None:
        batch, dropout = self.schedule.batch, self._dropout if self.schedule.dropout else None
        with _flushing_denormals():
            while self.done < step:
                while len(self.waiting) < batch:
                    drawn = epoch(self.train, self.random, self.table.context)
                    self.waiting = np.append(self.waiting, drawn)
                rows, self.waiting = self.waiting[:batch], self.waiting[batch:]
                logits = self.table.logits(self.weights, rows, dropout)
                (self.table.loss(logits, rows) / batch).backward()
                self.done += 1
                self._update(averages=self.done % AVERAGE_EVERY == 0 or self.done == step)

    @torch.no_grad()
    def held_loss(self, held: np.ndarray) -> float:
        table, blocks = self.table, (held[part] for part in gen_batches(len(held), ROWS_AT_ONCE))
        with _flushing_denormals():
            losses = [table.loss(table.logits(self.mean, b), b, is_pooled=True) for b in blocks]
        return float(sum(losses))

    def network(self) -> Network:
        weights = {name: w.cpu().numpy() for name, w in self.mean.items()}
        if not all(np.isfinite(w).all() for w in weights.values()):
            raise ValueError("Training diverged. Lower learning_rate.")
        # Denormal weights would slow every prediction.
        return Network({name: np.where(abs(w) < 1e-12, 0, w) for name, w in weights.items()})

    def _dropout(self, x: Tensor) -> Tensor:
        """A random window of the factors costs less than new ones."""
        start = int(self.random.integers(NOISE_WINDOWS))
        return x * self.kept[start : start + x.numel()].view_as(x)

    @torch.no_grad()
    def _update(self, averages: bool) -> None:
        """AdamW by its function, since the class takes seconds to import a compiler."""
        groups: dict[tuple[float, float], list[Any]] = {}
        for name, w in self.weights.items():
            if w.grad is not None:
                rate = RATES.get(name, 1.0) * self.schedule.rate_at(self.done)
                decay = 0.0 if name.startswith(("bias", "priors")) else self.schedule.weight_decay
                groups.setdefault((rate, decay), []).append((w, w.grad, *self.moments[name]))
                w.grad = None
        for (rate, decay), due in groups.items():
            weights, gradients, means, squares, steps = map(list, zip(*due, strict=True))
            settings = {"lr": rate, "weight_decay": decay, "fused": True, "maximize": False, **ADAM}
            adamw(weights, gradients, means, squares, [], steps, **settings)
        if averages:
            share = min(1, AVERAGE_EVERY / (MEMORY * (self.done - AVERAGE_EVERY) + AVERAGE_EVERY))
            for name, w in self.weights.items():
                self.mean[name].lerp_(w, share)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """They slow a CPU many times over. The setting is the thread's, so it is put back."""
    with np.errstate(under="ignore"):
        was_flushing = not np.float32(1e-30) * np.float32(1e-10)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
