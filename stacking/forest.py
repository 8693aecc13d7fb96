"""One layer's forest, grown in any number of pieces with the same result.

A forest has T *members*. In sample, a member is one tree. Out of fold, it is one tree for each fold
of its own partition of the rows: a training row gets the vote of the tree that never saw it, and
a new row gets the votes of all. Each member's randomness comes from its number alone.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from stacking.features import VoteFeatures, mean_votes

FORESTS = ("extra-trees", "random-forest", "mixed")


@dataclass(frozen=True)
class ForestSpec:
    """All that decides a first-layer forest, besides the rows. Equal specs share one forest."""

    forest: str
    n_members: int
    max_depth: int | None
    max_features: Any
    min_samples_leaf: int
    folds: int | None
    seed: int

    @property
    def n_trees(self) -> int:
        return self.n_members * (self.folds or 1)


@dataclass(frozen=True)
class Wiring:
    """What a later layer's members see of the layer before."""

    features: VoteFeatures
    keep_x: bool
    keep_mean: bool
    columns_per_member: int | None


@dataclass(frozen=True)
class Member:
    trees: list[Any]
    columns: np.ndarray | None  # of the vote features, if it sees only some


@dataclass(frozen=True)
class Layer:
    members: list[Member]
    wiring: Wiring | None

    def votes(self, x: Any, before: np.ndarray | None = None) -> np.ndarray:
        """(rows, classes, folds, members) probabilities for new rows."""
        inputs = _inputs(x, before, self.wiring, [member.columns for member in self.members], "C")
        votes = [
            np.stack([tree.predict(own) for tree in member.trees], axis=2, dtype=np.float32)
            for member, own in zip(self.members, inputs, strict=True)
        ]
        return np.stack(votes, axis=3)


@dataclass(frozen=True)
class Piece:
    """Some of a layer's members, and their (rows, classes, members) votes on the training rows."""

    members: list[Member]
    votes: np.ndarray

    @classmethod
    def join(cls, pieces: Iterable["Piece"]) -> "Piece":
        pieces = list(pieces)
        members = [member for piece in pieces for member in piece.members]
        return cls(members, np.concatenate([piece.votes for piece in pieces], axis=2))


@dataclass(frozen=True)
class LayerJob:
    """A layer to grow, with all that a worker needs to grow any of its members."""

    spec: ForestSpec
    x: Any
    y: np.ndarray
    n_classes: int
    number: int = 0
    before: np.ndarray | None = None
    wiring: Wiring | None = None

    def grow(self, members: range | None = None) -> Piece:
        members = range(self.spec.n_members) if members is None else members
        randoms = [np.random.default_rng([self.spec.seed, self.number, m]) for m in members]
        columns = [self._draw_columns(random) for random in randoms]
        inputs = _inputs(self.x, self.before, self.wiring, columns, "F")
        grown, votes = [], np.zeros((len(self.y), self.n_classes, len(members)), np.float32)
        with config_context(skip_parameter_validation=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            for place, own in enumerate(inputs):
                trees = self._grow_member(members[place], own, randoms[place], votes[:, :, place])
                grown.append(Member(trees, columns[place]))
        return Piece(grown, votes)

    def _draw_columns(self, random: np.random.Generator) -> np.ndarray | None:
        if self.wiring is None or self.wiring.columns_per_member is None:
            return None
        width = self.wiring.features.width(self.n_classes, self.spec.n_members)
        if width <= self.wiring.columns_per_member or self.wiring.features.kind == "mean":
            return None
        return np.sort(random.choice(width, self.wiring.columns_per_member, replace=False))

    def _grow_member(
        self, number: int, inputs: Any, random: np.random.Generator, votes: np.ndarray
    ) -> list[Any]:
        spec, n_rows = self.spec, len(self.y)
        is_random_forest = spec.forest == "random-forest" or (spec.forest == "mixed" and number % 2)
        grower = (DecisionTreeClassifier if is_random_forest else ExtraTreeClassifier)(
            max_depth=spec.max_depth,
            max_features=spec.max_features,
            min_samples_leaf=spec.min_samples_leaf,
            random_state=np.random.RandomState(np.random.PCG64(random.integers(2**62))),
        )
        by_column = inputs.tocsc() if sparse.issparse(inputs) else inputs
        trees = []
        for held in self._folds(random):
            # Rows are left out by a weight of zero: no copy, and every tree knows every class.
            rows = np.arange(n_rows) if held is None else np.flatnonzero(~held)
            drawn = random.choice(rows, len(rows)) if is_random_forest else rows
            weights = np.bincount(drawn, minlength=n_rows).astype(float)
            tree = grower.fit(by_column, self.y, weights, check_input=False).tree_
            scored = slice(None) if held is None else held
            votes[scored] = tree.predict(inputs if held is None else inputs[held])
            trees.append(tree)
        return trees

    def _folds(self, random: np.random.Generator) -> Iterator[np.ndarray | None]:
        """Masks of held-out rows, stratified by class; one `None` in sample."""
        if not self.spec.folds or len(self.y) < 2:
            yield None
            return
        fold_of = stratified_folds(self.y, self.spec.folds, random)
        yield from (fold_of == fold for fold in range(fold_of.max() + 1))


def stratified_folds(y: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds."""
    fold_of = np.empty(len(y), int)
    fold_of[np.argsort(y + random.random(len(y)))] = np.arange(len(y)) % folds
    return fold_of


def _inputs(
    x: Any, before: Any, wiring: Wiring | None, columns: list[Any], order: Any
) -> Iterator[Any]:
    """Each member's input matrix. Growing reads by column (`F`), predicting by row (`C`)."""
    if wiring is None:
        shared = x if sparse.issparse(x) else np.asarray(x, order=order)
        yield from [shared] * len(columns)
        return
    kept = [x] if wiring.keep_x else []
    if wiring.keep_mean and wiring.features.kind != "mean":
        kept.append(mean_votes(before))
    if columns[0] is None:
        width = wiring.features.width(before.shape[1], before.shape[-1])
        table = wiring.features.vectors(before, out=np.empty((len(before), width), "f", order))
        yield from [_side_by_side([*kept, table], order)] * len(columns)
        return
    table = wiring.features.vectors(before, np.concatenate(columns))
    for own in np.hsplit(table, len(columns)):
        yield _side_by_side([*kept, own], order)


def _side_by_side(blocks: list[Any], order: Any) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
        return joined
    shape = (len(blocks[0]), sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1, out=np.empty(shape, np.float32, order))
