"""Recurrent classifier chains: in a fixed order of labels, and order-free."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from rbcc.networks.cells import RecurrentNetwork
from rbcc.networks.features import to_index


class ChainNetwork(RecurrentNetwork):
    """One pass over all labels. Each step reads x and the value of the label before."""

    def __init__(self, n_features: int, order: Sequence[int], cell: str, hidden_size: int) -> None:
        super().__init__(n_features, len(order), cell, hidden_size)
        self.order = list(order)

    def forward(self, projected: Tensor, Y: Tensor, plan: None) -> Tensor:
        state = self.advance(projected, None)
        hidden, tokens = {self.order[0]: self.hidden(state)}, self.label_weight.unbind()
        for before, label in zip(self.order, self.order[1:], strict=False):
            state = self.advance(torch.addr(projected, Y[:, before], tokens[before]), state)
            hidden[label] = self.hidden(state)
        by_label = torch.stack([hidden[label] for label in range(len(self.order))])
        return (by_label @ self.output_weight[:, :, None]).squeeze(2).T + self.output_bias

    def step(
        self, projected: Tensor, position: int, before: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The logit at `position` and the new state, given the value of the label before."""
        if position:
            projected = torch.addr(projected, before, self.label_weight[self.order[position - 1]])
        state, label = self.advance(projected, state), self.order[position]
        return self.hidden(state) @ self.output_weight[label] + self.output_bias[label], state


class OrderFreeNetwork(RecurrentNetwork):
    """Emits a row's positive labels one by one, then stops. The last output is the stop symbol."""

    def __init__(self, n_features: int, n_labels: int, cell: str, hidden_size: int) -> None:
        super().__init__(n_features, n_labels, cell, hidden_size, n_outputs=n_labels + 1)

    def prior_logits(self, priors: np.ndarray) -> np.ndarray:
        return np.log(np.append(priors, 1))

    def step(
        self, projected: Tensor, last: Tensor | None, emitted: Tensor, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Logits of the next symbol and the new state. Labels already `emitted` are ruled out."""
        if last is not None:
            projected = projected + self.label_weight.index_select(0, last)
        state = self.advance(projected, state)
        logits = linear(self.hidden(state), self.output_weight, self.output_bias)
        return logits.masked_fill(emitted, -torch.inf), state

    def plan(self, Y: np.ndarray) -> tuple[Tensor, list[int]]:
        """Rows from most labels to fewest, and how many of them are still emitting at each step."""
        counts = Y.sum(axis=1, dtype=np.int64)
        active = [int((counts >= step).sum()) for step in range(counts.max() + 1)]
        return to_index(np.argsort(-counts, kind="stable"), self.device), active

    def loss(self, projected: Tensor, Y: Tensor, plan: tuple[Tensor, list[int]]) -> Tensor:
        order, active = plan
        projected, stop = projected.index_select(0, order), Y.shape[1]
        true = torch.nn.functional.pad(Y.index_select(0, order), (0, 1)) > 0
        emitted, last, state = torch.zeros_like(true), None, None
        steps, targets = [], []
        for size in active:
            emitted = emitted[:size]
            if last is not None and state is not None:
                last, state = last[:size], state[:size]
            logits, state = self.step(projected[:size], last, emitted, state)
            remaining = true[:size] & ~emitted
            most_confident = logits.detach().masked_fill(~remaining, -torch.inf).argmax(dim=1)
            last = torch.where(remaining.any(dim=1), most_confident, stop)
            emitted = emitted.scatter(1, last[:, None], True)
            steps.append(logits)
            targets.append(last)
        return cross_entropy(torch.cat(steps), torch.cat(targets))
