"""The table of decision rules. Each chooses, on training rows, the decision that suits a metric."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from chainforest.core.deciding import sweeps
from chainforest.core.deciding.calibration import Calibration, calibrate
from chainforest.core.deciding.forms import AtLeast, ClassWeights, Decision, Thresholds, TopLabels
from chainforest.core.formulas import Counts, matthews
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.weighting.sums import weighted_sum
from chainforest.errors import InputError

__all__ = ["RULES", "Decision", "GivenRule", "Rule", "checked_threshold", "decided", "f_beta_rule"]

_LABELS, _CLASSES = ("multi-label",), ("multi-class",)
_BOTH = _LABELS + _CLASSES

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
    beta_calibration: bool = False
    is_optional = False  # whether it may find the method's own decisions good enough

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
        calibration = calibrate(
            truth, values, out_of_fold.probabilities is not None, self.beta_calibration
        )
        if self.from_labels:
            return self.from_labels(truth, calibration)
        assert self.decide
        return self.decide(truth, values, calibration)


@dataclass(frozen=True)
class GivenRule(Rule):
    """A threshold that the user chose, in place of the rule that suits the metric."""

    decision: AtLeast = field(kw_only=True)

    @classmethod
    def of(cls, positive: int, threshold: Any) -> "GivenRule":
        decision = AtLeast(None, positive, checked_threshold(threshold))
        return cls(f"class {positive} from {decision.threshold!r}", _CLASSES, decision=decision)

    def needs_folds(self, has_probabilities: bool) -> bool:
        return not has_probabilities

    def choose(self, truth: Truth, out_of_fold: Outputs | None) -> Decision | None:
        return None if out_of_fold and out_of_fold.probabilities is None else self.decision


def checked_threshold(threshold: Any) -> float:
    if isinstance(threshold, bool) or not (isinstance(threshold, Real) and 0 <= threshold <= 1):  # type: ignore[operator]
        raise InputError(f"--threshold takes a probability from 0 to 1, not {threshold!r}.")
    return float(threshold)


def decided(outputs: Outputs, decision: Decision | None) -> Outputs:
    """Without a `decision`, the method's decisions stand."""
    return replace(outputs, decisions=decision.apply(outputs)) if decision else outputs


def _positives(truth: Truth) -> np.ndarray:
    """The effective size of each label's or class's rows."""
    totals, weights = truth.label_totals(), truth.effective_weights
    if weights is None:
        return totals
    if truth.kind == "multi-label":
        squares = weighted_sum(truth.y, weights**2)
    else:
        squares = np.bincount(truth.y, weights**2, truth.n_labels)
    return totals**2 / np.where(squares > 0, squares, 1)


def _half(truth: Truth, calibration: Calibration | None) -> Decision:
    return Thresholds(calibration, np.full(truth.n_labels, 0.5))


def _balanced(truth: Truth, calibration: Calibration | None) -> Decision:
    shares = truth.label_totals() / truth.size
    if truth.kind == "multi-label":
        is_mixed = (shares > 0) & ~truth.y.all(axis=0)
        return Thresholds(calibration, np.where(is_mixed, shares.clip(max=1), 0.5))
    return ClassWeights(calibration, 1 / np.where(shares > 0, shares, shares.max()))


def _shared_threshold(truth: Truth, values: np.ndarray, calibration: Calibration) -> Decision:
    threshold = sweeps.best_shared_threshold(
        calibration.whole(values), truth.y, truth.effective_weights
    )
    return Thresholds(calibration, np.full(truth.n_labels, threshold))


def _trust(truth: Truth) -> np.ndarray:
    """The share of a target that is the row's own label. The rest is its probability."""
    positives = _positives(truth)
    return positives / np.maximum(positives + EVEN_TRUST, 1)


