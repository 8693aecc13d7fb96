"""An ensemble's probability of one label given the labels decided before it.

The members' probabilities are averaged label by label, so the ensemble is itself a distribution
with the members' structure, and exact inference stays exact.
"""

import math
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rbcc.networks.base import DagNetwork
from rbcc.networks.chains import ChainNetwork
from rbcc.networks.features import Features
from rbcc.networks.operations import to_index


class Conditionals(Protocol):
    order: list[int]

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        """(candidates, 2) log-probabilities that the label at `position` is 0 and 1.

        Candidate i belongs to `rows[i]`, has decided `sets[i]` so far, and extends candidate
        `origins[i]` of the call before.
        """


class DagConditionals:
    def __init__(self, network: DagNetwork, x: Features) -> None:
        self.network, self.order, self.projected = network, network.dag.order(), network.project(x)

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        network, label, first = self.network, self.order[position], rows.min()
        values = sets[:, network.parents[label]]
        question = network.question(rows - first, np.full(len(rows), label), values)
        return averaged(network.answer(self.projected[first : rows.max() + 1], question))


class ChainConditionals:
    def __init__(self, network: ChainNetwork, x: Features) -> None:
        self.network, self.order, self.projected = network, network.order, network.project(x)
        self.states = self.projected[:0]

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        device = self.network.device
        logits, self.states = self.network.step(
            self.projected.index_select(0, to_index(rows, device)),
            position,
            torch.as_tensor(sets[:, self.order[position - 1]]).to(self.projected),
            self.states.index_select(0, to_index(origins, device)) if position else None,
        )
        return averaged(logits)


def averaged(logits: Tensor) -> np.ndarray:
    """From (parts, networks) logits to (parts, 2) log-probabilities of 0 and 1."""
    members = logits.T.double()
    both = logsigmoid(torch.stack([-members, members], dim=2))
    return (both.logsumexp(dim=0) - math.log(len(members))).cpu().numpy()
