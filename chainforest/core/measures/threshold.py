"""A threshold that the user chose, in place of the rule that suits the metric."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from chainforest.core.deciding.forms import AtLeast, Decision
from chainforest.core.decisions import Rule
from chainforest.core.metrics import MULTI_CLASS
from chainforest.core.outputs import Outputs, Truth
from chainforest.errors import InputError


def checked_threshold(threshold: Any) -> float:
    if isinstance(threshold, bool) or not (isinstance(threshold, Real) and 0 <= threshold <= 1):  # type: ignore[operator]
        raise InputError(f"--threshold takes a probability from 0 to 1, not {threshold!r}.")
    return float(threshold)


@dataclass(frozen=True)
class GivenRule(Rule):
    decision: AtLeast = field(kw_only=True)

    @classmethod
    def of(cls, positive: int, threshold: Any) -> "GivenRule":
        decision = AtLeast(None, positive, checked_threshold(threshold))
        return cls(f"class {positive} from {decision.threshold!r}", MULTI_CLASS, decision=decision)

    def needs_folds(self, has_probabilities: bool) -> bool:
        return not has_probabilities

    def choose(self, truth: Truth, out_of_fold: Outputs | None) -> Decision | None:
        return None if out_of_fold and out_of_fold.probabilities is None else self.decision
