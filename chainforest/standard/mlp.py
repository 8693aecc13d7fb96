"""`mlp`: a small neural network for classes. It needs no torch, whose import would outlast it."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import config_context, neural_network

from chainforest.core.context import Context, weights_of
from chainforest.core.folds import Fold, epoch, is_representative, validation_folds
from chainforest.portable.parameters import COUNT, NOT_NEGATIVE, POSITIVE, Constraints
from chainforest.standard.scaling import ColumnScaler
from chainforest.standard.search import LEAST_GAIN, seed_of
from stacking.base import MultiClassClassifier

FEWEST_STEPS, MOST_STEPS = 10, 160  # between two checks of the held-out loss
PATIENCE = 5  # checks without a gain
LEAST_FALL = 1e-3  # of the log loss, which near 0 can keep falling by a share of itself for ever
FEW_ROWS, MOST_HELD_ROWS = 400, 5000
SOFT_BOUND = 3.0  # in standard deviations


@dataclass(frozen=True, eq=False)
class Network:
    """Layers of rectified units. With two classes, the last has one output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def predict_proba(self, X: Any) -> np.ndarray:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            X = np.maximum(X @ weights + biases, 0)
        logits = (X @ self.weights[-1] + self.biases[-1]).astype(np.float64)
        return softmax(logits, axis=1) if logits.shape[1] > 1 else expit(logits * [-1, 1])


@dataclass(eq=False, repr=False)
class MLPClassifier(MultiClassClassifier):
    """Two hidden layers of `hidden_size` and half as many units, on scaled columns.

    Adam trains it for at most `max_steps` batches. What is kept is a running mean of the weights,
    at its least log loss on held-out training rows. `alpha` is the L2 penalty. `n_networks`, each
    with other rows held out, are averaged: by default three on a small table, and otherwise one.
    In time order the held-out rows only find how long to train, and all rows are then learned.
    `text` says whether X holds TF-IDF, as in `ColumnScaler`.
    """

    hidden_size: int = 128
    _: KW_ONLY
    alpha: float = 0.01
    learning_rate: float = 0.005
    max_steps: int = 20_000
    n_networks: int | None = None
    text: bool | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "hidden_size": [COUNT],
        "alpha": [NOT_NEGATIVE],
        "learning_rate": [POSITIVE],
        "max_steps": [COUNT],
        "n_networks": [COUNT, None],
        "text": ["boolean", None],
        "random_state": ["random_state"],
    }

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "hidden_size": [32, 64, 128, 256],
            "alpha": {"low": 1e-4, "high": 1.0, "log": True},
            "learning_rate": {"low": 5e-4, "high": 0.02, "log": True},
        }

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        self.scaler_, seed = ColumnScaler(self.text).fit(X), seed_of(self.random_state)
        X, count = self._prepared(X), self.n_networks or (3 if len(y) < FEW_ROWS else 1)
        every_row = np.arange(len(y))
        parts = max(count, 8, len(y) // MOST_HELD_ROWS)
        folds = validation_folds(y, parts, count * len(y) / parts, seed, context)[:count]
        self.networks_ = []
        for place, fold in enumerate(folds or [(every_row, every_row)]):
            network, checks = self._stopped_early(X, y, fold, seed + place, context)
            if not is_representative(y, [fold], context):
                training = self._training(X, y, every_row, seed + place, context)
                network = next(islice(training, checks - 1, None))
            self.networks_.append(network)

    def _stopped_early(
        self, X: Any, y: np.ndarray, fold: Fold, seed: int, context: Context | None
    ) -> tuple[Network, int]:
        """The network with the least held-out loss, and after how many checks it came."""
        train, held = fold
        X_held, true = X[held], (np.arange(len(held)), y[held])
        least, mark, waited = np.inf, np.inf, 0
        for check, network in enumerate(self._training(X, y, train, seed, context)):
            logs = np.log(network.predict_proba(X_held)[true] + 1e-4)
            loss = -np.average(logs, weights=weights_of(context, held))
            if loss < least or not check:
                least, best = loss, (network, check + 1)
            has_gained = loss < min(mark * (1 - LEAST_GAIN / 2), mark - LEAST_FALL)
            mark, waited = (loss, 0) if has_gained else (mark, waited + 1)
            if waited > PATIENCE + check // 10:
                break
        return best

    def _training(
        self, X: Any, y: np.ndarray, train: np.ndarray, seed: int, context: Context | None
    ) -> Iterator[Network]:
        """The running mean of the weights, at each check."""
        random = np.random.default_rng(seed)
        batch = int(np.clip(len(train) // 16, 32, 256))
        # A small table is learned within a few steps, and a large one needs many to show a gain.
        steps = int(np.clip(len(train) // batch, FEWEST_STEPS, MOST_STEPS))
        learner = neural_network.MLPClassifier(
            (self.hidden_size, max(self.hidden_size // 2, 1)),
            alpha=self.alpha,
            batch_size=batch,
            learning_rate_init=self.learning_rate,
            shuffle=False,
            random_state=seed % 2**31,
        )
        classes, waiting = np.arange(len(self.classes_)), train[:0]
        mean: list[np.ndarray] = []
        for check in range(-(-self.max_steps // steps)):
            while len(waiting) < steps * batch:
                waiting = np.append(waiting, epoch(train, random, context))
            rows, waiting = np.split(waiting, [steps * batch])
            with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
                learner.partial_fit(X[rows], y[rows], classes=None if check else classes)
            now, share = [*learner.coefs_, *learner.intercepts_], max(3 / (check + 3), 0.1)
            mean = [old + share * (new - old) for old, new in zip(mean or now, now, strict=True)]
            yield Network(mean[:3], mean[3:])

    def _prepared(self, X: Any) -> Any:
        X = self.scaler_.transform(X)
        values = X.data if sparse.issparse(X) else X
        values /= np.hypot(1, values / SOFT_BOUND)  # so that no outlier drowns the other columns
        return X

    def _predict_proba(self, X: Any) -> np.ndarray:
        X = self._prepared(X)
        return np.mean([network.predict_proba(X) for network in self.networks_], axis=0)

    def _cells_per_row(self) -> int:
        return self.hidden_size + len(self.classes_)
