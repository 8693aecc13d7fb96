"""Cascades: each forest learns from the votes of the forest before it."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from chainforest.core.context import context_of_rows, is_independent, weights_of
from chainforest.core.folds import Fold, feature_folds, validation_folds
from chainforest.portable.parameters import AUTO, COUNT, Constraints, StrOptions
from stacking.base import EPSILON, FOLDS, LayeredClassifier, layer_bytes
from stacking.features import VoteFeatures, mean_votes
from stacking.forest import Layer, LayerJob, Piece, Wiring

POSTER_SETTINGS = {
    "n_estimators": 50,
    "max_depth": 5,
    "folds": 0,
    "keep_x": False,
    "keep_mean": False,
    "entries_per_tree": "all",
    "epsilon": 10.0,
    "max_layers": 12,
}
PROBE_FOLDS = 4


@dataclass(eq=False, repr=False)
class ForestClassifier(LayeredClassifier):
    """One forest: a cascade's first layer alone.

    `forest` is `extra-trees`, `random-forest` or `mixed` (half of each). `max_memory_gb` refuses a
    fit that is estimated to need more; the default is the machine's memory. The other parameters
    are those of scikit-learn's forests.
    """

    forest: str = "extra-trees"
    _: KW_ONLY
    n_estimators: int = 200

    uses_context = False

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The poster's forest of 50 trees of depth 5, except for `changes`."""
        return cls(**{"n_estimators": 50, "max_depth": 5, **changes})

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        return {
            "forest": ["extra-trees", "random-forest"],
            "max_features": ["sqrt", 0.33, 0.6, 1.0],
            "min_samples_leaf": [1, 2, 3, 5, 10],
        }

    def add_layer(self, job: LayerJob, grown: Piece) -> None:
        self.layers_ = [Layer(grown.members, None)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return mean_votes(self.layers_[0].votes(X))


@dataclass(eq=False, repr=False)
class CascadeClassifier(LayeredClassifier):
    """A cascade of forests (Tayanov, Krzyżak and Suen, ICPR 2020).

    Parameters
    ----------
    features : What a layer passes on: `mean` probabilities, the entries of each class's prediction
        matrix A (`linear`), or those of log(A + εI) (`log`).
    epsilon : The ε of `log`.
    folds : Training rows get votes from trees that never saw them, over this many folds. 0 means
        in-sample votes, the poster's way.
    keep_x, keep_mean : Whether later layers also see x, and the mean probabilities. With
        `features="mean"` they always see both.
    entries_per_tree : How many matrix entries each tree draws to work with, or `all`. Thousands
        of entries would crowd out x.
    max_layers, patience : Growing ends after `patience` layers that bring no gain.
    depth : The layer to predict with. `auto` picks it from training rows alone, by a second
        cascade that is grown without a quarter of them and scored on that quarter.

    The other parameters are `ForestClassifier`'s, and hold for every layer.

    Attributes
    ----------
    depth_ : The layer that predicts, counted from 1.
    layer_scores_ : Each layer's accuracy on held-out training rows. Empty if `depth` is given.
    """

    features: str = "log"
    _: KW_ONLY
    epsilon: float = 1.0
    folds: int | None = 5
    keep_x: bool = True
    keep_mean: bool = True
    entries_per_tree: int | str = 32
    max_layers: int = 4
    patience: int = 2
    depth: int | str = "auto"

    _parameter_constraints: ClassVar[Constraints] = {
        **LayeredClassifier._parameter_constraints,
        "features": [StrOptions({"mean", "linear", "log"})],
        "epsilon": EPSILON,
        "folds": FOLDS,
        "keep_x": ["boolean"],
        "keep_mean": ["boolean"],
        "entries_per_tree": [COUNT, StrOptions({"all"})],
        "max_layers": [COUNT],
        "patience": [COUNT],
        "depth": [COUNT, AUTO],
    }

    @classmethod
    def paper(cls, features: str = "log", **changes: Any) -> Self:
        """The poster's cascade of 50 in-sample trees of depth 5, except for `changes`."""
        # On mean probabilities the gain is slow and uneven; on matrices it ends by layer five.
        patience = 12 if features == "mean" else 2
        return cls(features, **{**POSTER_SETTINGS, "patience": patience, **changes})

    def search_space(self) -> dict[str, Any]:
        """The parameters worth tuning, as choices or ranges."""
        space = ForestClassifier().search_space()
        if self.features != "mean":
            space["entries_per_tree"] = [4, 8, 16, 32, 64]
        if self.features == "log":
            space["epsilon"] = {"low": 1e-3, "high": 10.0, "log": True}
        return space

    def add_layer(self, job: LayerJob, grown: Piece) -> LayerJob | None:
        if job.number == 0:
            self.layers_: list[Layer] = []
            self.layer_scores_: list[float] = []
            if self.depth == "auto":
                self._score_layers_on_a_probe(job)
        self.layers_.append(Layer(grown.members, job.wiring))
        n_layers = len(self.layer_scores_) if self.depth == "auto" else int(self.depth)
        if len(self.layers_) < n_layers:
            return self._next_job(job, grown)
        self.depth_ = self._best_depth() if self.depth == "auto" else int(self.depth)
        return None

    def predict_by_layer(self, X: Any) -> np.ndarray:
        """(rows, layers): the class that the cascade would predict at each depth that it grew."""
        check_is_fitted(self, "layers_")
        parts = [np.argmax(list(_layer_means(self.layers_, x)), axis=2).T for x in self._chunks(X)]
        return self.classes_[np.concatenate(parts)]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return list(_layer_means(self.layers_[: self.depth_], X))[-1]

    def _may_still_gain(self) -> bool:
        grown = len(self.layer_scores_)
        return grown < self.max_layers and grown - self._best_depth() < self.patience

    def _best_depth(self) -> int:
        return int(np.argmax(self.layer_scores_)) + 1 if self.layer_scores_ else 1

    def _next_job(self, job: LayerJob, grown: Piece) -> LayerJob:
        return replace(job, number=job.number + 1, before=grown.votes, wiring=self._wiring())

    def _wiring(self) -> Wiring:
        return Wiring(
            VoteFeatures(self.features, self.epsilon),
            self.keep_x or self.features == "mean",
            self.keep_mean,
            None if self.entries_per_tree == "all" else int(self.entries_per_tree),
        )

    def _score_layers_on_a_probe(self, job: LayerJob) -> None:
        """Score a cascade that has never seen some rows.

        Out-of-fold votes would not do: a row's label shapes its neighbours' votes, from which the
        next layer reads it back.
        """
        if not (folds := _probe_folds(job)):
            return
        train, held = folds[0]
        seen, codes = np.unique(job.y[train], return_inverse=True)  # a fold may lack a class
        x, y, votes = job.x[held], np.searchsorted(seen, job.y[held]), None
        weights, context = weights_of(job.context, held), context_of_rows(job.context, train)
        job = replace(job, x=job.x[train], y=codes, n_classes=len(seen), context=context)
        while votes is None or self._may_still_gain():
            grown = job.grow()
            votes = Layer(grown.members, job.wiring).votes(x, votes)
            is_right = mean_votes(votes).argmax(axis=1) == y
            self.layer_scores_.append(float(np.average(is_right, weights=weights)))
            job = self._next_job(job, grown)

    def _cells_per_row(self) -> int:
        wiring = self._wiring()
        width = wiring.features.width(len(self.classes_), self.n_estimators)
        if wiring.columns_per_member and wiring.columns_per_member < width:
            width = wiring.columns_per_member * self.n_estimators
        return super()._cells_per_row() + width

    def _memory_needs(self, job: LayerJob) -> dict[str, float]:
        layers = self.max_layers if self.depth == "auto" else int(self.depth)
        copies = 2 if self.keep_x or self.keep_mean else 1
        cells = len(job.y) * self._cells_per_row()
        return {
            "Lower n_estimators, max_depth or max_layers": layers * layer_bytes(job),
            "Lower n_estimators or entries_per_tree": 4 * copies * cells,
        }


def _probe_folds(job: LayerJob) -> list[Fold]:
    if not is_independent(job.context):
        return validation_folds(job.y, PROBE_FOLDS, 1, job.spec.seed, job.context)
    held = feature_folds(job.y, PROBE_FOLDS, np.random.default_rng(job.spec.seed))[0][1]
    held = np.setdiff1d(held, np.unique(job.y, return_index=True)[1])  # every class stays in
    return [(np.delete(np.arange(len(job.y)), held), held)] if len(held) else []


def _layer_means(layers: Sequence[Layer], x: Any) -> Iterator[np.ndarray]:
    votes = None
    for layer in layers:
        votes = layer.votes(x, votes)
        yield mean_votes(votes)
