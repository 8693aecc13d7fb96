"""One layer's forest, grown in any number of pieces with the same result.

A forest has T *members*. In sample, a member is one tree. Out of fold, it is one tree for each fold
of its own partition of the rows: a training row gets the vote of the tree that never saw it, and
a new row gets the votes of all. Each member's randomness comes from its number alone.

In time order a training row gets the vote of a tree that saw only earlier rows, and a new row that
of one tree that saw them all. The earliest rows have no such tree, and get even votes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from chainforest.core.context import Context, is_ordered, weights_of
from chainforest.core.folds import Fold, feature_folds
from chainforest.core.weighting.thinning import tree_weights
from chainforest.portable.checks import quiet_fit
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
            is_drawn = trees.features >= trees.n_features - len(columns)
            features = np.where(is_drawn, trees.features + shift, trees.features)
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
    context: Context | None = None

    def grow(self, members: range | None = None) -> Piece:
        members = range(self.spec.n_members) if members is None else members
        randoms = [np.random.default_rng([self.spec.seed, self.number, m]) for m in members]
        columns = [self._draw_columns(random) for random in randoms]
        inputs = _inputs(self.x, self.before, self.wiring, columns)
        shape = (len(self.y), self.n_classes, len(members))
        grown, votes = [], np.full(shape, 1 / self.n_classes, np.float32)
        with config_context(skip_parameter_validation=True), quiet_fit():
            for place, table in enumerate(inputs):
                trees = self._grow_member(members[place], table, randoms[place], votes[:, :, place])
                grown.append(Member(trees, columns[place]))
        return Piece(grown, votes)

    def voted_rows(self) -> Any:
        """The rows that get votes, and the first row of any class that those lack."""
        if not (is_ordered(self.context) and (folds := self._folds(np.random.default_rng(0)))):
            return slice(None)
        voted = np.concatenate([held for _, held in folds])
        classes, first = np.unique(self.y, return_index=True)
        return np.union1d(voted, first[~np.isin(classes, self.y[voted])])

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
        spec, n_rows, weights = self.spec, len(self.y), weights_of(self.context)
        is_random_forest = spec.forest == "random-forest" or (spec.forest == "mixed" and number % 2)
        grower = (DecisionTreeClassifier if is_random_forest else ExtraTreeClassifier)(
            max_depth=spec.max_depth,
            max_features=spec.max_features,
            min_samples_leaf=spec.min_samples_leaf,
            random_state=np.random.RandomState(np.random.PCG64(random.integers(2**62))),
        )
        by_column = inputs.tocsc() if sparse.issparse(inputs) else inputs

        def grow_tree(rows: np.ndarray) -> Trees:
            # Rows are left out by a weight of zero: no copy, and every tree knows every class.
            drawn = tree_weights(rows, n_rows, weights, bool(is_random_forest), random)
            grower.fit(by_column, self.y, drawn, check_input=False)
            return voting_tree(grower.tree_)

        trees, every_row, folds = [], np.arange(n_rows), self._folds(random)
        for train, held in folds or [(every_row, every_row)]:
            trees.append(grow_tree(train))
            leaves = grower.apply(inputs[held] if folds else inputs, check_input=False)
            votes[held] = grower.tree_.value[leaves, 0]
        return Trees.join([grow_tree(every_row)] if folds and is_ordered(self.context) else trees)

    def _folds(self, random: np.random.Generator) -> list[Fold]:
        if not self.spec.folds or len(self.y) < 2:
            return []
        return feature_folds(self.y, self.spec.folds, random, self.context)


def voting_tree(tree: Any) -> Trees:
    """A fitted `tree_`, with each class's share as its value."""
    return Trees.of(tree, tree.value[:, 0].astype(np.float32))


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
    for part in np.hsplit(table, len(columns)):
        yield _side_by_side([*kept, part])


def _side_by_side(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined, np.int32)
        return joined
    shape = (len(blocks[0]), sum(block.shape[1] for block in blocks))
    return np.concatenate(blocks, axis=1, out=np.empty(shape, np.float32, "F"))
