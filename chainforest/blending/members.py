"""The blend's members. Each scores the distinct rows of its training target, in sorted order."""

from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import manhattan_distances

from chainforest.core.context import Context, weights_of
from chainforest.portable.checks import quiet_fit
from chainforest.portable.logistic import Logistic, logistic_regression
from chainforest.standard.ridge import Nystrom, ridges, solve
from rbcc.scaling import FeatureScaler

PROBABILITY_FLOOR = 0.01  # so that no member's zero is a veto
RANKED_SETS = 16
MOST_CENTRES = 2500


class ClassesMember:
    """Any multi-class estimator."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, target: np.ndarray, context: Context | None = None) -> Self:
        self.estimator.fit(X, target, context=context)
        return self

    def scores(self, X: Any) -> np.ndarray:
        return np.log(self._probabilities(X) + PROBABILITY_FLOOR)

    def _probabilities(self, X: Any) -> np.ndarray:
        return self.estimator.predict_proba(X)


class SetsMember(ClassesMember):
    """A label powerset estimator."""

    def _probabilities(self, X: Any) -> np.ndarray:
        return self.estimator.set_probabilities(X)


class NetworkMember(ClassesMember):
    """A network that decodes over seen sets. Sets outside its best few count as improbable."""

    def _probabilities(self, X: Any) -> np.ndarray:
        network = self.estimator
        place = {bytes(labels): number for number, labels in enumerate(network.seen_sets_)}
        sets, found = network.predict_top_k(X, min(RANKED_SETS, len(place)))
        sets = sets[:, :, network.varying_].astype(np.uint8)
        columns = [[place[bytes(labels)] for labels in row] for row in sets]
        probabilities = np.zeros((len(sets), len(place)))
        np.put_along_axis(probabilities, np.array(columns), found, axis=1)
        return probabilities / np.maximum(found.sum(axis=1, keepdims=True), 1e-300)


class LogisticMember(ClassesMember):
    def __init__(self) -> None:
        super().__init__(None)

    def fit(self, X: Any, target: np.ndarray, context: Context | None = None) -> Self:
        self.scaler = FeatureScaler("deviation", robust=True).fit(X)
        regression = logistic_regression(max_iter=200)
        with quiet_fit():
            regression.fit(self.scaler.transform(X), target, sample_weight=weights_of(context))
        self.estimator = Logistic.of(regression)
        return self

    def _probabilities(self, X: Any) -> np.ndarray:
        return super()._probabilities(self.scaler.transform(X))


class KernelMember:
    """Ridge regression of each label or class with a Laplacian kernel on standardised features.

    A candidate's score is minus its squared distance from the regression's output. On many rows
    the kernel is centred on a sample of them (the Nyström method).
    """

    def __init__(self, gamma: float, alpha: float, seed: int) -> None:
        self.gamma, self.alpha, self.seed = gamma, alpha, seed

    def fit(self, X: Any, target: np.ndarray, context: Context | None = None) -> Self:
        if target.ndim == 1:
            target = target[:, None] == np.unique(target)
            self.candidates = np.eye(target.shape[1], dtype=np.uint8)
        else:
            self.candidates = np.unique(target, axis=0)
        self.scaler = FeatureScaler("deviation", robust=True).fit(X)
        self.mean = np.average(target, axis=0, weights=(sample_weight := weights_of(context)))
        X, n_rows = self.scaler.transform(X), len(target)
        sample = np.random.default_rng(self.seed).permutation(n_rows)[:MOST_CENTRES]
        self.centres = X[np.sort(sample)]
        system = manhattan_distances(self.centres)
        self.width = max(float(system.mean()), 1e-12) / self.gamma
        np.exp(np.divide(system, -self.width, out=system), out=system)
        if n_rows <= MOST_CENTRES:
            self.weights = solve(system, target - self.mean, ridges(self.alpha, sample_weight))[0]
        else:
            system *= self.alpha
            equations = Nystrom(system, self._kernel, X, target - self.mean, sample_weight)
            self.weights = equations.solve()[0]
        return self

    def scores(self, X: Any) -> np.ndarray:
        output = self._kernel(self.scaler.transform(X)) @ self.weights + self.mean
        return (2 * output - 1) @ self.candidates.T  # the squared distance, less a row's constant

    def _kernel(self, X: Any) -> np.ndarray:
        return np.exp(manhattan_distances(X, self.centres) / -self.width)


Member = ClassesMember | KernelMember
