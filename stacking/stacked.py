"""Simple stacking: one forest, and a meta-learner on its votes."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from chainforest.core.context import Context, weights_of
from chainforest.portable.parameters import COUNT, POSITIVE, Constraints, StrOptions
from stacking.base import EPSILON, FOLDS, LayeredClassifier
from stacking.distance_learners import KnnLearner, SvmLearner
from stacking.features import VoteFeatures
from stacking.forest import Layer, LayerJob, Piece

POSTER_SETTINGS = {
    "n_estimators": 50,
    "max_depth": 5,
    "folds": 0,
    "C": 10.0,
    "n_neighbors": 5,
    "epochs": 30,
    "learning_rate": 5e-3,
}


@dataclass(eq=False, repr=False)
class StackedForestClassifier(LayeredClassifier):
    """A forest whose trees' votes feed a meta-learner (Tayanov, Krzyżak and Suen, ICPR 2020).

    Parameters
    ----------
    meta : `svm` (RBF), `knn`, `mlp` or `cnn`.
    features : Every tree's vote (`trees`), each class's prediction matrix A (`linear`), or
        log(A + εI) (`log`). The CNN needs matrices.
    epsilon : The ε of `log`.
    folds : Training rows get votes from trees that never saw them, over this many folds. 0 means
        in-sample votes, the poster's way.
    C, gamma_factor : For the SVM, whose gamma is `gamma_factor` over the features' total variance.
    n_neighbors : For kNN.
    epochs, learning_rate, device : For the MLP and the CNN. `device` is `auto`, `cpu` or `cuda`.

    The other parameters are `ForestClassifier`'s.
    """

    meta: str = "svm"
    features: str = "log"
    _: KW_ONLY
    epsilon: float = 1.0
    folds: int | None = 5
    C: float = 1.0
    gamma_factor: float = 1.0
    n_neighbors: int = 15
    epochs: int = 10
    learning_rate: float = 2e-3
    device: str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        **LayeredClassifier._parameter_constraints,
        "meta": [StrOptions({"svm", "knn", "mlp", "cnn"})],
        "features": [StrOptions({"trees", "linear", "log"})],
        "epsilon": EPSILON,
        "folds": FOLDS,
        "C": [POSITIVE],
        "gamma_factor": [POSITIVE],
        "n_neighbors": [COUNT],
        "epochs": [COUNT],
        "learning_rate": [POSITIVE],
        "device": [str],
    }

    @classmethod
    def paper(cls, meta: str = "svm", features: str = "log", **changes: Any) -> Self:
        """The poster's stack on 50 in-sample trees of depth 5, except for `changes`."""
        return cls(meta, features, **{**POSTER_SETTINGS, **changes})

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        space: dict[str, Any] = {"max_features": ["sqrt", 0.5], "min_samples_leaf": [1, 2, 5, 10]}
        if self.features == "log":
            space["epsilon"] = {"low": 1e-3, "high": 10.0, "log": True}
        if self.meta == "svm":
            space["C"] = {"low": 0.1, "high": 100.0, "log": True}
            space["gamma_factor"] = {"low": 0.03, "high": 3.0, "log": True}
        elif self.meta == "knn":
            space["n_neighbors"] = {"low": 1, "high": 50, "log": True}
        else:
            space["epochs"] = [3, 5, 10, 20]
            space["learning_rate"] = {"low": 1e-4, "high": 1e-2, "log": True}
        return space

    def begin(
        self, X: Any, y: Any, sample_weight: Any = None, *, context: Context | None = None
    ) -> LayerJob:
        if (self.meta, self.features) == ("cnn", "trees"):
            raise ValueError("meta='cnn' needs matrices: set features to 'linear' or 'log'.")
        return super().begin(X, y, sample_weight, context=context)

    def add_layer(self, job: LayerJob, grown: Piece) -> None:
        self.meta_learner_ = self._meta_learner(job)
        if job.n_classes > 1:
            rows = job.voted_rows()
            self.meta_learner_.fit(grown.votes[rows], job.y[rows], weights_of(job.context, rows))
        self.layers_ = [Layer(grown.members, None)]

    def _meta_learner(self, job: LayerJob) -> Any:
        features = VoteFeatures(self.features, self.epsilon)
        if self.meta == "svm":
            return SvmLearner(features, self.C, self.gamma_factor)
        if self.meta == "knn":
            return KnnLearner(features, self.n_neighbors)
        from stacking.neural_learners import NeuralLearner  # forests alone never import torch

        return NeuralLearner(
            self.meta, features, self.epochs, self.learning_rate, self.device, job.spec.seed
        )

    def _predictor(self) -> Callable[[Any], np.ndarray]:
        learner = self.meta_learner_
        if hasattr(learner, "device"):
            learner = copy(learner)
            learner.device = self.device
        from_votes = learner.predictor()
        return lambda x: from_votes(self.layers_[0].votes(x))

    def _cells_per_row(self) -> int:
        width = self.meta_learner_.features.width(len(self.classes_), self.n_estimators)
        return super()._cells_per_row() + width

    def _memory_needs(self, job: LayerJob) -> dict[str, float]:
        meta = self._meta_learner(job).bytes_needed(len(job.y), job.n_classes, self.n_estimators)
        return {**super()._memory_needs(job), "Lower n_estimators": meta}
