"""`kernel-ridge`: ridge regression of each class or label, with calibrated probabilities."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances
from sklearn.utils import gen_batches

from chainforest.standard.quantiles import Quantiles
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.validation import descend, seed_of
from rbcc.base import MultiLabelClassifier
from stacking.base import POSITIVE, MultiClassClassifier

EXACT_ROWS, CENTRES = 2500, 1000  # past the first, the kernel is centred on a sample (Nyström)
SAMPLE_ROWS, BLOCK_ROWS = 800, 2000
FIRST_GAMMA, FIRST_ALPHA, FACTOR, STEPS = 1.0, 0.3, 3.0, 3
USUAL_CURVE = np.array([5.0, 1.0, 0.0])


class _KernelRidge:
    """What the two kinds of task share."""

    text: bool | None = None  # for models that were saved before it existed
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "gamma": [POSITIVE, None],
        "alpha": [POSITIVE, None],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        gamma: float | None = None,
        *,
        alpha: float | None = None,
        text: bool | None = None,
        random_state: Any = 0,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.text = text
        self.random_state = random_state

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "gamma": {"low": 0.05, "high": 10.0, "log": True},
            "alpha": {"low": 0.01, "high": 10.0, "log": True},
        }

    def _regress(self, X: Any, Y: np.ndarray, is_one_of: bool) -> None:
        self.scaler_ = ColumnScaler(self.text).fit(X)
        dense = not self.scaler_.keep_sparse
        self.quantiles_ = Quantiles.learn(self.scaler_.transform(X)) if dense else None
        order = np.random.default_rng(seed_of(self.random_state)).permutation(len(Y))
        X, Y, shares = self._prepared(X)[order], Y[order], Y.mean(axis=0)
        odds, centred = logit(shares.clip(1e-6, 1 - 1e-6)), Y - shares
        priors = np.log(shares) if is_one_of else odds
        self.centres_ = X if len(Y) <= EXACT_ROWS else X[:CENTRES]
        distances = _distances(self.centres_, self.centres_)
        usual = max(float(distances.mean()), 1e-12)

        @cache
        def loss(gamma: float, alpha: float) -> float:
            rows = slice(SAMPLE_ROWS)
            kernel = np.exp(distances[rows, rows] * (-gamma / usual))
            return _curve(_exact(kernel, centred[rows], alpha)[1], Y[rows], priors, is_one_of)[1]

        gamma, alpha = self.gamma or FIRST_GAMMA, self.alpha or FIRST_ALPHA
        if self.gamma is None:
            gamma = descend(lambda own: loss(own, alpha), gamma, FACTOR, STEPS)
        if self.alpha is None:
            alpha = descend(lambda own: loss(gamma, own), alpha, FACTOR, STEPS)
        self.gamma_, self.alpha_, self.width_ = gamma, alpha, usual / gamma
        kernel = np.exp(distances / -self.width_)
        if len(Y) <= EXACT_ROWS:
            weights, left_out = _exact(kernel, centred, alpha)
        else:
            weights, left_out = self._nystrom(kernel, X, centred, alpha)
        slope, by_prior, offset = _curve(left_out, Y[: len(left_out)], priors, is_one_of)[0]
        self.weights_, self.intercepts_ = slope * weights, by_prior * priors + offset

    def _nystrom(
        self, system: np.ndarray, X: Any, Y: np.ndarray, alpha: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `_exact`, with the outputs of the first block of rows alone."""
        system, right = alpha * system, np.zeros((len(system), Y.shape[1]))
        for rows in reversed(list(gen_batches(len(Y), BLOCK_ROWS))):
            kernel = self._kernel(X[rows])
            system += kernel.T @ kernel
            right += kernel.T @ Y[rows]
        system.flat[:: len(system) + 1] += 1e-8 * len(Y)
        lower = linalg.cholesky(system, lower=True)
        weights = linalg.cho_solve((lower, True), right)
        leverage = np.square(linalg.solve_triangular(lower, kernel.T, lower=True)).sum(axis=0)
        return weights, Y[rows] - (Y[rows] - kernel @ weights) / (1 - leverage[:, None])

    def _prepared(self, X: Any) -> Any:
        X = self.scaler_.transform(X)
        return X if self.quantiles_ is None else self.quantiles_.transform(X)

    def _kernel(self, X: Any) -> np.ndarray:
        return np.exp(_distances(X, self.centres_) / -self.width_)

    def _logits(self, X: Any) -> np.ndarray:
        return self._kernel(self._prepared(X)) @ self.weights_ + self.intercepts_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_") or not len(getattr(self, "varying_", [0]))


class KernelRidgeClassifier(_KernelRidge, MultiClassClassifier):
    """Kernel ridge regression of each class, with the kernel exp(-`gamma` · d / mean d).

    For dense data, d is the Manhattan distance between the columns' quantiles. For sparse data it
    is the squared Euclidean distance. `alpha` is the penalty. Either, left as None, is chosen by
    the leave-one-out log loss, which also calibrates the probabilities.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on features `X`, which may be sparse or have missing values, and classes `y`."""
        X, y = self._begin_fit(X, y)
        self._regress(X, y[:, None] == np.arange(len(self.classes_)), is_one_of=True)
        return self

    def _predictor(self) -> Callable[[Any], np.ndarray]:
        return lambda X: softmax(self._logits(X), axis=1)

    def _cells_per_row(self) -> int:
        return 4 * len(self.weights_)


class MultiLabelKernelRidgeClassifier(_KernelRidge, MultiLabelClassifier):
    """`KernelRidgeClassifier` for labels, which share the kernel, the penalty and the curve."""

    def _fit(self, X: Any, Y: np.ndarray) -> None:
        self._regress(X, Y, is_one_of=False)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return expit(self._logits(X))


def _distances(X: Any, centres: Any) -> np.ndarray:
    if sparse.issparse(X):
        return euclidean_distances(X.astype(float), centres.astype(float), squared=True)
    return manhattan_distances(X, centres)


def _exact(kernel: np.ndarray, Y: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's output had it been left out. Overwrites `kernel`."""
    kernel.flat[:: len(kernel) + 1] += alpha
    lower = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve((lower, True), Y, check_finite=False)
    inverse = linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    return weights, Y - weights / np.einsum("ij,ij->j", inverse, inverse)[:, None]


def _curve(
    outputs: np.ndarray, Y: np.ndarray, priors: np.ndarray, is_one_of: bool
) -> tuple[np.ndarray, float]:
    """The likeliest a, b and c for the logits a · output + b · prior + c, and their loss."""

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = curve[0] * outputs + curve[1] * priors + curve[2], curve - USUAL_CURVE
        if is_one_of:
            logs = log_softmax(logits, axis=1)
            value, errors = -(logs * Y).sum(), np.exp(logs) - Y
        else:
            value, errors = (np.logaddexp(0, logits) - Y * logits).sum(), expit(logits) - Y
        slopes = np.array([(errors * outputs).sum(), errors.sum(axis=0) @ priors, errors.sum()])
        return value + away @ away / 20, slopes + away / 10

    bounds = [(0.01, None), (None, None), (None, None)]
    found = optimize.minimize(loss, USUAL_CURVE, jac=True, bounds=bounds, tol=1e-6)
    return found.x, float(found.fun)
