"""`discriminant`: discriminant analysis with Student-t densities."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from chainforest.core.calibrator import Calibrator
from chainforest.core.context import Context, weights_of
from chainforest.core.folds import validation_folds
from chainforest.core.weighting.sums import weighted
from chainforest.portable.cells import dense
from chainforest.portable.parameters import POSITIVE, Constraints
from chainforest.portable.tails import flat
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import descend, seed_of
from stacking.base import MultiClassClassifier

MOST_COLUMNS, SAMPLE_ROWS = 100, 20_000
N_FOLDS, ENOUGH_ROWS = 5, 1000
FIRST_POOLING, FACTOR, STEPS = 1.0, 5.0, 3
CALIBRATOR = Calibrator((1,), 0, ((0.01, 2),))  # a factor on the log densities
DEGREES = 10  # of freedom, of Student's t
# A column with less variance, as that of a rare value, gets the rest in every class. Or a row with
# that value would be far from all of them, and the widest density would win whatever else it held.
LEAST_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class Bells:
    """A Student-t density for each class. Saved models hold this name.

    `means` is (classes, d). (x − mean) · `whiteners[class]` has the identity as covariance.
    """

    means: np.ndarray
    whiteners: np.ndarray

    @classmethod
    def learn(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        pooling: float,
        noise: np.ndarray,
    ) -> Self:
        """`noise` is a covariance that is added to every class's."""
        if weights is not None:
            # A class counts as its effective rows, (Σw)² / Σw². Its weight sets only its prior.
            weights = weights * (np.bincount(y, weights) / np.bincount(y, weights**2))[y]
        counts, d = np.bincount(y, weights), X.shape[1]
        parts = [y == k for k in range(len(counts))]
        summed = weighted(X, weights)
        means = np.array([summed[part].sum(axis=0) for part in parts]) / counts[:, None]
        away = weighted(X - means[y], None if weights is None else np.sqrt(weights))
        spreads = (away[part] for part in parts)
        scatters = np.array([spread.T @ spread for spread in spreads])
        ridge = 0.1 * d * (X.var(axis=0).mean() + 1e-6)
        common = (scatters.sum(axis=0) + ridge * np.eye(d)) / counts.sum()
        covariances = (scatters + pooling * d * common) / (counts + pooling * d)[:, None, None]
        covariances += noise
        return cls(means, np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1))

    def log_densities(self, X: np.ndarray) -> np.ndarray:
        """(rows, classes), but for a constant."""
        pairs = zip(self.means, self.whiteners, strict=True)
        far = np.column_stack([np.square((X - mean) @ W).sum(axis=1) for mean, W in pairs])
        heights = np.log(np.einsum("cii->ci", self.whiteners)).sum(axis=1)
        return heights - (DEGREES + X.shape[1]) / 2 * np.log1p(far / DEGREES)


@dataclass(eq=False, repr=False)
class DiscriminantClassifier(MultiClassClassifier):
    """Regularised discriminant analysis, with Student's t in place of the normal density.

    A class's covariance is drawn towards that of all classes, which counts as `pooling` rows for
    each column. Left as None, it is chosen by the log loss on held-out training rows, which also
    calibrate the probabilities. Wide data is first cut to its 100 leading directions.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    pooling: float | None = None
    _: KW_ONLY
    text: bool | None = None
    random_state: Any = 0

    bounds_ = np.array([-np.inf, np.inf])  # for models that were saved before it existed
    _parameter_constraints: ClassVar[Constraints] = {
        "pooling": [POSITIVE, None],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {"pooling": {"low": 0.01, "high": 1000.0, "log": True}}

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        self.scaler_ = ColumnScaler(self.text).fit(X)
        self.directions_: Any = None
        seed = seed_of(self.random_state)
        if len(self.scaler_.columns) > MOST_COLUMNS:
            sample = self.scaler_.transform(X[:: 1 + len(y) // SAMPLE_ROWS])
            self.directions_ = randomized_svd(sample, MOST_COLUMNS, random_state=seed)[2].T
        else:
            covariance = np.cov(self._prepared(X), rowvar=False, ddof=0)
            self.directions_ = np.linalg.eigh(np.atleast_2d(covariance))[1]
        noise = self._noise(self.scaler_.transform(X), self.directions_)
        X, weights = self._prepared(X), weights_of(context)
        self.log_shares_ = np.log(np.bincount(y, weights) / len(y))
        # Columns that went together in training may part, and such a row is far from every class.
        self.bounds_ = np.array([X.min(axis=0), X.max(axis=0)])
        folds = validation_folds(y, N_FOLDS, ENOUGH_ROWS, seed, context)

        @cache
        def calibration(pooling: float) -> tuple[np.ndarray, float]:
            evidence = []
            for train, held in folds:
                held = held[:: 1 + len(held) // SAMPLE_ROWS]
                seen, codes = np.unique(y[train], return_inverse=True)
                bells = Bells.learn(X[train], codes, weights_of(context, train), pooling, noise)
                terms, truth = [bells.log_densities(X[held])], y[held, None] == seen
                evidence.append((terms, truth, self.log_shares_[seen], weights_of(context, held)))
            return CALIBRATOR.fit(evidence, multi_class=True)

        self.pooling_ = self.pooling or descend(
            lambda pooling: calibration(pooling)[1], FIRST_POOLING, FACTOR, STEPS
        )
        self.slope_ = float(calibration(self.pooling_)[0][0])
        self.bells_ = Bells.learn(X, y, weights, self.pooling_, noise)

    def _noise(self, scaled: Any, directions: np.ndarray) -> np.ndarray:
        least = 0 if self.scaler_.is_text else LEAST_VARIANCE  # every n-gram is rare
        lack = (least - flat((scaled * scaled).mean(axis=0))).clip(0)
        return (directions.T * lack) @ directions

    def _prepared(self, X: Any) -> np.ndarray:
        X = self.scaler_.transform(X).astype(np.float64)
        return dense(X) if self.directions_ is None else X @ self.directions_

    def _predict_proba(self, X: Any) -> np.ndarray:
        densities = self.bells_.log_densities(self._prepared(X).clip(*self.bounds_))
        return softmax(self.slope_ * densities + self.log_shares_, axis=1)
