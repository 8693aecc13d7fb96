"""What the trainer and the decoders need of a network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rbcc.graph import LabelDag
from rbcc.networks.features import Features


class Network(nn.Module):
    """A model of P(labels | x) that projects x once and shares that among all its steps."""

    def __init__(self, n_features: int, width: int, n_outputs: int, hidden_size: int) -> None:
        super().__init__()
        self.feature_weight = parameter(n_features, width)
        self.feature_bias = parameter(width)
        self.output_weight = parameter(n_outputs, hidden_size)
        self.output_bias = parameter(n_outputs)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    @torch.no_grad()
    def initialise(self, generator: torch.Generator, priors: np.ndarray | None) -> None:
        """Draw the weights as torch's own layers do; start the outputs at `priors` if given."""
        for name, weight in self.named_parameters():
            bound = self.fan_in(name) ** -0.5
            weight.uniform_(-bound, bound, generator=generator)
        if priors is not None:
            self.output_bias.copy_(torch.as_tensor(self.prior_logits(priors)))

    def fan_in(self, name: str) -> int:
        return self.output_weight.shape[1]

    def prior_logits(self, priors: np.ndarray) -> np.ndarray:
        return np.log(priors / (1 - priors))

    def project(self, x: Features) -> Tensor:
        return x.project(self.feature_weight, self.feature_bias)

    def plan(self, Y: np.ndarray) -> Any:
        """The part of a training step that needs no weights. An ensemble's members share it."""
        return None

    def forward(self, projected: Tensor, Y: Tensor, plan: Any) -> Tensor:
        """(rows, labels) logits, each given the true values of the labels that it depends on."""
        raise NotImplementedError

    def loss(self, projected: Tensor, Y: Tensor, plan: Any) -> Tensor:
        return binary_cross_entropy_with_logits(self(projected, Y, plan), Y)


class DagNetwork(Network):
    """A network in which a label depends on x and on its parents alone."""

    dag: LabelDag
    parents: np.ndarray

    def set_dag(self, dag: LabelDag) -> None:
        self.dag, self.parents = dag, dag.parent_matrix()

    def question(self, rows: np.ndarray, labels: np.ndarray, values: np.ndarray) -> Any:
        """Prepare to ask for `labels[q]` in `rows[q]`, given its parents' `values[q]`."""
        raise NotImplementedError

    def answer(self, projected: Tensor, question: Any) -> Tensor:
        """One logit for each part of the question."""
        raise NotImplementedError


def parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))
