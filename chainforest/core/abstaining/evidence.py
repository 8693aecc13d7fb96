"""What out-of-fold rows showed of a method's confidence: enough to cut it for any accuracy."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from chainforest.core.abstaining.confidence import confidence
from chainforest.core.abstaining.curve import Answered, Curve, in_steps, tallies_of
from chainforest.core.abstaining.sharpening import raised_cut, slipped_cuts
from chainforest.core.formulas import all_right
from chainforest.core.outputs import Outputs, Truth, in_given_precision


@dataclass(frozen=True, eq=False)
class Evidence:
    """The `curve` of so many `rows`. `fold_share` and `guess` are as in `raised_cut`.

    A curve holds for its own decisions only. So two classes also keep the rows in steps of their
    `probabilities`, with `class_tallies` of the first class and the second, for other thresholds.
    """

    rows: int
    fold_share: float
    guess: float | None
    curve: Curve
    probabilities: np.ndarray | None = None
    class_tallies: np.ndarray | None = None

    @classmethod
    def of(
        cls, truth: Truth, outputs: Outputs, fold_share: float, units: np.ndarray | None = None
    ) -> Self | None:
        """`outputs` hold the decisions as they were made, after any rule."""
        if not len(truth.y) or (sure := confidence(outputs)) is None:
            return None
        tallies = tallies_of(all_right(truth, outputs).astype(bool), truth.weights, units)
        guess = None if (given := outputs.probabilities) is None else _guess(truth)
        found = cls(len(sure), fold_share, guess, Curve.of(sure, tallies))
        if given is None or truth.kind != "multi-class" or truth.n_labels != 2:
            return found
        least, sums = in_steps(given[:, 1], _swapped(tallies, outputs.decisions))
        return replace(found, probabilities=given[least].astype(np.float64), class_tallies=sums)

    def keeping(self, min_accuracy: float) -> Answered | None:
        """The final model's cut for the most rows that are shown to be so often right, if any are.

        The lowest cut whose accuracy merely reaches it would miss half the time on new rows.
        So the accuracy's lower bound must reach it.
        """
        if not len(steps := np.flatnonzero(self._bounds() >= min_accuracy)):
            return None
        point = self.curve.points()[steps[-1]]
        return point._replace(cut=raised_cut(self.curve, point, self.fold_share, self.guess))

    def best(self) -> float:
        """The highest accuracy that some cut keeps, in tenths of a percent."""
        return math.floor(1000 * self._bounds().max()) / 1000

    def _bounds(self) -> np.ndarray:
        return self.curve.bounds(slipped_cuts(self.curve, self.rows, self.guess is None))

    def deciding_by(self, decide: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Had `decide` turned the two classes' probabilities into decisions."""
        assert self.probabilities is not None
        assert self.class_tallies is not None
        decisions = decide(in_given_precision(self.probabilities))
        sure = self.probabilities[np.arange(len(decisions)), decisions]
        return replace(self, curve=Curve.of(sure, _swapped(self.class_tallies, decisions)))

    def to_json(self) -> dict[str, Any]:
        parts = vars(self) | vars(self.curve)
        return {name: np.asarray(part).tolist() for name, part in parts.items() if name != "curve"}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Raises ValueError unless `content` is what `to_json` gives."""
        rows, share, guess = map(content.get, ("rows", "fold_share", "guess"))
        if not (type(rows) is int and type(share) is float and isinstance(guess, float | None)):
            raise ValueError("its 'rows', 'fold_share' or 'guess' is no number")
        curve = Curve(*_steps(content, "cuts", (), "tallies"))
        if content.get("probabilities") is None:
            return cls(rows, share, guess, curve)
        of_classes = _steps(content, "probabilities", (2,), "class_tallies")
        return cls(rows, share, guess, curve, *of_classes)


def as_accuracy(given: Any) -> float:
    """From 0.95 or 95%. An accuracy of 0 asks for nothing."""
    share, text = math.nan, str(given).strip().replace(",", ".")
    with suppress(ValueError):
        share = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    if not 0 <= share < 1:
        raise ValueError(f"must be a share below 1, such as 0.95 or 95%, not {given!r}")
    return share


def _guess(truth: Truth) -> float:
    n = truth.n_labels
    wrong_answers = 2**n - 1 if truth.kind == "multi-label" else max(n - 1, 1)
    return -math.log(wrong_answers)


def _swapped(tallies: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """From the wrong and the right rows to the first and the second class, or back."""
    return np.where(decisions[:, None, None] == 1, tallies, tallies[:, ::-1])


def _steps(
    content: dict[str, Any], name: str, width: tuple[int, ...], tallies_name: str
) -> tuple[np.ndarray, np.ndarray]:
    with suppress(KeyError, TypeError, ValueError):
        values, tallies = (np.array(content[key], np.float64) for key in (name, tallies_name))
        fits = values.shape == (len(tallies), *width) and tallies.shape[1:] == (2, 2)
        if fits and (tallies >= 0).all() and (tallies[:, :, 0].sum(axis=1) > 0).all():
            return values, tallies
    raise ValueError(f"its '{name}' and '{tallies_name}' are not the steps of a curve")
