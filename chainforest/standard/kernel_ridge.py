"""`kernel-ridge`: ridge regression of each class or label, with calibrated probabilities."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit, softmax
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances

from chainforest.core.calibrator import FREE, RISING, Calibrator
from chainforest.core.context import (
    Context,
    context_of_rows,
    is_independent,
    is_ordered,
    weights_of,
)
from chainforest.core.folds import Fold, validation_folds
from chainforest.portable.parameters import POSITIVE, Constraints
from chainforest.standard.quantiles import Quantiles
from chainforest.standard.ridge import Nystrom, leave_one_out, ridges, solve
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import descend, seed_of
from rbcc.base import MultiLabelClassifier
from stacking.base import MultiClassClassifier

EXACT_ROWS, CENTRES = 2500, 1000  # past the first, the kernel is centred on a sample (Nyström)
SAMPLE_ROWS, MOST_HELD_ROWS = 800, 2000
N_FOLDS, ENOUGH_ROWS = 5, 1000
FEW_COPIES, SMALL_UNIT = 0.05, 10  # a share of the rows, and a number of rows
FIRST_GAMMA, FIRST_ALPHA, FACTOR, STEPS = 1.0, 0.3, 3.0, 3
# The logits are a · output + b · prior + c.
CALIBRATOR = Calibrator((5, 1, 0), 1 / 20, (RISING, FREE, FREE), tolerance=1e-6)

HeldOut = tuple[Any, np.ndarray]  # rows, and their outputs


@dataclass(eq=False, repr=False)
class _KernelRidge:
    """What the two kinds of task share."""

    gamma: float | None = None
    _: KW_ONLY
    alpha: float | None = None
    text: bool | None = None
    random_state: Any = 0

    uses_context = True
    _parameter_constraints: ClassVar[Constraints] = {
        "gamma": [POSITIVE, None],
        "alpha": [POSITIVE, None],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "gamma": {"low": 0.05, "high": 10.0, "log": True},
            "alpha": {"low": 0.01, "high": 10.0, "log": True},
        }

    def _regress(self, X: Any, Y: np.ndarray, multi_class: bool, context: Context | None) -> None:
        self.scaler_ = ColumnScaler(self.text).fit(X)
        dense = not self.scaler_.keep_sparse
        self.quantiles_ = Quantiles.learn(self.scaler_.transform(X)) if dense else None
        seed = seed_of(self.random_state)
        order = np.random.default_rng(seed).permutation(len(Y))
        shares = np.average(Y, axis=0, weights=weights_of(context))
        X, Y, context = self._prepared(X)[order], Y[order], context_of_rows(context, order)
        odds, centred = logit(shares.clip(1e-6, 1 - 1e-6)), Y - shares
        priors = np.log(shares) if multi_class else odds
        self.centres_ = X if len(Y) <= EXACT_ROWS else X[:CENTRES]
        distances = _distances(self.centres_, self.centres_)
        usual = max(float(distances.mean()), 1e-12)
        units = _nearly_single_rows(context, len(Y))

        def folds(n_rows: int) -> list[Fold]:
            """Of the first rows."""
            strata = Y[:n_rows].argmax(axis=1) * multi_class
            within = context_of_rows(context, slice(n_rows))
            return validation_folds(strata, N_FOLDS, ENOUGH_ROWS, seed, within)

        def exact(kernel: np.ndarray, alpha: float) -> tuple[np.ndarray, list[HeldOut]]:
            """On the first rows: the weights, and held-out rows' outputs. Overwrites `kernel`."""
            rows = slice(len(kernel))
            ridge = np.broadcast_to(ridges(alpha, weights_of(context, rows)), len(kernel))
            if units is None:
                return _by_folds(kernel, centred[rows], ridge, folds(len(kernel)))
            weights, outputs = leave_one_out(kernel, centred[rows], ridge, units[rows])
            return weights, [(rows, outputs)]

        def calibration(held_out: list[HeldOut]) -> tuple[np.ndarray, float]:
            evidence = [
                ([outputs, priors, 1], Y[rows], 0, weights_of(context, rows))
                for rows, outputs in held_out
            ]
            return CALIBRATOR.fit(evidence, multi_class)

        @cache
        def loss(gamma: float, alpha: float) -> float:
            rows = slice(SAMPLE_ROWS)
            kernel = np.exp(distances[rows, rows] * (-gamma / usual))
            return calibration(exact(kernel, alpha)[1])[1]

        gamma, alpha = self.gamma or FIRST_GAMMA, self.alpha or FIRST_ALPHA
        if self.gamma is None:
            gamma = descend(lambda gamma: loss(gamma, alpha), gamma, FACTOR, STEPS)
        if self.alpha is None:
            alpha = descend(lambda alpha: loss(gamma, alpha), alpha, FACTOR, STEPS)
        self.gamma_, self.alpha_, self.width_ = gamma, alpha, usual / gamma
        kernel = np.exp(distances / -self.width_)
        if len(Y) <= EXACT_ROWS:
            weights, held_out = exact(kernel, alpha)
        else:
            equations = Nystrom(alpha * kernel, self._kernel, X, centred, weights_of(context))
            dealt = None if is_independent(context) else folds(len(Y))
            weights, held_out = _approximate(equations, dealt)
        slope, by_prior, offset = calibration(held_out)[0]
        self.weights_, self.intercepts_ = slope * weights, by_prior * priors + offset

    def _prepared(self, X: Any) -> Any:
        X = self.scaler_.transform(X)
        return X if self.quantiles_ is None else self.quantiles_.transform(X)

    def _kernel(self, X: Any) -> np.ndarray:
        return np.exp(_distances(X, self.centres_) / -self.width_)

    def _logits(self, X: Any) -> np.ndarray:
        return self._kernel(self._prepared(X)) @ self.weights_ + self.intercepts_


