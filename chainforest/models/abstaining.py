"""Which rows a model answers, and what it promises of those."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chainforest.core.abstaining.curve import Answered
from chainforest.core.abstaining.evidence import Evidence, as_accuracy
from chainforest.core.deciding.forms import AtLeast
from chainforest.core.responses import richest_response
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Abstention:
    evidence: Evidence
    min_accuracy: float

    @cached_property
    def expected(self) -> Answered | None:
        """None if the accuracy cannot be reached."""
        return self.evidence.keeping(self.min_accuracy)

    @property
    def cut(self) -> float:
        return self.expected.cut if self.expected else math.inf

    @property
    def asked(self) -> str:
        return f"{100 * self.min_accuracy:g}%"

    @property
    def share(self) -> str:
        """That it expects to answer. A raised cut answers less, unless the model did get surer."""
        points = self.evidence.curve.points()
        least = max((point.share for point in points if point.cut >= self.cut), default=0)
        most = self.expected.share if self.expected else 0
        return f"{most:.1%}" if most - least < 0.02 else f"{least:.1%} to {most:.1%}"

    def __str__(self) -> str:
        if point := self.expected:
            return (
                f"For an accuracy of {self.asked}, expect the model to answer {self.share} of "
                f"new rows, with {point.accuracy:.1%} of those right (95% interval {point.low:.1%} "
                f"to {point.high:.1%}). A confidence below {point.cut:g} needs review."
            )
        point = self.evidence.keeping(best := self.evidence.best())
        assert point
        return (
            f"An accuracy of {self.asked} cannot be reached, so the model marks every row for "
            f"review. The best that its {self.evidence.rows:,} out-of-fold rows support is "
            f"{best:.1%}, on {point.share:.1%} of the rows. For that, predict with "
            f"--min-accuracy {best:g}."
        )


def abstention_of(model: Predictor, asked: Any = None) -> Abstention | None:
    """For the accuracy that is `asked`, or else the model's. None if it answers every row."""
    try:
        min_accuracy = model.min_accuracy if asked is None else as_accuracy(asked)
    except ValueError as error:
        raise InputError(f"--min-accuracy {error}.") from None
    if not min_accuracy:
        return None
    if richest_response(model.estimator) == "decisions":
        raise cannot_abstain(model.method)
    evidence = model.evidence
    if evidence is None or (isinstance(model.decision, AtLeast) and evidence.probabilities is None):
        raise InputError(
            f"This model of {model.method} has no out-of-fold confidences, on which --min-accuracy "
            "chooses its cut. Fit it again, or export it from a run with --min-accuracy."
        )
    rule = model.decision
    if rule and rule.reads == "probabilities" and evidence.probabilities is not None:
        evidence = evidence.deciding_by(model.decided)  # a threshold may be newer than the folds
    return Abstention(evidence, min_accuracy)


def cannot_abstain(method: str) -> InputError:
    return InputError(
        f"{method} gives neither probabilities nor scores, so it cannot tell which rows it is sure "
        "of. Leave out --min-accuracy, or choose another method."
    )
