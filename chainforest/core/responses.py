"""Any fitted estimator's answers in one form. Users' estimators can return anything."""

from typing import Any

import numpy as np
from scipy import sparse

from chainforest.core.target import Target

NEVER_SEEN = float(np.finfo(np.float32).min)
ROUNDING = 1e-4  # how far outside [0, 1] a probability may be and still count as one


def richest_response(estimator: Any) -> str:
    """The most that it offers, fitted or not: `probabilities`, `scores` or `decisions`."""
    # scikit-learn's stacks hide their methods until they are fitted.
    owner = estimator if hasattr(estimator, "predict") else type(estimator)
    if hasattr(owner, "predict_proba"):
        return "probabilities"
    return "scores" if hasattr(owner, "decision_function") else "decisions"


def decisions(estimator: Any, X: Any, target: Target) -> np.ndarray:
    """(rows,) class numbers, or (rows, labels) of 0 and 1."""
    found = _dense(estimator.predict(X))
    shape = (X.shape[0], target.size) if target.is_multi_label else (X.shape[0],)
    if found.size == X.shape[0] == np.prod(shape):
        found = found.reshape(shape)
    if found.shape != shape:
        raise ValueError(f"predict returned shape {found.shape} where {shape} was due")
    if not _are_below(found, 2 if target.is_multi_label else target.size):
        raise ValueError("predict returned values that are not among the training labels")
    return found.astype(np.uint8 if target.is_multi_label else np.int64, copy=False)


def probabilities(estimator: Any, X: Any, target: Target) -> np.ndarray:
    """(rows, size). A class that the training rows lacked has probability 0."""
    found = estimator.predict_proba(X)
    if not target.is_multi_label:
        found = by_class(estimator, _dense(found), target.size, 0)
    elif isinstance(found, list):
        # scikit-learn's multi-output estimators give one matrix per label, over the values seen.
        seen = getattr(estimator, "classes_", [np.arange(2)] * len(found))
        found = np.column_stack([p @ values for p, values in zip(found, seen, strict=True)])
    elif target.size == 1 and _has_columns_by_value(estimator, found, X):
        # scikit-learn takes a single label for a class, and gives a column for each value seen.
        found = (found @ getattr(estimator, "classes_", np.arange(2)))[:, None]
    found = _checked(_dense(found), "predict_proba", X.shape[0], target.size)
    if found.size and not (found.min() >= -ROUNDING and found.max() <= 1 + ROUNDING):
        raise ValueError("predict_proba returned values outside 0 to 1")
    return found.clip(0, 1)


def _has_columns_by_value(estimator: Any, found: Any, X: Any) -> bool:
    """A lone column is a label's probability, unless it is that of the only class seen."""
    if np.shape(found)[1:] != (1,):
        return np.ndim(found) == 2
    first = type(X)({form: rows[:1] for form, rows in X.items()}) if isinstance(X, dict) else X[:1]
    return np.ndim(estimator.predict(first)) == 1


def scores(estimator: Any, X: Any, target: Target) -> np.ndarray:
    """(rows, size) of the decision function. A class never seen scores `NEVER_SEEN`."""
    found = _dense(estimator.decision_function(X))
    if found.ndim == 1:
        found = found[:, None] if target.is_multi_label else np.column_stack([-found, found])
    elif "ovo" in _settings_named("decision_function_shape", estimator):
        raise ValueError("its decision function rates pairs of classes")
    if not target.is_multi_label:
        found = by_class(estimator, found, target.size, NEVER_SEEN)
    return _checked(
        found.clip(NEVER_SEEN, -NEVER_SEEN), "decision_function", X.shape[0], target.size
    )


def by_class(estimator: Any, found: np.ndarray, size: int, unseen: float) -> np.ndarray:
    """Spread columns that follow `classes_` over all the classes."""
    seen = np.asarray(getattr(estimator, "classes_", np.arange(size))).astype(np.int64)
    if found.ndim != 2 or found.shape[1] != len(seen):
        raise ValueError(f"it returned shape {found.shape} for {len(seen)} classes")
    spread = np.full((len(found), size), unseen, found.dtype if found.dtype.kind == "f" else float)
    spread[:, seen] = found
    return spread


def _are_below(found: np.ndarray, count: int) -> bool:
    """Whether each is one of 0, 1, … count - 1."""
    if found.dtype.kind in "biu" and found.size:
        return bool(found.min() >= 0 and found.max() < count)
    return bool(np.isin(found, np.arange(count)).all())


def _checked(found: np.ndarray, source: str, *shape: int) -> np.ndarray:
    if found.shape != shape:
        raise ValueError(f"{source} returned shape {found.shape} where {shape} was due")
    if np.isnan(found).any():
        raise ValueError(f"{source} returned NaN")
    return found if found.dtype == np.float32 else found.astype(np.float64, copy=False)


def _settings_named(name: str, estimator: Any) -> list[Any]:
    settings = estimator.get_params()
    return [value for key, value in settings.items() if key.rpartition("__")[2] == name]


def _dense(found: Any) -> np.ndarray:
    return found.toarray() if sparse.issparse(found) else np.asarray(found)
