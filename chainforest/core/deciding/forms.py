"""A chosen decision: how it turns a method's outputs into labels, and how it is stored.

Saved models hold this JSON. A form's fields and meaning never change: new behaviour is a new form.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.core.deciding.calibration import Calibration
from chainforest.core.deciding.top_k import top_labels
from chainforest.core.outputs import Outputs

_SCORE_TITLES = {"f1": "F1", "jaccard": "Jaccard"}


@dataclass(frozen=True, eq=False)
class Decision(ABC):
    """Without a calibration, it decides on the method's probabilities as they are."""

    form: ClassVar[str]
    kind: ClassVar[str]
    calibration: Calibration | None

    @property
    def reads(self) -> str:
        """The field of `Outputs` that it needs: `probabilities` or `scores`."""
        return "scores" if self.calibration and self.calibration.floor is None else "probabilities"

    def apply(self, outputs: Outputs) -> np.ndarray:
        """The decisions, in the form of `Truth.y`."""
        values = getattr(outputs, self.reads)
        if values is None:
            raise ValueError(f"The decision rule needs {self.reads}, and the method gave none.")
        decisions = np.empty(outputs.decisions.shape, outputs.decisions.dtype)
        for rows in row_blocks(values.shape):
            block = np.ascontiguousarray(values[rows], np.float64)
            decisions[rows] = self._decide(self.calibration(block) if self.calibration else block)
        return decisions

    def describe(self, names: Sequence[str]) -> str:
        return self._summary(names) + (", calibrated" if self.calibration else "")

    def to_json(self) -> dict[str, Any]:
        lines = self.calibration and {
            "floor": self.calibration.floor,
            "slopes": self.calibration.slopes.tolist(),
            "intercepts": self.calibration.intercepts.tolist(),
        }
        settings = {k: np.asarray(v).tolist() for k, v in vars(self).items() if k != "calibration"}
        return {"form": self.form, "calibration": lines, **settings}

    @staticmethod
    def from_json(content: Any, n_labels: int) -> "Decision":
        """Raises ValueError unless `content` is a decision for this many labels or classes."""
        form = _entry(content, "form")
        for known in (Thresholds, ClassWeights, TopLabels, LeastCost, AtLeast):
            if form == known.form:
                lines = _entry(content, "calibration")
                calibration = _read_calibration(lines, known.kind, n_labels)
                return known._read(calibration, content, n_labels)
        raise ValueError(f"The decision rule has the unknown form {form!r}.")

    @abstractmethod
    def _decide(self, probabilities: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _summary(self, names: Sequence[str]) -> str: ...


@dataclass(frozen=True, eq=False)
class Thresholds(Decision):
    """Each label whose probability is above its threshold."""

    form = "thresholds"
    kind = "multi-label"
    thresholds: np.ndarray

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities > self.thresholds

    def _summary(self, names: Sequence[str]) -> str:
        usable = self.thresholds[self.thresholds < 1]
        if not len(usable):
            return "no label"
        low, high = f"{usable.min():.2g}", f"{usable.max():.2g}"
        return f"threshold {low}" if low == high else f"thresholds {low} to {high}"

    @classmethod
    def _read(cls, calibration: Calibration | None, content: Any, n_labels: int) -> Decision:
        return cls(calibration, _numbers(content, "thresholds", n_labels, 0, 1))


@dataclass(frozen=True, eq=False)
class ClassWeights(Decision):
    """The class whose probability times its weight is highest; on a tie, the first."""

    form = "class-weights"
    kind = "multi-class"
    weights: np.ndarray

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        return np.where(self.weights > 0, probabilities * self.weights, -1).argmax(axis=1)

    def _summary(self, names: Sequence[str]) -> str:
        if len(names) == 2:
            favoured = int(self.weights.argmax())
            return f"'{names[favoured]}' above {self.weights.min() / self.weights.sum():.2g}"
        usable = self.weights[self.weights > 0]
        return f"class weights 1 to {usable.max() / usable.min():.3g}"

    @classmethod
    def _read(cls, calibration: Calibration | None, content: Any, n_labels: int) -> Decision:
        weights = _numbers(content, "weights", n_labels, 0)
        if not weights.any():
            raise ValueError("The decision rule's 'weights' are all 0.")
        return cls(calibration, weights)


@dataclass(frozen=True, eq=False)
class TopLabels(Decision):
    """A row's likeliest labels, as many as give the best expected `score` and at most `most`."""

    form = "top-k"
    kind = "multi-label"
    score: str
    most: int

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        return top_labels(probabilities, self.score, self.most)

    def _summary(self, names: Sequence[str]) -> str:
        return f"top k by expected {_SCORE_TITLES[self.score]}"

    @classmethod
    def _read(cls, calibration: Calibration | None, content: Any, n_labels: int) -> Decision:
        score, most = _entry(content, "score"), _entry(content, "most")
        if score not in tuple(_SCORE_TITLES):
            raise ValueError(f"The decision rule has the unknown score {score!r}.")
        if type(most) is not int or not 1 <= most <= n_labels:
            raise ValueError(f"The decision rule's 'most' must be a whole number, 1 to {n_labels}.")
        return cls(calibration, score, most)


@dataclass(frozen=True, eq=False)
class LeastCost(Decision):
    """The class whose expected cost is lowest. `costs` has a row for each true class."""

    form = "least-cost"
    kind = "multi-class"
    costs: np.ndarray

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities @ self.costs).argmin(axis=1)

    def _summary(self, names: Sequence[str]) -> str:
        return "the class of least expected cost"

    @classmethod
    def _read(cls, calibration: Calibration | None, content: Any, n_labels: int) -> Decision:
        if not isinstance(rows := _entry(content, "costs"), list) or len(rows) != n_labels:
            raise ValueError(f"The decision rule's 'costs' must have {n_labels} rows.")
        return cls(calibration, np.array([_numbers({"costs": r}, "costs", n_labels) for r in rows]))


