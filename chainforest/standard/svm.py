"""`svm`: a support vector machine with the RBF kernel, and calibrated probabilities."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from chainforest.core.calibrator import FREE, RISING, Calibrator
from chainforest.core.context import Context, context_of_rows, weights_of
from chainforest.core.folds import validation_folds
from chainforest.core.weighting.sums import weighted
from chainforest.portable.checks import quiet_fit
from chainforest.portable.parameters import POSITIVE, Constraints
from chainforest.portable.svm import Duels, quick_rbf_kernel, support_vectors
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import descend, seed_of
from stacking.base import MultiClassClassifier

# The search for settings sees a sample, so that it costs a constant. The final fit sees every row.
SAMPLE_ROWS, N_FOLDS, ENOUGH_ROWS = 2500, 5, 1000
MOST_MARGINS = 2**19  # that calibration reads
FIRST_C, FACTOR, STEPS = 2.0, 4.0, 3
CALIBRATOR = Calibrator((2, 0), 1 / 20, (RISING, FREE), tolerance=1e-5)
CERTAIN_MARGIN = 1e4


@dataclass(eq=False, repr=False)
class SVMClassifier(MultiClassClassifier):
    """An RBF SVM on scaled columns, with a duel for each pair of classes.

    The kernel is exp(-γ‖x - x'‖²), where γ is `gamma_factor` over the columns' summed variance.
    `C` is the inverse of the penalty. Either, left as None, is chosen by the log loss on held-out
    training rows, and kept as `C_` or `gamma_factor_`. Those rows also calibrate the probabilities.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    C: float | None = None
    _: KW_ONLY
    gamma_factor: float | None = None
    text: bool | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "C": [POSITIVE, None],
        "gamma_factor": [POSITIVE, None],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "C": {"low": 0.1, "high": 1000.0, "log": True},
            "gamma_factor": {"low": 0.01, "high": 10.0, "log": True},
        }

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        self.scaler_ = ColumnScaler(self.text).fit(X)
        X = self.scaler_.transform(X).astype(np.float64)
        variance = max(float(((X * X).mean(axis=0) - X.mean(axis=0) ** 2).sum()), 1e-6)
        calibration = _calibration(X, y, variance, seed_of(self.random_state), context)

        C, factor = self.C or FIRST_C, self.gamma_factor or 1.0
        if self.C is None:
            C = descend(lambda C: calibration(C, factor)[1], C, FACTOR, STEPS)
        if self.gamma_factor is None:
            factor = descend(lambda tried: calibration(C, tried)[1], factor, FACTOR, STEPS)
        if self.C is None and self.gamma_factor is None:  # a wider kernel bears a weaker penalty
            C = descend(lambda C: calibration(C, factor)[1], C, FACTOR, STEPS)
        self.C_, self.gamma_factor_, self.gamma_ = C, factor, factor / variance
        weights = weights_of(context)
        self.curve_, self.counts_ = calibration(C, factor)[0], np.bincount(y, weights)
        with quiet_fit():
            machine = SVC(C=C, gamma=self.gamma_).fit(X, y, sample_weight=weights)
        self.vectors_, self.duels_ = support_vectors(machine), Duels.of(machine)

    def _predict_proba(self, X: Any) -> np.ndarray:
        kernel = quick_rbf_kernel(self.scaler_.transform(X), self.vectors_, self.gamma_)
        return np.exp(coupled(self.duels_.margins(kernel), self.curve_, self.counts_))

    def _cells_per_row(self) -> int:
        return 4 * (self.vectors_.shape[0] + len(self.classes_) ** 2)


def coupled(margins: np.ndarray, curve: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The (rows, classes) log probabilities, from the (rows, duels) margins.

    The log odds of class i against j are Lᵢⱼ = a · margin + b · log(nᵢ / nⱼ), where (a, b) is the
    `curve`. Then pᵢ ∝ 1 / Σⱼ exp(-Lᵢⱼ), which is exact if the duels agree with each other.
    """
    first, second = np.triu_indices(len(counts), k=1)
    odds = (curve[0] * margins + curve[1] * np.log(counts[first] / counts[second])).clip(-30, 30)
    against = np.zeros((len(margins), len(counts), len(counts)))
    against[:, first, second], against[:, second, first] = np.exp(-odds), np.exp(odds)
    return log_softmax(-np.log1p(against.sum(axis=2)), axis=1)


def _calibration(
    X: Any, y: np.ndarray, variance: float, seed: int, context: Context | None
) -> Callable[[float, float], tuple[np.ndarray, float]]:
    """A function from C and γ's factor to the likeliest curve on held-out rows, and its loss."""
    sample = np.random.default_rng(seed).permutation(len(y))[:SAMPLE_ROWS]
    y, context = np.unique(y[sample], return_inverse=True)[1], context_of_rows(context, sample)
    counts = np.bincount(y, weights_of(context))
    folds = validation_folds(y, N_FOLDS, ENOUGH_ROWS, seed, context)
    if len(counts) == 1 or not folds:
        return lambda C, factor: (np.array(CALIBRATOR.prior_mean, float), 0.0)
    distances = euclidean_distances(X[sample], squared=True).astype(np.float32)
    held_out = np.concatenate([held for _, held in folds])
    read = slice(None, None, 1 + len(held_out) * len(counts) ** 2 // (2 * MOST_MARGINS))
    truth, weights = y[held_out[read]], weights_of(context, held_out[read])

    @lru_cache(maxsize=1)
    def kernel(factor: float) -> np.ndarray:
        return np.exp(np.float32(-factor / variance) * distances)

    @cache
    def calibration(C: float, factor: float) -> tuple[np.ndarray, float]:
        margins = []
        for train, held in folds:
            columns, machine = kernel(factor)[:, train], SVC(C=C, kernel="precomputed")
            with quiet_fit():
                machine.fit(columns[train], y[train], sample_weight=weights_of(context, train))
            found = Duels.of(machine).margins(columns[held][:, machine.support_])
            margins.append(_all_duels(found, np.isin(np.arange(len(counts)), y[train])))
        sampled = np.concatenate(margins)[read]
        true = np.arange(len(sampled)), truth
        return CALIBRATOR.minimise(
            lambda curve: -weighted(coupled(sampled, curve, counts)[true], weights).sum()
        )

    return calibration


def _all_duels(margins: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """The margins of every pair of classes, from those of the seen ones. An unseen class loses."""
    first, second = (is_seen[side] for side in np.triu_indices(len(is_seen), k=1))
    every = np.tile(CERTAIN_MARGIN * (first.astype(float) - second), (len(margins), 1))
    every[:, first & second] = margins
    return every
