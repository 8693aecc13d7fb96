"""Single outputs of a linear layer: one label's logit at one state, for many such pairs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rbcc.networks.operations import Lookup, product, to_index, weighted_sums

# A matrix product does about this many multiplications in the time that a gather does one.
PRODUCT_ADVANTAGE = 20


class Outputs:
    """Where many labels share few states, all outputs are computed and the wanted ones picked."""

    def __init__(
        self,
        states: np.ndarray,
        labels: np.ndarray,
        n_states: int,
        n_labels: int,
        device: torch.device,
    ) -> None:
        self.picks_from_all = n_states * n_labels < PRODUCT_ADVANTAGE * len(labels)
        if self.picks_from_all:
            self.places = to_index(labels * n_states + states, device)
        else:
            self.states = Lookup(states[:, None], n_states, device)
            self.labels = Lookup(labels[:, None], n_labels, device)

    def of(self, hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """(pairs, networks) logits. `weight` is (networks, labels, hidden)."""
        if self.picks_from_all:
            every = _AllOutputs.apply(hidden, weight) + bias[..., None]
            return every.flatten(1).index_select(1, self.places).T
        products = _Dots.apply(hidden, weight.transpose(0, 1).contiguous(), self)
        return products + bias.index_select(1, self.labels.places).T


class _AllOutputs(torch.autograd.Function):
    """(networks, labels, states): with few labels, the products are twice as quick this way up."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(hidden, weight)
        return torch.bmm(weight, hidden.permute(1, 2, 0))

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor]:
        hidden, weight = ctx.saved_tensors
        return product(outer.permute(2, 0, 1), weight), torch.bmm(outer, hidden.transpose(0, 1))


class _Dots(torch.autograd.Function):
    """Each gradient is one weighted lookup, where autograd would make five passes."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, outputs: Outputs) -> Tensor:
        ctx.outputs = outputs
        ctx.save_for_backward(hidden, weight)
        return outputs.states.read(hidden).mul_(outputs.labels.read(weight)).sum(dim=2)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        (hidden, weight), states, labels = ctx.saved_tensors, ctx.outputs.states, ctx.outputs.labels
        of_hidden = _partners(weight, labels, states, outer)
        return of_hidden, _partners(hidden, states, labels, outer), None


def _partners(table: Tensor, partners: Lookup, lookup: Lookup, factors: Tensor) -> Tensor:
    """For each row that `lookup` reads, its pairs' rows of `table` times their factors, summed."""
    places = partners.places.index_select(0, lookup.readers)
    factors = factors.index_select(0, lookup.readers).T
    sums = weighted_sums(table.transpose(0, 1), places, lookup.reader_starts, factors)
    return sums.transpose(0, 1)
