"""The table of decision rules. Each chooses, on training rows, the decision that suits a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from chainforest.core.deciding import cuts
from chainforest.core.deciding.calibration import Calibration, calibrate
from chainforest.core.deciding.forms import ClassWeights, Decision, Thresholds, TopLabels
from chainforest.core.outputs import Outputs, Truth

__all__ = ["RULES", "Decision", "Rule"]

_LABELS, _BOTH = ("multi-label",), ("multi-label", "multi-class")

# With this many positives, a label's own rows count as much as its calibrated probabilities.
EVEN_TRUST = 300


@dataclass(frozen=True)
class Rule:
    """`decide` gets the truth, and the out-of-fold values with their calibration.

    A rule with `from_labels` can do without folds, and then takes a method's probabilities as they
    are. Raise `revision` when a change alters what is chosen.
    """

    name: str
    kinds: tuple[str, ...]
    decide: Callable[[Truth, np.ndarray, Calibration], Decision] | None = None
    from_labels: Callable[[Truth, Calibration | None], Decision] | None = None
    revision: int = 1

    def needs_folds(self, has_probabilities: bool) -> bool:
        return not (self.from_labels and has_probabilities)

    def choose(self, truth: Truth, out_of_fold: Outputs | None) -> Decision | None:
        """None means that the method keeps its own decisions.

        `truth` holds the training rows that `out_of_fold` covers, or all of them without it.
        """
        if truth.kind not in self.kinds or not len(truth.y):
            return None
        if out_of_fold is None:
            return self.from_labels(truth, None) if self.from_labels else None
        values = out_of_fold.ranking
        if values is None:
            return None
        calibration = calibrate(truth, values, out_of_fold.probabilities is not None)
        if self.from_labels:
            return self.from_labels(truth, calibration)
        assert self.decide
        return self.decide(truth, values, calibration)


def _positives(truth: Truth) -> np.ndarray:
    if truth.kind == "multi-label":
        return truth.y.sum(axis=0, dtype=np.int64)
    return np.bincount(truth.y, minlength=truth.n_labels)


def _half(truth: Truth, calibration: Calibration | None) -> Decision:
    return Thresholds(calibration, np.full(truth.n_labels, 0.5))


def _balanced(truth: Truth, calibration: Calibration | None) -> Decision:
    shares = _positives(truth) / len(truth.y)
    if truth.kind == "multi-label":
        return Thresholds(calibration, np.where((shares > 0) & (shares < 1), shares, 0.5))
    return ClassWeights(calibration, 1 / np.where(shares > 0, shares, shares.max()))


def _shared_threshold(truth: Truth, values: np.ndarray, calibration: Calibration) -> Decision:
    threshold = cuts.best_shared_threshold(calibration.whole(values), truth.y)
    return Thresholds(calibration, np.full(truth.n_labels, threshold))


def _trust(truth: Truth) -> np.ndarray:
    """The share of a target that is the row's own label. The rest is its probability."""
    positives = _positives(truth)
    return positives / np.maximum(positives + EVEN_TRUST, 1)


def _f1_threshold(probabilities: np.ndarray, y: np.ndarray, trust: float) -> float:
    if not y.any():
        return 0.5
    return cuts.best_threshold(probabilities, trust * y + (1 - trust) * probabilities)


def _beats_the_shares(truth: Truth, probabilities: np.ndarray) -> bool:
    """By Akaike's criterion: the slope is the one parameter that the classes' shares lack."""
    given = probabilities[np.arange(len(truth.y)), truth.y].astype(np.float64)
    shares = _positives(truth)[truth.y] / len(truth.y)
    return bool(np.log(given / shares, out=np.zeros(len(given)), where=given > 0).sum() > 1)


def _macro_f1(truth: Truth, values: np.ndarray, calibration: Calibration) -> Decision:
    probabilities, trust = calibration.whole(values), _trust(truth)
    if truth.kind == "multi-label":
        thresholds = map(_f1_threshold, probabilities.T, truth.y.T, trust)
        return Thresholds(calibration, np.array(list(thresholds)))

    if not _beats_the_shares(truth, probabilities):
        # Weights would only tell the folds apart, and give a constant method an arbitrary class.
        return ClassWeights(calibration, np.ones(truth.n_labels))

    def targets(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        trusted = trust[classes]
        return trusted * (truth.y[rows] == classes) + (1 - trusted) * probabilities[rows, classes]

    present = np.flatnonzero(trust)
    return ClassWeights(calibration, cuts.best_class_weights(probabilities, targets, present))


def _f1(truth: Truth, values: np.ndarray, calibration: Calibration) -> Decision:
    positive = truth.positive
    if truth.kind == "multi-label" or positive is None:
        return _macro_f1(truth, values, calibration)
    probabilities = calibration.whole(values)[:, positive]
    threshold = _f1_threshold(probabilities, truth.y == positive, _trust(truth)[positive])
    is_positive = np.arange(truth.n_labels) == positive
    return ClassWeights(calibration, np.where(is_positive, 1 - threshold, threshold))


def _top_labels(score: str, truth: Truth, _: np.ndarray, calibration: Calibration) -> Decision:
    most = min(truth.n_labels, max(16, 2 * int(truth.y.sum(axis=1).max())))
    return TopLabels(calibration, score, most)


RULES = {
    rule.name: rule
    for rule in (
        Rule("half", _LABELS, from_labels=_half),
        Rule("shared-threshold", _LABELS, _shared_threshold),
        Rule("macro-f1", _BOTH, _macro_f1),
        Rule("f1", _BOTH, _f1),
        Rule("top-k-f1", _LABELS, partial(_top_labels, "f1")),
        Rule("top-k-jaccard", _LABELS, partial(_top_labels, "jaccard")),
        Rule("balanced", _BOTH, from_labels=_balanced),
    )
}
