"""Recurrent classifier chains: in a fixed order of labels, and order-free."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from rbcc.networks.cells import RecurrentNetwork
from rbcc.networks.operations import to_index
from rbcc.networks.paths import Paths, single_paths

Emissions = tuple[Tensor, Tensor, list[int]]


class ChainNetwork(RecurrentNetwork):
    """One pass over all labels. Each step reads x and the value of the label before."""

    def __init__(self, n_features: int, order: Sequence[int], cell: str, hidden_size: int) -> None:
        super().__init__(n_features, len(order), cell, hidden_size)
        self.order = list(order)

    def plan(self, Y: np.ndarray) -> tuple[Paths, Tensor]:
        """The paths, and each label's position in the chain."""
        before = np.array(self.order[:-1], np.int64)
        tokens = np.pad(Y[:, before] * (before + 1), [(0, 0), (1, 0)])
        paths = single_paths(tokens, len(self.order) + 1, self.device)
        return paths, to_index(np.argsort(self.order), self.device)

    def forward(self, projected: Tensor, Y: Tensor, plan: tuple[Paths, Tensor]) -> Tensor:
        paths, positions = plan
        hidden = self.along(projected, paths).unflatten(0, (-1, len(Y))).index_select(0, positions)
        products = hidden * self.output_weight.transpose(0, 1)[:, None]
        return products.sum(dim=3).transpose(0, 1) + self.output_bias.T

    def step(
        self, projected: Tensor, position: int, before: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The logits at `position` and the new state, given the value of the label before."""
        if position:
            token = self.label_weight[:, self.order[position - 1]]
            projected = projected.addcmul(before[:, None, None], token)
        state, label = self.advance(projected, state), self.order[position]
        products = self.hidden(state) * self.output_weight[:, label]
        return products.sum(dim=2) + self.output_bias[:, label], state


class OrderFreeNetwork(RecurrentNetwork):
    """Emits a row's positive labels one by one, then stops. The last output is the stop symbol."""

    def __init__(self, n_features: int, n_labels: int, cell: str, hidden_size: int) -> None:
        super().__init__(n_features, n_labels, cell, hidden_size, n_outputs=n_labels + 1)

    def prior_logits(self, priors: np.ndarray) -> np.ndarray:
        return np.log(np.append(priors, 1))

    def step(
        self, projected: Tensor, last: Tensor | None, emitted: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Logits of the next symbol and the new state. Labels already `emitted` are ruled out.

        `last` is (rows, networks) and `emitted` (rows, networks, symbols), or with one network
        that stands for all.
        """
        if last is not None:
            tokens = self.label_weight.flatten(0, 1)
            firsts = torch.arange(0, len(tokens), self.label_weight.shape[1], device=self.device)
            read = tokens.index_select(0, (last + firsts).view(-1))
            projected = projected + read.view_as(projected)
        state = self.advance(projected, state)
        return self.outputs(self.hidden(state)).masked_fill(emitted, -torch.inf), state

    def decisions(self, Y: np.ndarray) -> np.ndarray:
        return Y.sum(axis=1, dtype=np.int64) + 1

    def plan(self, Y: np.ndarray) -> Emissions:
        """Rows from most labels to fewest, the way back, and how many still emit at each step."""
        counts = self.decisions(Y)
        order = np.argsort(-counts, kind="stable")
        active = [int((counts > step).sum()) for step in range(counts.max())]
        return to_index(order, self.device), to_index(order.argsort(), self.device), active

    def losses(self, projected: Tensor, Y: Tensor, plan: Emissions) -> Tensor:
        order, places, active = plan
        projected, stop = projected.index_select(0, order), Y.shape[1]
        true = pad(Y.index_select(0, order), (0, 1))[:, None].expand(-1, self.count, -1) > 0
        emitted, last, state = torch.zeros_like(true), None, None
        losses = projected.new_zeros(projected.shape[:2])
        for size in active:
            emitted = emitted[:size]
            if last is not None and state is not None:
                last, state = last[:size], state[:size]
            logits, state = self.step(projected[:size], last, emitted, state)
            remaining = true[:size] & ~emitted
            most_confident = logits.detach().masked_fill(~remaining, -torch.inf).argmax(dim=2)
            last = most_confident.masked_fill(~remaining.any(dim=2), stop)
            emitted = emitted.scatter(2, last[..., None], True)
            found = logits.log_softmax(dim=2).gather(2, last[..., None]).squeeze(2)
            losses = losses - pad(found, (0, 0, 0, len(Y) - size))
        return losses.index_select(0, places)
