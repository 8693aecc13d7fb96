"""A user's function or scikit-learn scorer, called as a metric's formula is."""

import inspect
import math
import pkgutil
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from chainforest.core.metrics import BOTH, Metric, MetricError
from chainforest.core.outputs import Outputs, Truth
from chainforest.errors import InputError, describe
from chainforest.shadowing import allow_imports_from_current_folder

# What a function's second argument is: by scikit-learn's response methods, the metric's `needs`.
PREDICT, PROBA, DECISION, EITHER = "predict", "predict_proba", "decision_function", "either"
NEEDS: dict[str, Any] = {
    PREDICT: "decisions",
    PROBA: "probabilities",
    DECISION: "ranking",
    EITHER: "ranking",
}


@dataclass(frozen=True)
class Scorer:
    """The parts of what the user gave. A plain function has no `sign` and no `response`."""

    function: Callable[..., Any]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    sign: int | None = None
    response: str | None = None

    @classmethod
    def of(cls, asked: Any) -> "Scorer":
        given = _imported(asked) if isinstance(asked, str) else asked
        if hasattr(given, "_score_func"):  # scikit-learn has no public way to a scorer's parts
            methods = {*np.atleast_1d(given._response_method).tolist()}
            response = EITHER if {PROBA, DECISION} <= methods else min(methods)
            if response in NEEDS:
                return cls(given._score_func, given._kwargs, given._sign, response)
        elif callable(given) and not inspect.isclass(given):
            required = [p.name for p in cls(given).parameters.values() if _is_required(p)]
            if len({*required} - {"sample_weight"}) <= 2:
                return cls(given)
        raise InputError(
            "A metric is a name, a function of (y_true, y_pred) and perhaps sample_weight, or "
            f"what scikit-learn's make_scorer returns, and {getattr(asked, '__name__', asked)!r} "
            "is none of them. It scores stored predictions, so it gets no estimator and no X."
        )

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(self.function).parameters
        except (TypeError, ValueError):  # compiled code
            return {}

    @property
    def is_scikit_learns(self) -> bool:
        return str(getattr(self.function, "__module__", "")).startswith("sklearn.")

    @property
    def pos_label(self) -> Any:
        """The class that it takes for the positive one, unless it is told of another."""
        default = getattr(self.parameters.get("pos_label"), "default", None)
        return self.kwargs.get("pos_label", default)


@dataclass(frozen=True, eq=False)
class UserFunction:
    """It is given what scikit-learn would give it, in the user's own `values` of the classes.

    A function that `is_sum` is divided by the rows, whose weights then have a mean of 1.
    """

    name: str
    scorer: Scorer
    response: str
    values: np.ndarray
    is_sum: bool = False

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        keywords = self._keywords(truth)
        arguments = self._classes(truth.y), self._answers(outputs, keywords.get("pos_label"))
        try:
            with warnings.catch_warnings(action="ignore"):  # it is tried on many odd predictions
                value = self.scorer.function(*arguments, **keywords)
        except Exception as error:  # a user's code can raise anything
            raise MetricError(f"The metric {self.name} raised {describe(error)}.") from error
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if not isinstance(value, Real):
            found = "None" if value is None else f"a {type(value).__name__}"
            raise MetricError(f"The metric {self.name} returned {found}, and not one number.")
        return float(value) / (len(truth.y) if self.is_sum else 1)

    def _classes(self, y: np.ndarray) -> np.ndarray:
        """A copy, which the function may change."""
        return y.astype(np.int64) if y.ndim == 2 else self.values[y]

    def _answers(self, outputs: Outputs, pos_label: Any) -> np.ndarray:
        """Classes' columns are in sorted order. Of two, only `pos_label`'s or the last is given."""
        if self.response == PREDICT:
            return self._classes(outputs.decisions)
        matrix = np.array(outputs.ranking, np.float64)
        if outputs.probabilities is not None and outputs.decisions.ndim == 1:
            matrix /= matrix.sum(axis=1, keepdims=True).clip(1e-300)
        if self.response == DECISION and outputs.probabilities is not None:
            matrix = special.logit(matrix.clip(1e-15, 1 - 1e-15))
        if outputs.decisions.ndim == 2:
            return matrix
        if len(order := np.argsort(self.values)) != 2:
            return matrix[:, order]
        return matrix[:, next((n for n in order if self.values[n] == pos_label), order[-1])]

    def _keywords(self, truth: Truth) -> dict[str, Any]:
        scorer, found = self.scorer, dict[str, Any]()
        if "pos_label" in scorer.parameters and truth.positive is not None:
            found["pos_label"] = self.values[truth.positive].item()
        takes_classes = scorer.is_scikit_learns and "labels" in scorer.parameters
        if takes_classes and self.response != PREDICT and truth.y.ndim == 1:
            found["labels"] = np.sort(self.values)  # since a fold may lack one
        if truth.weights is not None:
            found["sample_weight"] = truth.weights / (truth.weights.mean() if self.is_sum else 1)
        elif _is_required(scorer.parameters.get("sample_weight")):
            found["sample_weight"] = np.ones(len(truth.y))
        return found | dict(scorer.kwargs)


@dataclass(frozen=True)
class Absent:
    """Stands for a user's function where only its stored scores are at hand."""

    def __call__(self, truth: Truth, outputs: Outputs) -> float:
        return math.nan


def without_code(name: str, settings: Mapping[str, Any]) -> Metric:
    best, bounds = settings["best"], [-math.inf, math.inf]
    if best is not None:
        bounds[not settings["lower_is_better"]] = best
    return Metric(
        name,
        name,
        BOTH,
        settings["lower_is_better"],
        NEEDS[settings["response"]],
        Absent(),
        bounds=(bounds[0], bounds[1]),
        of_positive=settings["of_positive"],
        unit=settings["unit"],
        settings=settings,
    )


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names  # slow to import

    return list(get_scorer_names())


def _imported(name: str) -> Any:
    if ":" not in name:
        from sklearn.metrics import get_scorer

        return get_scorer(name)
    allow_imports_from_current_folder()
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:  # a user's module can raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"The metric {name} cannot be imported: {cause}.") from None


def _is_required(parameter: inspect.Parameter | None) -> bool:
    if parameter is None or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
        return False
    return parameter.default is parameter.empty
