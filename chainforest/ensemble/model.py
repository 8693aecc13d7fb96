"""An exported ensemble: its refitted members, and the combination that the run learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chainforest.core.outputs import Outputs
from chainforest.core.target import Target
from chainforest.ensemble.combining import Combination, outputs_of
from chainforest.ensemble.opinions import Opinions
from chainforest.predicting import predict_in_full


@dataclass(frozen=True, eq=False)
class Member:
    """`form` is that of the encoder's that the estimator takes."""

    name: str
    form: str
    estimator: Any


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`X` holds the rows in each member's form, as the model's encoder gives them."""

    members: list[Member]
    combination: Combination
    n_labels: int
    is_multi_label: bool

    def predict(self, X: Any) -> np.ndarray:
        return self.outputs(X).decisions

    def predict_proba(self, X: Any) -> np.ndarray | None:
        return self.outputs(X).probabilities

    def outputs(self, X: Any) -> Outputs:
        target = Target(range(self.n_labels), self.is_multi_label)
        # Members share the forms, and an estimator may write to its input.
        said = [[predict_in_full(m.estimator, X[m.form].copy(), target)] for m in self.members]
        return outputs_of(self.combination, Opinions.of(said, target))
