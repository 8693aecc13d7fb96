"""A fitted method with its preprocessing and its label names."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from chainforest.data import Conventions, Encoder, read_features
from chainforest.errors import InputError

ROWS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Model:
    """Takes a file, a data frame, an array, a list of dicts, or one row as a dict or a Series.

    Named columns are matched by name. Keywords override the reading options used in training.
    `labels` names the labels of a multi-label model, or the classes of the column `target`.
    """

    method: str
    kind: str
    labels: tuple[str, ...]
    target: str | None
    encoder: Encoder
    estimator: Any
    conventions: Conventions = field(default_factory=Conventions)

    def predict(self, source: Any, **reading: Any) -> pd.DataFrame:
        """A column of 0 and 1 for each label, or one column of classes named after the target."""
        predicted = self._apply(self.estimator.predict, source, reading).astype(np.int64)
        if self.kind == "multi-label":
            return _frame(predicted.reshape(len(predicted), -1), self.labels, source)
        return _frame(self._classes()[predicted], (self.target or "class",), source)

    def predict_proba(self, source: Any, **reading: Any) -> pd.DataFrame:
        """A column of probabilities for each label or class."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.method} gives no probabilities.")
        probabilities = self._apply(self._probabilities, source, reading)
        return _frame(probabilities, self.labels, source)

    def _classes(self) -> np.ndarray:
        """Integers or truth values where the names spell those, so that they compare equal to y."""
        if not self.conventions.has_text_classes:
            if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in self.labels):
                return np.array([int(name) for name in self.labels], dtype=np.int64)
            if self.labels in (("false", "true"), ("False", "True")):
                return np.array([False, True])
        return np.array(self.labels)

    def _probabilities(self, X: Any) -> Any:
        found = self.estimator.predict_proba(X)
        is_one_label = self.kind == "multi-label" and len(self.labels) == 1
        # scikit-learn takes a single label for a class, and gives a column for each value seen.
        if is_one_label and np.ndim(self.estimator.predict(X[:1])) == 1:
            return (found @ getattr(self.estimator, "classes_", np.arange(2)))[:, None]
        if not isinstance(found, list):
            return found
        # scikit-learn's multi-output estimators give one matrix per label, over the values seen.
        return np.column_stack([p @ c for p, c in zip(found, self.estimator.classes_, strict=True)])

    def _apply(self, compute: Any, source: Any, reading: dict[str, Any]) -> np.ndarray:
        X = read_features(source, self.encoder.features, self.conventions, **reading)
        blocks = gen_batches(X.shape[0], ROWS_AT_ONCE)
        parts = (compute(self.encoder.transform(X[rows])) for rows in blocks)
        return np.concatenate([p.toarray() if sparse.issparse(p) else p for p in parts])


def _frame(values: np.ndarray, columns: tuple[str, ...], source: Any) -> pd.DataFrame:
    keeps_index = isinstance(source, pd.DataFrame) and len(source) == len(values)
    return pd.DataFrame(values, source.index if keeps_index else None, list(columns))
