"""What the members say about some rows, in one form whatever each member can give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from chainforest.core.prediction import LabelSets, Prediction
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
        return cls(np.stack(columns, axis=2, dtype=np.float32), tuple(map(_joined, by_member)))

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def n_members(self) -> int:
        return len(self.label_sets)

    def rows(self, rows: np.ndarray | slice) -> "Opinions":
        rows = np.arange(len(self))[rows]
        sets = (ranked and _rows_of(ranked, rows) for ranked in self.label_sets)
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


def _joined(predictions: Sequence[Prediction]) -> LabelSets | None:
    parts = [fit.label_sets for fit in predictions if fit.label_sets]
    if len(parts) < len(predictions):
        return None
    sets = sparse.vstack([part.sets for part in parts], format="csr")
    return LabelSets(sets, np.concatenate([part.probabilities for part in parts]))


def _rows_of(ranked: LabelSets, rows: np.ndarray) -> LabelSets:
    count = ranked.probabilities.shape[1]
    places = (rows[:, None] * count + np.arange(count)).ravel()
    return LabelSets(ranked.sets[places], ranked.probabilities[rows])
