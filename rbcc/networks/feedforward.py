"""One small feed-forward network per label, all evaluated together."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rbcc.graph import LabelDag
from rbcc.networks.base import DagNetwork, parameter
from rbcc.networks.cells import GATES
from rbcc.networks.operations import to_index

FEWEST_UNITS = 4


def matched_units(n_features: int, n_labels: int, cell: str, hidden_size: int) -> int:
    """Hidden units per label that give about as many parameters as the recurrent network."""
    recurrent = GATES[cell] * hidden_size * (n_features + n_labels + hidden_size + 2)
    total = recurrent + n_labels * (hidden_size + 1)
    return max(FEWEST_UNITS, round(total / (n_labels * (n_features + 2))))


class FeedForwardNetwork(DagNetwork):
    """Label k's logit comes from its own ReLU layer on x and its parents' values."""

    def __init__(self, n_features: int, dag: LabelDag, units: int) -> None:
        n_labels = len(dag.parents)
        super().__init__(n_features, n_labels * units, n_labels, units)
        self.set_dag(dag)
        self.has_edges = bool(dag.edges)
        self.parent_weight = parameter(*self.parents.shape, units)

    def fan_in(self, name: str) -> int:
        return self.feature_weight.shape[1] if name.startswith("feature") else super().fan_in(name)

    def plan(self, Y: np.ndarray) -> Tensor:
        values = Y[:, self.parents] * (self.parents >= 0)
        return torch.as_tensor(values, dtype=self.output_bias.dtype, device=self.device)

    def forward(self, projected: Tensor, Y: Tensor, plan: Tensor) -> Tensor:
        units = self._by_label(projected)
        if self.has_edges:
            units = units + torch.einsum("rlp,nlpu->rnlu", plan, self.parent_weight)
        return ((units.relu() * self.output_weight).sum(dim=3) + self.output_bias).mT

    def question(self, rows: np.ndarray, labels: np.ndarray, values: np.ndarray) -> Any:
        values = values * (self.parents[labels] >= 0)
        given = torch.as_tensor(values, dtype=self.output_bias.dtype, device=self.device)
        return to_index(rows, self.device), to_index(labels, self.device), given

    def answer(self, projected: Tensor, question: Any) -> Tensor:
        rows, labels, given = question
        units = self._by_label(projected).transpose(0, 1)[:, rows, labels]
        for place in range(given.shape[1] if self.has_edges else 0):
            units = units.addcmul(given[:, place, None], self.parent_weight[:, labels, place])
        products = units.relu() * self.output_weight[:, labels]
        return (products.sum(dim=2) + self.output_bias[:, labels]).T

    def _by_label(self, projected: Tensor) -> Tensor:
        return projected.unflatten(2, (len(self.parents), -1))
