"""What a model learns from out-of-fold predictions: its combination and its decision rule."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from chainforest.core.decisions import Decision, Rule, decided
from chainforest.core.metrics import Metric
from chainforest.core.outputs import Outputs, Truth
from chainforest.ensemble.combining import Combiner, outputs_of
from chainforest.ensemble.judging import Judge
from chainforest.ensemble.opinions import Opinions
from chainforest.portable.packing import packed


@dataclass(frozen=True, eq=False)
class Learned:
    """`members` are the places of those kept. `outputs` are of the rows that were asked for."""

    members: list[int]
    combination: bytes | None
    decision: Decision | None
    outputs: Outputs


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """What was `said` of some rows: by the members of a `combiner`, or else by one method."""

    said: Opinions | Outputs
    truth: Truth
    parts: np.ndarray
    combiner: Combiner | None
    metric: Metric
    rule: Rule | None

    def learned(self, rows: np.ndarray, asked: np.ndarray) -> Learned:
        """Every choice is made on `rows`, so the outputs are honest for any others."""
        truth, members, combination = self.truth.rows(rows), [0], None
        if isinstance(said := self.said, Opinions):
            judge = Judge(truth, self.metric, self.rule)
            fitted = clone(self.combiner).fit(said.rows(rows), judge, self.parts[rows])
            members, combination = fitted.members_, packed(fitted.combination_)
            outputs = outputs_of(fitted.combination_, said.rows(asked).members(members))
            seen = fitted.out_of_fold_
        else:
            seen, outputs = said.rows(rows), said.rows(asked)
            if self.rule and not self.rule.needs_folds(said.probabilities is not None):
                seen = None  # as in a run
        decision = self.rule.choose(truth, seen) if self.rule else None
        return Learned(members, combination, decision, decided(outputs, decision))