def _best_cuts(
    score: sweeps.CutScore, truth: Truth, values: np.ndarray, calibration: Calibration
) -> Decision:
    """A threshold for each label, or for the positive one of two classes."""
    probabilities, trust = calibration.whole(values), _trust(truth)

    def cut(label: int, y: np.ndarray) -> float:
        if not y.any():
            return 0.5
        column = probabilities[:, label]
        targets = trust[label] * y + (1 - trust[label]) * column
        return sweeps.best_threshold(column, targets, truth.effective_weights, score)

    if truth.kind == "multi-label":
        return Thresholds(calibration, np.array([cut(*label) for label in enumerate(truth.y.T)]))
    positive = 1 if truth.positive is None else truth.positive
    threshold = cut(positive, truth.y == positive)
    is_positive = np.arange(truth.n_labels) == positive  # new rows may bring a third class
    return ClassWeights(calibration, np.where(is_positive, 1 - threshold, threshold))


def _beats_the_shares(truth: Truth, probabilities: np.ndarray) -> bool:
    """By Akaike's criterion: the slope is the one parameter that the classes' shares lack."""
    given = probabilities[np.arange(len(truth.y)), truth.y].astype(np.float64)
    shares = truth.label_totals()[truth.y] / truth.size
    return bool(truth.total(np.log(given / shares, out=np.zeros(len(given)), where=given > 0)) > 1)


def _macro_f1(
    truth: Truth, values: np.ndarray, calibration: Calibration, beta: float = 1
) -> Decision:
    if truth.kind == "multi-label":
        return _best_cuts(partial(sweeps.f_score, beta=beta), truth, values, calibration)
    probabilities, trust = calibration.whole(values), _trust(truth)
    if not _beats_the_shares(truth, probabilities):
        # Weights would only tell the folds apart, and give a constant method an arbitrary class.
        return ClassWeights(calibration, np.ones(truth.n_labels))

    def targets(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        trusted = trust[classes]
        return trusted * (truth.y[rows] == classes) + (1 - trusted) * probabilities[rows, classes]

    present, row_weights = np.flatnonzero(trust), truth.effective_weights
    weights = sweeps.best_class_weights(probabilities, targets, present, row_weights, beta)
    return ClassWeights(calibration, weights)


def _f1(truth: Truth, values: np.ndarray, calibration: Calibration, beta: float = 1) -> Decision:
    if truth.positive is None:
        return _macro_f1(truth, values, calibration, beta)
    return _best_cuts(partial(sweeps.f_score, beta=beta), truth, values, calibration)


def f_beta_rule(beta: float) -> Rule:
    return Rule(f"f{beta:g}", _BOTH, partial(_f1, beta=beta))


def _matthews(truth: Truth, values: np.ndarray, calibration: Calibration) -> Decision:
    """Of more than two classes, each weighs a power of its share: from 0 to that of `balanced`."""
    if truth.kind == "multi-label" or truth.n_labels == 2:
        return _best_cuts(sweeps.correlation, truth, values, calibration)
    probabilities, totals = calibration.whole(values), truth.label_totals()
    trust, rows = _trust(truth).mean(), np.arange(len(truth.y))
    actual = trust * totals + (1 - trust) * truth.total(probabilities)
    each = 1 if truth.effective_weights is None else truth.effective_weights

    def score(weights: np.ndarray) -> float:
        chosen = sweeps.likeliest(probabilities, rows, weights)
        right = trust * (chosen == truth.y) + (1 - trust) * probabilities[rows, chosen]
        taken, hits = (
            np.bincount(chosen, part, truth.n_labels)
            for part in (truth.effective_weights, each * right)
        )
        return float(matthews(Counts(actual, taken, hits, np.array(truth.size), False, None)))

    rarity = truth.rarities()
    powers = np.linspace(0, 1, 11) if _beats_the_shares(truth, probabilities) else [0]
    return ClassWeights(calibration, max((rarity**power for power in powers), key=score))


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
        Rule("mcc", _BOTH, _matthews),
        Rule("top-k-f1", _LABELS, partial(_top_labels, "f1")),
        Rule("top-k-jaccard", _LABELS, partial(_top_labels, "jaccard")),
        Rule("balanced", _BOTH, from_labels=_balanced),
    )
}
