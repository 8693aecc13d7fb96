"""What the trainer and the decoders need of a batch of networks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from rbcc.graph import LabelDag
from rbcc.networks.features import Features

Weights = Mapping[str, np.ndarray]


class Network(nn.Module):
    """Models of P(labels | x), all of one shape, that share every operation and no weight.

    Each projects x once and shares that among all its steps. There are none until `load`.
    """

    def __init__(self, n_features: int, width: int, n_outputs: int, hidden_size: int) -> None:
        super().__init__()
        self.feature_weight = parameter(n_features, width)
        self.feature_bias = parameter(width)
        self.output_weight = parameter(n_outputs, hidden_size)
        self.output_bias = parameter(n_outputs)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    @property
    def count(self) -> int:
        return len(self.output_bias)

    def drawn(self, random: np.random.Generator, priors: np.ndarray | None) -> Weights:
        """One network's first weights, as torch's layers draw them; the outputs at `priors`."""
        weights = {
            name: (2 * random.random(weight.shape[1:], np.float32) - 1) * self.fan_in(name) ** -0.5
            for name, weight in self.named_parameters()
        }
        if priors is not None:
            weights["output_bias"] = self.prior_logits(priors).astype(np.float32)
        return weights

    def load(self, networks: Sequence[Weights], device: torch.device) -> Self:
        for name, empty in list(self.named_parameters()):
            stacked = np.stack([weights[name] for weights in networks])
            if stacked.shape[1:] != empty.shape[1:]:
                raise ValueError(
                    f"The fitted {name} has the shape {stacked.shape[1:]}, but the parameters ask "
                    f"for {tuple(empty.shape[1:])}. Fit the estimator again."
                )
            setattr(self, name, nn.Parameter(torch.as_tensor(stacked, device=device)))
        return self

    def arrays(self) -> list[dict[str, np.ndarray]]:
        """Each network's weights, as `load` takes them."""
        stacks = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        return [{name: stacks[name][k].copy() for name in stacks} for k in range(self.count)]

    def fan_in(self, name: str) -> int:
        return self.output_weight.shape[2]

    def prior_logits(self, priors: np.ndarray) -> np.ndarray:
        return np.log(priors / (1 - priors))

    def project(self, x: Features, kept: Tensor | None = None) -> Tensor:
        return x.project(self.feature_weight, self.feature_bias, kept)

    def plan(self, Y: np.ndarray) -> Any:
        """The part of a training step that needs no weights, on the device."""
        return None

    def forward(self, projected: Tensor, Y: Tensor, plan: Any) -> Tensor:
        """(rows, labels, networks) logits, each given the true labels that it depends on."""
        raise NotImplementedError

    def losses(self, projected: Tensor, Y: Tensor, plan: Any) -> Tensor:
        """(rows, networks) of minus the log-probability of the row's labels."""
        logits = self(projected, Y, plan)
        truth = Y[:, :, None].expand_as(logits)
        return binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(dim=1)

    def decisions(self, Y: np.ndarray) -> np.ndarray:
        """How many terms each row's loss has. Training minimises their mean."""
        return np.full(len(Y), Y.shape[1])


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
        """(parts, networks) logits, for each part of the question."""
        raise NotImplementedError


def parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(0, *shape, dtype=torch.float32))
