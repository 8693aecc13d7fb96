"""What LightGBM and CatBoost share: the two kinds of task, and an effort that suits the data."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from threadpoolctl import threadpool_info

from chainforest.core.context import Context
from chainforest.core.folds import Fold, is_representative, validation_folds
from chainforest.portable.parameters import COUNT, COUNT_OR_ZERO, POSITIVE, Constraints
from chainforest.standard.frame_classifiers import (
    FrameClassifier,
    MultiLabelFrameClassifier,
    TakesCategories,
)
from chainforest.standard.search import seed_of

# Work is the cells that one round of boosting reads, over all classes or labels.
LIGHT_WORK, MOST_BAGGED_WORK = 3e5, 2e6
CELLS_PER_COLUMN = 200  # what a column's histograms cost
SLOWEST_RATE, FASTEST_RATE = 0.04, 0.2
N_FOLDS = 5
MANY_ROWS = 20_000  # a tenth of them is enough to stop by, and is hardly missed
ROWS_FOR_THREADS = 1000


class Booster(Protocol):
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), also for two."""


@dataclass(frozen=True)
class Effort:
    """With several folds, their models are averaged. One only finds the number of rounds."""

    learning_rate: float
    n_folds: int
    seed: int
    context: Context | None

    def folds(self, y: np.ndarray) -> list[Fold]:
        if self.n_folds == 1:
            n_folds = N_FOLDS if len(y) < MANY_ROWS else 10
            return validation_folds(y, n_folds, 1, self.seed, self.context)
        if self.n_folds == 0:
            return []
        return validation_folds(y, self.n_folds, np.inf, self.seed, self.context)

    def refits(self, y: np.ndarray, folds: list[Fold]) -> bool:
        """Whether the folds only find the number of rounds, for one model of all rows."""
        is_small = self.n_folds == 1 and len(y) < MANY_ROWS
        return is_small or not is_representative(y, folds, self.context)


class Boosting(TakesCategories):
    """A library's parameters, and its way to grow the boosters of some targets."""

    uses_context = True
    n_estimators: int
    learning_rate: float | None
    folds: int | None
    random_state: Any

    _parameter_constraints: ClassVar[Constraints] = {
        "n_estimators": [COUNT],
        "learning_rate": [POSITIVE, None],
        "folds": [COUNT_OR_ZERO, None],
        "random_state": ["random_state"],
    }

    def _grow(
        self, X: Any, coded: np.ndarray, targets: np.ndarray, effort: Effort
    ) -> Iterator[list[Booster]]:
        """For each row of `targets`, which holds class numbers, the boosters to average."""
        raise NotImplementedError

    def _boost(
        self, X: Any, targets: np.ndarray, trees_per_round: int, context: Context | None
    ) -> None:
        work = work_of(X, trees_per_round)
        n_folds = N_FOLDS if work <= MOST_BAGGED_WORK and X.shape[0] < MANY_ROWS else 1
        effort = Effort(
            self.learning_rate or rate_for(work),
            n_folds if self.folds is None else self.folds,
            seed_of(self.random_state),
            context,
        )
        self.boosters_ = list(self._grow(X, self.columns_.coded, targets, effort))

    def _prepared(self, X: Any) -> Any:
        """What the boosters take, given the kept columns."""
        return X


class ClassBoosting(Boosting, FrameClassifier):
    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        n_classes = len(self.classes_)
        self._boost(X, y[None], n_classes if n_classes > 2 else 1, context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        return _means(self.boosters_, self._prepared(X), X.shape[0])[0]


class LabelBoosting(Boosting, MultiLabelFrameClassifier):
    def _fit(self, X: Any, Y: np.ndarray, context: Context | None) -> None:
        self._boost(X, Y.T, Y.shape[1], context)

    def _predict_proba(self, X: Any) -> np.ndarray:
        means = _means(self.boosters_, self._prepared(self.columns_.transform(X)), X.shape[0])
        return np.column_stack([mean[:, 1] for mean in means])


def work_of(X: Any, trees_per_round: int) -> float:
    return trees_per_round * (X.size + CELLS_PER_COLUMN * X.shape[1])


def rate_for(work: float) -> float:
    return float(np.clip(SLOWEST_RATE * np.cbrt(work / LIGHT_WORK), SLOWEST_RATE, FASTEST_RATE))


def _means(bags: list[list[Booster]], X: Any, n_rows: int) -> list[np.ndarray]:
    """Each bag's mean. For many rows its boosters take as many threads as BLAS and OpenMP may."""
    n_threads = 1
    if n_rows >= ROWS_FOR_THREADS:
        n_threads = min((library["num_threads"] for library in threadpool_info()), default=1)
    with ThreadPoolExecutor(n_threads) as threads:
        each = threads.map if n_threads > 1 else map
        return [np.mean([*each(lambda b: b.predict_proba(X), bag)], axis=0) for bag in bags]
