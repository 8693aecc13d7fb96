"""The calibrator that estimators share: a few weights, fitted to held-out rows' log loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import expit, log_softmax

from chainforest.core.weighting.sums import weighted

FREE = (None, None)
RISING = (0.01, None)  # for a slope, so that the method's order of the rows stands

# Terms, the truth as 0 and 1, offsets, and the rows' `sample_weight`.
# The logits are offsets + Σ weightₖ · termₖ.
Evidence = tuple[Sequence[Any], np.ndarray, Any, np.ndarray | None]


@dataclass(frozen=True, eq=False)
class Calibrator:
    """The weights pay `penalty` · ‖weights − `prior_mean`‖², which keeps them finite where no
    held-out row is wrong. With no rows they stay at the prior mean.
    """

    prior_mean: tuple[float, ...]
    penalty: float
    bounds: tuple[tuple[float | None, float | None], ...]
    tolerance: float | None = None

    def fit(
        self, folds: Sequence[Evidence], multi_class: bool, start: Any = None
    ) -> tuple[np.ndarray, float]:
        """The weights and their loss, under a softmax of each row or a sigmoid of each logit."""

        def log_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = 0.0, np.zeros(len(weights))
            for terms, truth, offsets, sample_weight in folds:
                logits = sum((w * term for w, term in zip(weights, terms, strict=True)), offsets)
                if multi_class:
                    logs = log_softmax(logits, axis=1)
                    losses, errors = -logs * truth, np.exp(logs) - truth
                else:
                    losses, errors = np.logaddexp(0, logits) - truth * logits, expit(logits) - truth
                value += weighted(losses, sample_weight).sum()
                errors = weighted(errors, sample_weight)
                gradient += [(errors * term).sum() for term in terms]
            return value, gradient

        return self.minimise(log_loss, has_gradient=True, start=start)

    def minimise(
        self, log_loss: Callable[[np.ndarray], Any], has_gradient: bool = False, start: Any = None
    ) -> tuple[np.ndarray, float]:
        """As `fit`, for logits that are not linear in the weights."""

        def objective(weights: np.ndarray) -> Any:
            away, found = weights - self.prior_mean, log_loss(weights)
            cost = self.penalty * (away @ away)
            if has_gradient:
                return found[0] + cost, found[1] + 2 * self.penalty * away
            return found + cost

        start = self.prior_mean if start is None else start
        found = optimize.minimize(
            objective, start, jac=has_gradient, bounds=self.bounds, tol=self.tolerance
        )
        return found.x, float(found.fun)
