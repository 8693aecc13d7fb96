"""GRU and LSTM steps in which the input's and the state's products are computed apart.

The gates are laid out as in `torch.nn.GRU` and `torch.nn.LSTM`. Keeping the products apart lets
many steps share each one, which torch's own cells cannot.
"""

from typing import Any

import torch
from torch import Tensor

from rbcc.networks.base import Network, parameter

GATES = {"gru": 3, "lstm": 4}


class RecurrentNetwork(Network):
    """One cell that reads [x, one-hot label] at each step, and a linear layer on its state."""

    def __init__(
        self, n_features: int, n_labels: int, cell: str, hidden_size: int, n_outputs: int = 0
    ) -> None:
        width = GATES[cell] * hidden_size
        super().__init__(n_features, width, n_outputs or n_labels, hidden_size)
        self.cell, self.hidden_size = cell, hidden_size
        self.label_weight = parameter(n_labels, width)
        self.state_weight = parameter(hidden_size, width)
        self.state_bias = parameter(width)

    def tokens(self) -> Tensor:
        """What each input adds to the gates: row 0 is for no label, row p + 1 for label p."""
        return torch.nn.functional.pad(self.label_weight, (0, 0, 1, 0))

    def hidden(self, state: Tensor) -> Tensor:
        """An LSTM's state is its hidden vector followed by its memory."""
        return state if self.cell == "gru" else state[:, : self.hidden_size]

    def recur(self, state: Tensor) -> Tensor:
        return torch.addmm(self.state_bias, self.hidden(state), self.state_weight)

    def advance(self, gates: Tensor, state: Tensor | None) -> Tensor:
        """The next state, from the input's share of the gates. `None` is the zero state."""
        return self.combine(gates, self.state_bias if state is None else self.recur(state), state)

    def combine(self, gates: Tensor, recurrent: Tensor, state: Tensor | None) -> Tensor:
        if self.cell == "gru":
            return _GruGates.apply(gates, recurrent, state)
        admit, forget, candidate, emit = (gates + recurrent).chunk(4, dim=1)
        memory = admit.sigmoid() * candidate.tanh()
        if state is not None:
            memory = memory + forget.sigmoid() * state[:, self.hidden_size :]
        return torch.cat([emit.sigmoid() * memory.tanh(), memory], dim=1)


class _GruGates(torch.autograd.Function):
    """The GRU's element-wise half, with a backward pass that fills each gradient in place."""

    @staticmethod
    def forward(
        ctx: torch.autograd.function.FunctionCtx,
        gates: Tensor,
        recurrent: Tensor,
        state: Tensor | None,
    ) -> Tensor:
        size = gates.shape[1] // 3
        switches = (gates[:, : 2 * size] + recurrent[..., : 2 * size]).sigmoid_()
        reset, update = switches.chunk(2, dim=1)
        recalled = recurrent[..., 2 * size :]
        candidate = torch.addcmul(gates[:, 2 * size :], reset, recalled)
        candidate.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which itself is slower on CPUs
        gap = -candidate if state is None else state - candidate
        ctx.save_for_backward(switches, recalled, candidate, gap)
        return torch.addcmul(candidate, update, gap)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        switches, recalled, candidate, gap = ctx.saved_tensors
        size = candidate.shape[1]
        reset, update = switches.chunk(2, dim=1)
        of_state = outer * update
        of_gates = outer.new_empty(len(outer), 3 * size)
        of_reset, of_update, of_candidate = of_gates.chunk(3, dim=1)
        aten = torch.ops.aten
        aten.tanh_backward.grad_input(outer - of_state, candidate, grad_input=of_candidate)
        torch.mul(of_candidate, recalled, out=of_reset)
        torch.mul(outer, gap, out=of_update)
        of_switches = of_gates[:, : 2 * size]
        aten.sigmoid_backward.grad_input(of_switches, switches, grad_input=of_switches)
        of_recurrent = of_gates.clone()
        of_recurrent[:, 2 * size :].mul_(reset)
        if recalled.dim() == 1:
            return of_gates, of_recurrent.sum(dim=0), None
        return of_gates, of_recurrent, of_state
