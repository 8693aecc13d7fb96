"""The two blends, as scikit-learn estimators."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

import rbcc
from chainforest.blending.members import (
    ClassesMember,
    KernelMember,
    LogisticMember,
    Member,
    NetworkMember,
    SetsMember,
)
from chainforest.blending.weights import blended, choose_weights
from chainforest.core.context import Context
from chainforest.portable.parameters import AUTO, BELOW_ONE, COUNT, POSITIVE, Constraints, Interval
from rbcc.seen_sets import SeenSetsClassifier
from stacking import ForestClassifier
from stacking.base import MultiClassClassifier

_SHARED = {
    "n_estimators": [COUNT],
    "gamma": [POSITIVE],
    "alpha": [POSITIVE],
    "folds": [Interval(Integral, 2, None, closed="left")],
    "random_state": ["random_state"],
}
# The multi-label blend's second kernel. Words want a wide kernel and measurements a narrow one.
WIDE_GAMMA, WIDE_ALPHA = 1 / 8, 0.3  # as shares of the first kernel's


class _Blend:
    uses_context = True
    folds: int
    random_state: Any

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "gamma": {"low": 0.125, "high": 4.0, "log": True},
            "alpha": {"low": 0.02, "high": 2.0, "log": True},
        }

    def _members(self, seed: int) -> list[Member]:
        raise NotImplementedError

    def _fit(self, X: Any, target: np.ndarray, context: Context | None) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31))
        self.weights_ = choose_weights(
            lambda: self._members(seed), X, target, self.folds, seed, context
        )
        self.members_ = [member.fit(X, target, context) for member in self._members(seed)]


@dataclass(eq=False, repr=False, kw_only=True)
class BlendClassifier(_Blend, MultiClassClassifier):
    """Extra trees, Laplacian kernel ridge regression and logistic regression, blended.

    `n_estimators` is the trees'; `gamma` (over the mean distance) and `alpha` are the kernel's.
    `weights_` holds the members' weights, in that order, chosen over `folds` folds.
    """

    n_estimators: int = 300
    gamma: float = 1.0
    alpha: float = 0.3
    folds: int = 4
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = _SHARED

    def _members(self, seed: int) -> list[Member]:
        trees = ForestClassifier(n_estimators=self.n_estimators, random_state=seed)
        return [ClassesMember(trees), KernelMember(self.gamma, self.alpha, seed), LogisticMember()]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return blended(self.members_, self.weights_, X)


@dataclass(eq=False, repr=False, kw_only=True)
class MultiLabelBlendClassifier(_Blend, SeenSetsClassifier):
    """Powerset extra trees, two Laplacian kernel regressions and RBCC, blended over seen sets.

    `gamma` and `alpha` are the first kernel's; the second is eight times as wide. `epochs`,
    `dropout`, `n_networks` and `device` are RBCC's. The rest is as in `BlendClassifier`.
    """

    n_estimators: int = 300
    gamma: float = 2.0
    alpha: float = 0.1
    epochs: int = 80
    dropout: float | str = "auto"
    n_networks: int = 1
    folds: int = 4
    device: str = "auto"
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        **_SHARED,
        "epochs": [COUNT],
        "dropout": [BELOW_ONE, AUTO],
        "n_networks": [COUNT],
        "device": [str],
    }

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self.seen_sets_ = np.unique(Y, axis=0)
        super()._fit(X, Y, context)

    def _members(self, seed: int) -> list[Member]:
        trees = rbcc.PowersetTreesClassifier(self.n_estimators, random_state=seed)
        network = rbcc.RBCCClassifier(
            epochs=self.epochs,
            dropout=self.dropout,
            n_networks=self.n_networks,
            decoder="seen",
            device=self.device,
            random_state=seed,
        )
        return [
            SetsMember(trees),
            KernelMember(self.gamma, self.alpha, seed),
            KernelMember(self.gamma * WIDE_GAMMA, self.alpha * WIDE_ALPHA, seed),
            NetworkMember(network),
        ]

    def _set_probabilities(self, X: Any) -> np.ndarray:
        return blended(self.members_, self.weights_, X)
