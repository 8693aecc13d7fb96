"""The most frequent class, as a saved model keeps it."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Prior:
    """Predicts as scikit-learn's `DummyClassifier` does by default, and has its attributes."""

    classes_: np.ndarray
    class_prior_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        return np.full(X.shape[0], self.classes_[self.class_prior_.argmax()])

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.tile(self.class_prior_, (X.shape[0], 1))
