"""Logistic regression as its coefficients."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression


def logistic_regression(C: float = 1.0, **settings: Any) -> LogisticRegression:
    """scikit-learn's estimator, which from version 1.10 takes `alpha` = 1 / C in place of `C`."""
    regression = LogisticRegression(**settings)
    penalty = {"alpha": 1 / C} if "alpha" in regression.get_params() else {"C": C}
    return regression.set_params(**penalty)


@dataclass(frozen=True, eq=False)
class Logistic:
    """`coefficients` is (classes, features). Two classes have one row, for the second."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def of(cls, regression: Any) -> Self:
        return cls(regression.coef_, regression.intercept_)

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = X @ self.coefficients.T + self.intercepts
        if len(self.intercepts) > 1:
            return softmax(logits, axis=1)
        second = expit(logits)
        return np.hstack([1 - second, second])
