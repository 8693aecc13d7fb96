"""What a model that abstains answers of labelled rows, against what it promised."""

from dataclasses import dataclass

import numpy as np

from chainforest.core.abstaining.curve import Answered, answered
from chainforest.core.formulas import all_right
from chainforest.core.outputs import Outputs, Truth
from chainforest.models.abstaining import Abstention
from chainforest.models.evaluating.sample import View
from chainforest.models.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Abstained:
    """The cut comes from the model's training rows, never from those that it is `found` on."""

    abstention: Abstention
    found: Answered

    @classmethod
    def of(
        cls,
        model: Predictor,
        abstention: Abstention,
        view: View,
        truth: Truth,
        outputs: Outputs,
        units: np.ndarray | None,
    ) -> "Abstained":
        """`outputs` are in the truth's terms."""
        sure, cut = model.confidence(view.X, view.features), abstention.cut
        is_right = all_right(truth, outputs)
        return cls(abstention, answered(cut, sure >= cut, is_right, truth.weights, units))

    def columns(self) -> dict[str, float]:
        found, expected = self.found, self.abstention.expected
        return {
            "min_accuracy": self.abstention.min_accuracy,
            "answered": found.share,
            "answered_promised": expected.share if expected else 0.0,
            "answered_accuracy": found.accuracy,
            "answered_low": found.low,
            "answered_high": found.high,
        }

    def sentence(self, name: str) -> str:
        found, abstention = self.found, self.abstention
        if not abstention.expected:
            return f"{name} answers no row. {abstention}"
        said = f"{name} answers {found.share:.1%} of the rows ({abstention.share} was expected)"
        if not found.share:
            return f"{said}."
        standing = "which meets"
        if found.accuracy < abstention.min_accuracy:
            is_missed = found.high < abstention.min_accuracy
            standing = "which misses" if is_missed else "which is within chance of"
        return (
            f"{said}, and {found.accuracy:.1%} of those are right (95% interval {found.low:.1%} to "
            f"{found.high:.1%}), {standing} the {abstention.asked} that was asked."
        )
