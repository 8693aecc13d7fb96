"""The RBCC network: one recurrent cell reads each label's parents."""

import numpy as np
from torch import Tensor

from rbcc.graph import LabelDag
from rbcc.networks.base import DagNetwork
from rbcc.networks.cells import RecurrentNetwork
from rbcc.networks.outputs import Outputs
from rbcc.networks.paths import Paths, merged_paths

Question = tuple[Paths, Outputs]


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
        return self.answer(projected, plan).view(*Y.shape, -1)

    def question(self, rows: np.ndarray, labels: np.ndarray, values: np.ndarray) -> Question:
        tokens, n_tokens = values * (self.parents[labels] + 1), len(self.parents) + 1
        paths, last = merged_paths(rows, tokens, self.n_steps[labels], n_tokens, self.device)
        return paths, Outputs(last, labels, sum(paths.sizes), len(self.parents), self.device)

    def answer(self, projected: Tensor, question: Question) -> Tensor:
        paths, outputs = question
        return outputs.of(self.along(projected, paths), self.output_weight, self.output_bias)
