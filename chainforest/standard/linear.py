"""`linear`: logistic regression for tables, and a calibrated linear SVM for text."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, softmax

from chainforest.core.context import Context
from chainforest.portable.parameters import POSITIVE, Constraints, StrOptions
from chainforest.standard.hinge import calibrated_machines
from chainforest.standard.regressions import label_regressions, multinomial_regression
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import seed_of
from rbcc.base import MultiLabelClassifier
from stacking.base import MultiClassClassifier

WIDE = 1000  # sparse columns, from which the SVM is the quicker and the more accurate


@dataclass(eq=False, repr=False)
class _Linear:
    """What the two kinds of task share."""

    C: float | None = None
    _: KW_ONLY
    loss: str = "auto"
    text: bool | None = None
    random_state: Any = 0

    uses_context = True
    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, None],
        "loss": [StrOptions({"auto", "logistic", "squared_hinge"})],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "C": {"low": 0.003, "high": 300.0, "log": True},
            "loss": ["auto", "logistic", "squared_hinge"],
        }

    def _scaled(self, X: Any) -> Any:
        """Also settles the loss, which depends on the columns."""
        self.scaler_ = ColumnScaler(self.text).fit(X)
        X = self.scaler_.transform(X).astype(np.float64)
        is_wide = self.scaler_.is_text or (sparse.issparse(X) and X.shape[1] >= WIDE)
        suited = "squared_hinge" if is_wide else "logistic"
        self.loss_ = suited if self.loss == "auto" else self.loss
        return X


class LinearClassifier(_Linear, MultiClassClassifier):
    """A linear model of the classes, on scaled columns.

    `loss` is `logistic`, for multinomial regression, or `squared_hinge`, for a calibrated SVM of
    each class against the rest. `auto` takes the second for text and other wide sparse data.
    `C` is the inverse of the penalty. Left as None, it is chosen by the log loss on held-out
    training rows, and kept as `C_`.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        X, n_classes, seed = self._scaled(X), len(self.classes_), seed_of(self.random_state)
        if self.loss_ == "logistic":
            self.lines_, self.C_ = multinomial_regression(X, y, self.C, seed, context)
        else:
            Y = y[:, None] == np.arange(n_classes == 2, n_classes)
            self.lines_, self.C_ = calibrated_machines(X, Y, self.C, seed, context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        logits = self.lines_.logits(self.scaler_.transform(X))
        if len(self.classes_) == 2:
            return expit(logits * [-1, 1])
        return softmax(logits if self.loss_ == "logistic" else log_expit(logits), axis=1)


class MultiLabelLinearClassifier(_Linear, MultiLabelClassifier):
    """A linear model for each label, with `LinearClassifier`'s parameters and one `C` for all."""

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        X = self._scaled(X)
        fit = label_regressions if self.loss_ == "logistic" else calibrated_machines
        self.lines_, self.C_ = fit(X, Y, self.C, seed_of(self.random_state), context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return expit(self.lines_.logits(self.scaler_.transform(X)))
