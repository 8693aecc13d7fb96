"""An ensemble's probability of one label given the labels decided before it.

The members' probabilities are averaged label by label, so the ensemble is itself a distribution
with the members' structure, and exact inference stays exact.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rbcc.networks.base import DagNetwork
from rbcc.networks.chains import ChainNetwork
from rbcc.networks.features import Features, to_index


class Conditionals(Protocol):
    order: list[int]

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        """(candidates, 2) log-probabilities that the label at `position` is 0 and 1.

        Candidate i belongs to `rows[i]`, has decided `sets[i]` so far, and extends candidate
        `origins[i]` of the call before.
        """


class DagConditionals:
    def __init__(self, networks: Sequence[DagNetwork], x: Features) -> None:
        self.networks, self.order = networks, networks[0].dag.order()
        self.projected = [network.project(x) for network in networks]

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        label = self.order[position]
        values = sets[:, self.networks[0].parents[label]]
        return self._ask(rows, np.full(len(rows), label), values)

    def tables(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each label, log P(label | parents) with axes (rows, *parents, label)."""
        counts = [len(parents) for parents in self.networks[0].dag.parents]
        sizes = [2**count for count in counts]
        labels = np.repeat(np.arange(len(counts)), sizes)
        values = np.zeros((len(labels), max(1, *counts)), np.uint8)
        for label, count in enumerate(counts):
            values[labels == label, :count] = np.indices((2,) * count).reshape(count, 2**count).T
        answers = self._ask(
            rows.repeat(len(labels)), np.tile(labels, len(rows)), np.tile(values, (len(rows), 1))
        )
        tables = np.split(answers.reshape(len(rows), -1, 2), np.cumsum(sizes)[:-1], axis=1)
        return [t.reshape(len(rows), *(2,) * (c + 1)) for t, c in zip(tables, counts, strict=True)]

    def _ask(self, rows: np.ndarray, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        question = self.networks[0].question(rows, labels, values)
        members = zip(self.networks, self.projected, strict=True)
        return _average([network.answer(projected, question) for network, projected in members])


class ChainConditionals:
    def __init__(self, networks: Sequence[ChainNetwork], x: Features) -> None:
        self.networks, self.order = networks, networks[0].order
        self.projected = [network.project(x) for network in networks]
        self.states: list[Tensor] = []

    def at(self, position: int, rows: np.ndarray, sets: np.ndarray, origins: np.ndarray) -> Any:
        device = self.networks[0].device
        index, origin = to_index(rows, device), to_index(origins, device)
        before = torch.as_tensor(sets[:, self.order[position - 1]]).to(self.projected[0])
        steps = [
            network.step(
                self.projected[member].index_select(0, index),
                position,
                before,
                self.states[member].index_select(0, origin) if position else None,
            )
            for member, network in enumerate(self.networks)
        ]
        self.states = [state for _, state in steps]
        return _average([logits for logits, _ in steps])


def _average(logits: list[Tensor]) -> np.ndarray:
    members = torch.stack(logits).double()
    both = logsigmoid(torch.stack([-members, members], dim=2))
    return (both.logsumexp(dim=0) - math.log(len(logits))).cpu().numpy()