@dataclass(frozen=True, eq=False)
class AtLeast(Decision):
    """Of two classes, the `positive` one wherever its probability reaches the user's threshold."""

    form = "at-least"
    kind = "multi-class"
    positive: int
    threshold: float

    def apply(self, outputs: Outputs) -> np.ndarray:
        if outputs.probabilities is None:
            raise ValueError("The threshold needs probabilities, and the method gave none.")
        return self._decide(outputs.probabilities).astype(outputs.decisions.dtype)

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        # A Python float takes the probabilities' precision, so that 0.7 reaches 0.7.
        reaches = probabilities[:, self.positive] >= float(self.threshold)
        return np.where(reaches, self.positive, 1 - self.positive)

    def _summary(self, names: Sequence[str]) -> str:
        return f"'{names[self.positive]}' from a probability of {self.threshold:g}, as asked"

    @classmethod
    def _read(cls, calibration: Calibration | None, content: Any, n_labels: int) -> Decision:
        positive = _entry(content, "positive")
        if n_labels != 2 or calibration or type(positive) is not int or positive not in (0, 1):
            raise ValueError("The decision rule's threshold is for one of two classes, as it is.")
        return cls(None, positive, _within(_entry(content, "threshold"), "threshold", 0, 1))


def _read_calibration(lines: Any, kind: str, n_labels: int) -> Calibration | None:
    if lines is None:
        return None
    floor = _entry(lines, "floor")
    if floor is not None:
        floor = _within(floor, "floor", 1e-100, 1)
    slopes = _numbers(lines, "slopes", n_labels, 0)
    return Calibration(
        kind == "multi-label", floor, slopes, _numbers(lines, "intercepts", n_labels)
    )


def _entry(content: Any, key: str) -> Any:
    if not isinstance(content, dict) or key not in content:
        raise ValueError(f"The decision rule has no '{key}'.")
    return content[key]


def _numbers(
    content: Any, key: str, count: int, low: float = -1e100, high: float = 1e100
) -> np.ndarray:
    values = _entry(content, key)
    if not isinstance(values, list) or len(values) != count:
        raise ValueError(f"The decision rule's '{key}' must be a list of {count} numbers.")
    return np.array([_within(value, key, low, high) for value in values])


def _within(value: Any, key: str, low: float, high: float) -> float:
    if type(value) not in (int, float) or not low <= value <= high:
        raise ValueError(
            f"The decision rule's '{key}' holds {value!r}, not a number from {low:g} to {high:g}."
        )
    return float(value)
