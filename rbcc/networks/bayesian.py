"""The RBCC network: one recurrent cell reads each label's parents."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rbcc.graph import LabelDag
from rbcc.networks.base import DagNetwork
from rbcc.networks.cells import RecurrentNetwork
from rbcc.networks.features import to_index

# A matrix product does about this many multiplications in the time that a gather does one.
PRODUCT_ADVANTAGE = 24


@dataclass(frozen=True)
class Level:
    """The distinct states after some number of steps."""

    rows: Tensor
    tokens: Tensor
    sources: Tensor  # states of the level before that have a successor
    source_of: Tensor  # for each state, its place in `sources`


@dataclass(frozen=True)
class Question:
    levels: list[Level]
    states: Tensor  # where each answer's last state lies, counted over all levels
    labels: Tensor


class BayesianNetwork(RecurrentNetwork, DagNetwork):
    """Label k's logit is output k after reading [x, yₚ·one_hot(p)] for each parent p.

    A parent that is 0 gives the input [x, 0] whichever label it is. Most labels are 0, so a row's
    labels pass through few distinct states, and each of those is computed once.
    """

    def __init__(self, n_features: int, dag: LabelDag, cell: str, hidden_size: int) -> None:
        super().__init__(n_features, len(dag.parents), cell, hidden_size)
        self.set_dag(dag)
        self.n_steps = np.maximum((self.parents >= 0).sum(axis=1), 1)

    def plan(self, Y: np.ndarray) -> Question:
        rows, labels = np.divmod(np.arange(Y.size), Y.shape[1])
        return self.question(rows, labels, Y[:, self.parents].reshape(Y.size, -1))

    def forward(self, projected: Tensor, Y: Tensor, plan: Question) -> Tensor:
        return self.answer(projected, plan).view(Y.shape)

    def question(self, rows: np.ndarray, labels: np.ndarray, values: np.ndarray) -> Question:
        n_tokens, n_steps = len(self.parents) + 1, self.n_steps[labels]
        last_states, levels, n_states = np.empty(len(rows), np.int64), [], 0
        reading, states, state_rows = np.arange(len(rows)), rows, None
        for step in range(n_steps.max()):
            unfinished = n_steps[reading] > step
            reading = reading[unfinished]
            tokens = values[reading, step] * (self.parents[labels[reading], step] + 1)
            keys, states = np.unique(states[unfinished] * n_tokens + tokens, return_inverse=True)
            previous, tokens = np.divmod(keys, n_tokens)
            state_rows = previous if state_rows is None else state_rows[previous]
            is_new = np.append(True, previous[1:] != previous[:-1])
            parts = (state_rows, tokens, previous[is_new], is_new.cumsum() - 1)
            levels.append(Level(*(to_index(part, self.device) for part in parts)))
            last_states[reading] = n_states + states
            n_states += len(keys)
        return Question(levels, to_index(last_states, self.device), to_index(labels, self.device))

    def answer(self, projected: Tensor, question: Question) -> Tensor:
        tokens = self.tokens()
        states: list[Tensor] = []
        for level in question.levels:
            gates = projected.index_select(0, level.rows).add_(tokens.index_select(0, level.tokens))
            if not states:
                states.append(self.advance(gates, None))
                continue
            sources = states[-1].index_select(0, level.sources)
            recurrent = self.recur(sources).index_select(0, level.source_of)
            states.append(self.combine(gates, recurrent, sources.index_select(0, level.source_of)))
        hidden, labels = self.hidden(torch.cat(states)), question.labels
        n_labels = len(self.output_bias)
        if len(hidden) * n_labels < PRODUCT_ADVANTAGE * len(labels):
            outputs = torch.addmm(self.output_bias, hidden, self.output_weight.T)
            return outputs.view(-1).index_select(0, question.states * n_labels + labels)
        weights = self.output_weight.index_select(0, labels)
        products = hidden.index_select(0, question.states) * weights
        return products.sum(dim=1) + self.output_bias.index_select(0, labels)
