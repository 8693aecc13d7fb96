"""GRU and LSTM steps in which the input's and the state's products are computed apart.

The gates are laid out as in `torch.nn.GRU` and `torch.nn.LSTM`. Keeping the products apart lets
many steps share each one, which torch's own cells cannot.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from rbcc.networks.base import Network, parameter
from rbcc.networks.gru import gru_states
from rbcc.networks.operations import linear
from rbcc.networks.paths import Paths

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

    def hidden(self, state: Tensor) -> Tensor:
        """An LSTM's state is its hidden vector followed by its memory."""
        return state if self.cell == "gru" else state[..., : self.hidden_size]

    def outputs(self, hidden: Tensor) -> Tensor:
        return linear(hidden, self.output_weight.mT, self.output_bias)

    def advance(self, gates: Tensor, state: Tensor | None) -> Tensor:
        """The next state, from the input's share of the gates. `None` is the zero state."""
        return self._combine(gates, self.state_bias if state is None else self._recur(state), state)

    def along(self, projected: Tensor, paths: Paths) -> Tensor:
        """Every state's hidden vector. Token 0 stands for no label, and p + 1 for label p."""
        tokens = pad(self.label_weight, (0, 0, 1, 0)).transpose(0, 1)
        if self.cell == "gru":
            of_switches, of_candidate = self.state_bias.split(2 * self.hidden_size, dim=1)
            table = torch.cat([tokens + pad(of_switches, (0, self.hidden_size)), projected])
            return gru_states(table, self.state_weight, of_candidate, paths)
        inputs = torch.cat([tokens, projected]).index_select(0, paths.inputs.places)
        gates = inputs.unflatten(0, (-1, 2)).sum(dim=1).split(paths.sizes)
        states = [self.advance(gates[0], None)]
        for level, level_gates in zip(paths.levels[1:], gates[1:], strict=True):
            before = states[-1].index_select(0, level.sources)
            shared = self._recur(before[: level.firsts])
            recurrent = torch.cat([shared, shared.index_select(0, level.siblings)])
            states.append(self._combine(level_gates, recurrent, before))
        return torch.cat([self.hidden(state) for state in states])

    def _recur(self, state: Tensor) -> Tensor:
        return linear(self.hidden(state), self.state_weight, self.state_bias)

    def _combine(self, gates: Tensor, recurrent: Tensor, state: Tensor | None) -> Tensor:
        if self.cell == "gru":
            switches, candidate = gates.split(2 * self.hidden_size, dim=-1)
            pushes, recalled = recurrent.split(2 * self.hidden_size, dim=-1)
            reset, update = (switches + pushes).sigmoid().chunk(2, dim=2)
            candidate = candidate.addcmul(reset, recalled).tanh()
            return candidate.addcmul(update, -candidate if state is None else state - candidate)
        admit, forget, candidate, emit = (gates + recurrent).chunk(4, dim=2)
        memory = admit.sigmoid() * candidate.tanh()
        if state is not None:
            memory = memory + forget.sigmoid() * state[..., self.hidden_size :]
        return torch.cat([emit.sigmoid() * memory.tanh(), memory], dim=2)