class KernelRidgeClassifier(_KernelRidge, MultiClassClassifier):
    """Kernel ridge regression of each class, with the kernel exp(-`gamma` · d / mean d).

    For dense data, d is the Manhattan distance between the columns' quantiles. For sparse data it
    is the squared Euclidean distance. `alpha` is the penalty. Either, left as None, is chosen by
    the leave-one-out log loss, which also calibrates the probabilities. Copies are left out
    together. With time order or many grouped rows, folds take its place.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        Y = y[:, None] == np.arange(len(self.classes_))
        self._regress(X, Y, multi_class=True, context=context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._logits(X), axis=1)

    def _cells_per_row(self) -> int:
        return 4 * len(self.weights_)


class MultiLabelKernelRidgeClassifier(_KernelRidge, MultiLabelClassifier):
    """`KernelRidgeClassifier` for labels, which share the kernel, the penalty and the curve."""

    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self._regress(X, Y, multi_class=False, context=context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return expit(self._logits(X))


def _distances(X: Any, centres: Any) -> np.ndarray:
    if sparse.issparse(X):
        return euclidean_distances(X.astype(float), centres.astype(float), squared=True)
    return manhattan_distances(X, centres)


def _nearly_single_rows(context: Context | None, n_rows: int) -> np.ndarray | None:
    """Each row's unit, if leaving out one at a time will do. That learns from more than a fold."""
    if is_ordered(context):
        return None
    if context is None or context.units is None:
        return np.arange(n_rows)
    _, units, sizes = np.unique(context.units, return_inverse=True, return_counts=True)
    has_few_copies = n_rows - len(sizes) <= FEW_COPIES * n_rows and sizes.max() <= SMALL_UNIT
    return units if has_few_copies else None


def _by_folds(
    kernel: np.ndarray, Y: np.ndarray, ridge: np.ndarray, folds: list[Fold]
) -> tuple[np.ndarray, list[HeldOut]]:
    held_out: list[HeldOut] = []
    for train, held in folds:
        weights = solve(kernel[np.ix_(train, train)], Y[train], ridge[train])[0]
        held_out.append((held, kernel[np.ix_(held, train)] @ weights))
    return solve(kernel, Y, ridge)[0], held_out


def _approximate(equations: Nystrom, folds: list[Fold] | None) -> tuple[np.ndarray, list[HeldOut]]:
    """With at most `MOST_HELD_ROWS` outputs for each fold. None leaves out one row at a time."""
    (weights, lower), X = equations.solve(), equations.X
    if folds is None:
        rows = slice(MOST_HELD_ROWS)
        kernel, Y = equations.kernel(X[rows]), equations.Y[rows]
        whitened = linalg.solve_triangular(lower, equations.scaled(kernel, rows).T, lower=True)
        leverage = np.square(whitened).sum(axis=0)
        return weights, [(rows, Y - (Y - kernel @ weights) / (1 - leverage[:, None]))]
    folds = [(train, held[:MOST_HELD_ROWS]) for train, held in folds]
    return weights, [
        (held, equations.kernel(X[held]) @ equations.solve(train)[0]) for train, held in folds
    ]
