"""What the members say about some rows, in one form whatever each member can give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from chainforest.core.outputs import LabelSets, joined_sets
from chainforest.core.prediction import Prediction
from chainforest.core.target import Target

DOUBT = 0.1  # of a member that gives decisions alone


@dataclass(frozen=True, eq=False)
class Opinions:
    """`probabilities` is (rows, labels or classes, members). Some members also rank label sets."""

    probabilities: np.ndarray
    label_sets: tuple[LabelSets | None, ...]

    @classmethod
    def of(cls, by_member: Sequence[Sequence[Prediction]], target: Target) -> Self:
        """Each member's predictions are joined, one below the other."""
        columns = [np.concatenate([_probabilities(p, target) for p in fits]) for fits in by_member]
        sets = tuple(map(joined_sets, by_member))
        return cls(np.stack(columns, axis=2, dtype=np.float32), sets)

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def n_members(self) -> int:
        return len(self.label_sets)

    def rows(self, rows: np.ndarray | slice) -> "Opinions":
        sets = (ranked and ranked.rows(rows) for ranked in self.label_sets)
        return Opinions(self.probabilities[rows], tuple(sets))

    def members(self, members: Sequence[int]) -> "Opinions":
        sets = (self.label_sets[member] for member in members)
        return Opinions(self.probabilities[:, :, members], tuple(sets))


def _probabilities(prediction: Prediction, target: Target) -> np.ndarray:
    """The combiners calibrate them, so a stand-in need only keep the member's order."""
    if prediction.probabilities is not None:
        return prediction.probabilities
    if (scores := prediction.scores) is not None:
        return expit(scores) if target.is_multi_label else softmax(scores.astype(float), axis=1)
    if target.is_multi_label:
        return np.where(prediction.decisions, 1 - DOUBT, DOUBT)
    return (1 - DOUBT) * (prediction.decisions[:, None] == np.arange(target.size)) + (
        DOUBT / target.size
    )
