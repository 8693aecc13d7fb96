"""One layer's forest, grown in any number of pieces with the same result.

A forest has T *members*. In sample, a member is one tree. Out of fold, it is one tree for each fold
of its own partition of the rows: a training row gets the vote of the tree that never saw it, and
a new row gets the votes of all. Each member's randomness comes from its number alone.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from chainforest.portable.trees import Trees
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
    trees: Trees  # one for each fold
    columns: np.ndarray | None  # of the vote features, if it sees only some


class Layer:
    """All the members' trees, which read one table: what is kept, then the vote features.

    Where members see only some vote features, `columns` lists those of each member in turn.
    """

    wiring: Wiring | None = None

    def __init__(self, members: Sequence[Member], wiring: Wiring | None) -> None:
        drawn = [member.columns for member in members if member.columns is not None]
        parts = [member.trees for member in members]
        for place, columns in enumerate(drawn):
            trees, shift = parts[place], place * len(columns)
            is_own = trees.features >= trees.n_features - len(columns)
            features = np.where(is_own, trees.features + shift, trees.features)
            parts[place] = replace(trees, n_features=trees.n_features + shift, features=features)
        self.trees, self.n_members, self.wiring = Trees.join(parts), len(members), wiring
        self.columns = np.concatenate(drawn) if drawn else None

    def votes(self, x: Any, before: Any = None) -> np.ndarray:
        """(rows, classes, folds, members) probabilities for new rows."""
        blocks = [x]
        if self.wiring:
            table = self.wiring.features.vectors(before, self.columns)
            blocks = [*_kept(x, before, self.wiring), table]
        leaves = self.trees.leaves(*blocks).reshape(self.n_members, -1, x.shape[0])
        votes = self.trees.values.take(leaves.T, axis=0)
        return np.ascontiguousarray(np.moveaxis(votes, 3, 1))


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
        inputs = _inputs(self.x, self.before, self.wiring, columns)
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
    ) -> Trees:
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
            grower.fit(by_column, self.y, weights, check_input=False)
            shares = grower.tree_.value[:, 0]
            scored, new = (slice(None), inputs) if held is None else (held, inputs[held])
            votes[scored] = shares[grower.apply(new, check_input=False)]
            trees.append(voting_tree(grower.tree_))
        return Trees.join(trees)

    def _folds(self, random: np.random.Generator) -> Iterator[np.ndarray | None]:
        """Masks of held-out rows, stratified by class; one `None` in sample."""
        if not self.spec.folds or len(self.y) < 2:
            yield None
            return
        fold_of = stratified_folds(self.y, self.spec.folds, random)
        yield from (fold_of == fold for fold in range(fold_of.max() + 1))


def voting_tree(tree: Any) -> Trees:
    """A fitted `tree_`, with each class's share as its value."""
    return Trees.of(tree, tree.value[:, 0].astype(np.float32))


def stratified_folds(y: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes classes with fewer rows than folds."""
    fold_of = np.empty(len(y), int)
    fold_of[np.argsort(y + random.random(len(y)))] = np.arange(len(y)) % folds
    return fold_of


def _kept(x: Any, before: Any, wiring: Wiring) -> list[Any]:
    kept = [x] if wiring.keep_x else []
    if wiring.keep_mean and wiring.features.kind != "mean":
        kept.append(mean_votes(before))
    return kept


def _inputs(x: Any, before: Any, wiring: Wiring | None, columns: list[Any]) -> Iterator[Any]:
    """Each member's input matrix, laid out by column, which is how growing reads it."""
    if wiring is None:
        shared = x if sparse.issparse(x) else np.asfortranarray(x)
        yield from [shared] * len(columns)
        return
    kept = _kept(x, before, wiring)
    if columns[0] is None:
        width = wiring.features.width(before.shape[1], before.shape[-1])
        table = wiring.features.vectors(before, out=np.empty((len(before), width), "f", "F"))
        yield from [_side_by_side([*kept, table])] * len(columns)
        return
    table = wiring.features.vectors(before, np.concatenate(columns))
    for own in np.hsplit(table, len(columns)):
        yield _side_by_side([*kept, own])


def _side_by_side(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
        return joined
    shape = (len(blocks[0]), sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1, out=np.empty(shape, np.float32, "F"))
