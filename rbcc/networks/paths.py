"""The states that a recurrent cell passes through, where paths that start alike share theirs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rbcc.networks.operations import Lookup, to_index


@dataclass(frozen=True)
class Level:
    """The distinct states after some number of steps.

    The first `firsts` of them come from different states. Each of the others has a sibling among
    those, whose recurrent product it shares.
    """

    sources: Tensor  # each one's state in the level before, or at the first level its row
    firsts: int
    siblings: Tensor


class Paths:
    """`inputs` sums each state's token and row, in a table of the tokens followed by the rows."""

    def __init__(self, levels: list[Level], inputs: np.ndarray, device: torch.device) -> None:
        self.levels, self.sizes = levels, [len(level.sources) for level in levels]
        self.inputs = Lookup(inputs, inputs.max() + 1, device)


def merged_paths(
    rows: np.ndarray, tokens: np.ndarray, lengths: np.ndarray, n_tokens: int, device: torch.device
) -> tuple[Paths, np.ndarray]:
    """Path i reads `tokens[i, : lengths[i]]` for `rows[i]`. Also returns each one's last state."""
    last, reading, states = np.empty(len(rows), np.int64), np.arange(len(rows)), rows
    levels, inputs, start = [], [], 0
    for step in range(lengths.max()):
        goes_on = lengths[reading] > step
        reading = reading[goes_on]
        keys = states[goes_on] * n_tokens + tokens[reading, step]
        keys, paths, states = np.unique(keys, return_index=True, return_inverse=True)
        sources, read = np.divmod(keys, n_tokens)
        is_first = np.append(True, sources[1:] != sources[:-1])
        order, siblings = np.argsort(~is_first, kind="stable"), is_first.cumsum()[~is_first] - 1
        states = order.argsort()[states]
        last[reading], start = start + states, start + len(keys)
        inputs.append(np.column_stack([read, n_tokens + rows[reading[paths]]])[order])
        firsts = len(keys) - len(siblings)
        levels.append(Level(to_index(sources[order], device), firsts, to_index(siblings, device)))
    return Paths(levels, np.concatenate(inputs), device), last


def single_paths(tokens: np.ndarray, n_tokens: int, device: torch.device) -> Paths:
    """Row i reads all of `tokens[i]`. The states are in the order of steps, and then of rows."""
    (n_rows, n_steps), sources = tokens.shape, torch.arange(len(tokens), device=device)
    inputs = np.column_stack([tokens.T.ravel(), n_tokens + np.tile(np.arange(n_rows), n_steps)])
    return Paths([Level(sources, n_rows, sources[:0])] * n_steps, inputs, device)
