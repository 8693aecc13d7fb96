"""A GRU along merged paths, forwards and backwards by hand.

Apart from its matrix products, a step's time goes into passes over memory, and autograd would make
a new tensor for each. Here a gate's buffer holds first its input, then its value, and at last its
gradient.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rbcc.networks.operations import product
from rbcc.networks.paths import Level, Paths


def gru_states(table: Tensor, weight: Tensor, bias: Tensor, paths: Paths) -> Tensor:
    """(states, networks, hidden), from the input's share of the gates as `paths.inputs` reads it.

    `bias` is that of the candidate's recurrent product. The other gates' belongs in the table.
    The backward pass overwrites the gradient that it gets, so nothing else may hold that.
    """
    return _GruStates.apply(table, weight, bias, paths)


@dataclass(slots=True)
class _Gates:
    """One level's part of the buffers. `switches` is `reset` and `update` side by side."""

    state: Tensor
    switches: Tensor
    reset: Tensor
    update: Tensor
    candidate: Tensor


class _Recall:
    """A level's recurrent product: `pushes` for the switches, and `recalled` for the candidate."""

    def __init__(self, level: Level, before: Tensor, weight: Tensor) -> None:
        self.level, self.distinct, size = level, before[: level.firsts], weight.shape[1]
        whole = before.new_empty(*before.shape[:2], 3 * size)
        self.shared, self.copies = whole.tensor_split([level.firsts])
        self.pushes, self.recalled = whole.split_with_sizes([2 * size, size], 2)
        product(self.distinct, weight, self.shared)
        torch.index_select(self.shared, 0, level.siblings, out=self.copies)

    def pass_back(self, weight: Tensor, of_weight: Tensor, of_before: Tensor) -> None:
        """Add to both gradients, once `pushes` and `recalled` hold their own."""
        shared = self.shared.index_add_(0, self.level.siblings, self.copies).transpose(0, 1)
        of_weight.baddbmm_(self.distinct.permute(1, 2, 0), shared)
        of_before[: self.level.firsts].transpose(0, 1).baddbmm_(shared, weight.mT)


class _GruStates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, bias: Tensor, paths: Paths) -> Tensor:
        gates = paths.inputs.read(table)
        states, minus_one = table.new_empty(len(gates), *bias.shape), table.new_full((), -1)
        buffers = (states, gates[..., : 2 * bias.shape[1]], *gates.chunk(3, dim=2))
        steps = list(map(_Gates, *(buffer.split_with_sizes(paths.sizes) for buffer in buffers)))
        recalls = {}
        for place, step in enumerate(steps):
            recalled = bias
            if place:
                before = steps[place - 1].state.index_select(0, paths.levels[place].sources)
                recalls[place] = recall = _Recall(paths.levels[place], before, weight)
                step.switches.add_(recall.pushes)
                recalled = recall.recalled.add_(bias)
            step.switches.sigmoid_()
            # tanh(a) = 2 sigmoid(2a) - 1, which on CPUs takes less than half the time.
            torch.addcmul(step.candidate, step.reset, recalled, out=step.state).mul_(2).sigmoid_()
            torch.add(minus_one, step.state, alpha=2, out=step.candidate)
            if place:
                torch.lerp(step.candidate, before, step.update, out=step.state)
            else:
                torch.addcmul(step.candidate, step.candidate, step.update, value=-1, out=step.state)
        ctx.paths, ctx.buffers = paths, (gates, steps, recalls)
        ctx.save_for_backward(weight, bias)
        return states.detach()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (weight, bias), (gates, steps, recalls) = ctx.saved_tensors, ctx.buffers
        aten = torch.ops.aten
        del ctx.buffers  # they are overwritten below, so a second pass must fail
        of_states = outer.contiguous().split_with_sizes(ctx.paths.sizes)
        of_weight, of_bias = torch.zeros_like(weight), torch.zeros_like(bias)
        for place in reversed(range(len(steps))):
            step, of_state, recall = steps[place], of_states[place], recalls.get(place)
            # The candidate's share.
            spare = torch.addcmul(of_state, of_state, step.update, value=-1)
            of_before = of_state.sub_(spare)
            torch.sub(step.state, step.candidate, out=step.update).mul_(spare)
            aten.tanh_backward.grad_input(spare, step.candidate, grad_input=step.candidate)
            torch.mul(step.candidate, recall.recalled if recall else bias, out=spare)
            of_recalled = recall.recalled if recall else of_before
            of_bias.add_(torch.mul(step.candidate, step.reset, out=of_recalled).sum(dim=0))
            aten.sigmoid_backward.grad_input(spare, step.reset, grad_input=step.reset)
            if recall:
                recall.pushes.copy_(step.switches)
                recall.pass_back(weight, of_weight, of_before)
                of_states[place - 1].index_add_(0, recall.level.sources, of_before)
        return ctx.paths.inputs.spread(gates), of_weight, of_bias, None
