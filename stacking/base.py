"""What the forest, the cascade and the stack share: checks, the first layer, chunked output."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from chainforest.core.context import Context, check_context, weighted_rows
from chainforest.portable.checks import quiet_checks
from chainforest.portable.parameters import (
    COUNT,
    POSITIVE,
    Constraints,
    Interval,
    Options,
    StrOptions,
    constraints_of,
    fitting,
)
from stacking.columns import InputColumns
from stacking.forest import FORESTS, ForestSpec, LayerJob, Piece
from stacking.geometry import SMALLEST_EPSILON
from stacking.memory import check_memory

CELLS_AT_ONCE = 2**24
MOST_ROWS_AT_ONCE = 4096
NODE_BYTES = 12
LEAVES_PER_ROW = 0.6  # of a full-depth extra tree, on noisy classes

FOLDS = [Interval(Integral, 2, None, closed="left"), Options(Integral, {0}), None]
EPSILON = [Interval(Real, SMALLEST_EPSILON, 1 / SMALLEST_EPSILON, closed="both")]


class MultiClassClassifier(ClassifierMixin, BaseEstimator):
    """Checks the input, fills missing values, and predicts a bounded number of rows at a time.

    Subclasses see class numbers, and at least two classes: a single one is always predicted.
    One that `uses_context` deals validation rows, and keeps to the `context` given to `fit`.
    `_fit` finds the weights in the context, and never sees a row of weight 0.
    """

    uses_context = True

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, context: Context | None = None
    ) -> Self:
        """Fit on features `X`, which may be sparse or have missing values, and classes `y`."""
        with fitting(self):
            X, y, context = weighted_rows(X, y, sample_weight, context)
            X, codes = self._begin_fit(X, y, context)
            if len(self.classes_) > 1:
                self._fit(X, codes, context)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) probabilities, in the order of `classes_`."""
        return self._by_chunk(X, lambda probabilities: probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        return self._by_chunk(X, lambda probabilities: self.classes_[probabilities.argmax(axis=1)])

    def _fit(self, X: Any, y: np.ndarray, context: Context | None) -> None:
        raise NotImplementedError

    def _predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _predictor(self) -> Callable[[Any], np.ndarray]:
        """`_predict_proba`, unless there is something to prepare once for all chunks."""
        return self._predict_proba

    def _cells_per_row(self) -> int:
        """The size of the widest intermediate result in prediction."""
        return len(self.classes_)

    def _begin_fit(self, X: Any, y: Any, context: Context | None) -> tuple[Any, np.ndarray]:
        X, codes = self._checked(X, y, context)
        self.columns_ = InputColumns().fit(X)
        return self.columns_.transform(X), codes

    def _checked(self, X: Any, y: Any, context: Context | None) -> tuple[Any, np.ndarray]:
        with quiet_checks():
            X, y = validate_data(
                self, X, y, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan"
            )
        check_classification_targets(y)
        check_context(context, len(y))
        self.classes_, codes = np.unique(y, return_inverse=True)
        return X, codes

    def _by_chunk(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        check_is_fitted(self)
        predictor = self._predictor() if len(self.classes_) > 1 else _certain
        return np.concatenate([finish(_normalised(predictor(x))) for x in self._chunks(X)])

    def _chunks(self, X: Any) -> Iterator[Any]:
        with quiet_checks():
            X = validate_data(
                self,
                X,
                accept_sparse="csr",
                dtype=(np.float32, np.float64),
                ensure_all_finite="allow-nan",
                reset=False,
            )
        width = self._cells_per_row() if len(self.classes_) > 1 else 1
        width += 0 if self.columns_.keep_sparse else len(self.columns_.kept)
        size = int(np.clip(CELLS_AT_ONCE // width, 1, MOST_ROWS_AT_ONCE))
        return (self.columns_.transform(X[rows]) for rows in gen_batches(X.shape[0], size))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LayeredClassifier(MultiClassClassifier):
    """A classifier that starts with a forest.

    `fit` is `begin`, then `add_layer` for as long as that returns another job. A pool of workers
    takes the same steps, and shares out the growing of each job.
    """

    forest: str = "extra-trees"
    n_estimators: int = 50
    max_depth: int | None = None
    max_features: Any = "sqrt"
    min_samples_leaf: int = 1
    max_memory_gb: float | None = None
    random_state: Any = 0

    _parameter_constraints: ClassVar[Constraints] = {
        "forest": [StrOptions(set(FORESTS))],
        "n_estimators": [COUNT],
        "max_memory_gb": [POSITIVE, None],
        **constraints_of(
            DecisionTreeClassifier, "max_depth", "max_features", "min_samples_leaf", "random_state"
        ),
    }

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, context: Context | None = None
    ) -> Self:
        """Fit on features `X`, which may be sparse or have missing values, and classes `y`."""
        job: LayerJob | None = self.begin(X, y, sample_weight, context=context)
        while job:
            job = self.add_layer(job, job.grow())
        return self

    def first_forest(self) -> ForestSpec:
        """The first layer's settings. Estimators whose specs are equal can share that forest."""
        seed = self.random_state
        return ForestSpec(
            self.forest,
            self.n_estimators,
            self.max_depth,
            self.max_features,
            self.min_samples_leaf,
            getattr(self, "folds", None) or None,
            int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)),
        )

    def begin(
        self, X: Any, y: Any, sample_weight: Any = None, *, context: Context | None = None
    ) -> LayerJob:
        """Check the settings, the data and the memory, and return the first layer's job."""
        with fitting(self):
            X, y, context = weighted_rows(X, y, sample_weight, context)
            x, codes = self._begin_fit(X, y, context)
        job = LayerJob(self.first_forest(), x, codes, len(self.classes_), context=context)
        self.check_memory(job)
        return job

    def check_memory(self, job: LayerJob) -> None:
        """Raise a MemoryError if a fit that starts with `job` is estimated to need too much."""
        check_memory(self._memory_needs(job), self.max_memory_gb)

    def add_layer(self, job: LayerJob, grown: Piece) -> LayerJob | None:
        """Take the forest that `job` grew. Return the next job, or None once fitted."""
        raise NotImplementedError

    def _cells_per_row(self) -> int:
        return len(self.classes_) * self.n_estimators * (getattr(self, "folds", None) or 1)

    def _memory_needs(self, job: LayerJob) -> dict[str, float]:
        return {"Lower n_estimators or max_depth, or raise min_samples_leaf": layer_bytes(job)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layers_")


def layer_bytes(job: LayerJob) -> float:
    """An estimate of one layer's trees, its votes, and the working copies of x."""
    spec, n_rows = job.spec, len(job.y)
    leaves = LEAVES_PER_ROW * n_rows / max(spec.min_samples_leaf, 1)
    leaves = min(leaves, 2.0 ** min(spec.max_depth or 60, 60))
    copies = 2  # the members' trees, and the layer that joins them
    trees = copies * spec.n_trees * 2 * leaves * (NODE_BYTES + 4 * job.n_classes)
    x_cells = 2 * job.x.nnz if sparse.issparse(job.x) else job.x.size
    return trees + 8 * (n_rows * job.n_classes * spec.n_members + x_cells)


def _certain(X: Any) -> np.ndarray:
    return np.ones((X.shape[0], 1))


def _normalised(probabilities: np.ndarray) -> np.ndarray:
    """In single precision, which is all that the votes have."""
    return (probabilities / probabilities.sum(axis=1, keepdims=True)).astype(np.float32)
