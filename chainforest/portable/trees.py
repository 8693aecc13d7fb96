"""Any number of decision trees as a few flat arrays, which NumPy walks a level at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

CELLS_AT_ONCE = 2**23  # of the input, made dense
WALKS_AT_ONCE = 2**15  # pairs of a tree and a row: few enough to stay in the processor's cache
FEWEST_STEPS = 4  # before the walks that have reached a leaf are set aside


@dataclass(frozen=True, eq=False)
class Trees:
    """A row at node n moves to `children[n]`, or the node after that if x[features[n]] is above
    `thresholds[n]`. A leaf is its own child and has an infinite threshold, so a row stays there.

    `roots` is each tree's first node. `values` has a row for each node, and may be sparse.
    """

    n_features: int
    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    values: Any

    @classmethod
    def of(cls, tree: Any, values: Any) -> Self:
        """From the arrays that scikit-learn documents for `tree_`, and a value for each node."""
        inner = np.flatnonzero(tree.children_left >= 0)
        pairs = np.column_stack([tree.children_left[inner], tree.children_right[inner]])
        order = np.append(0, pairs)  # siblings side by side, and after their parent
        is_inner = tree.children_left[order] >= 0
        children = np.where(is_inner, 1 + 2 * np.searchsorted(inner, order), np.arange(len(order)))
        return cls(
            int(tree.n_features),
            np.zeros(1, np.int32),
            children.astype(np.int32),
            np.where(is_inner, tree.feature[order], 0).astype(np.int32),
            _rounded_down(np.where(is_inner, tree.threshold[order], np.inf)),
            values[order],
        )

    @classmethod
    def join(cls, parts: Sequence["Trees"]) -> Self:
        """All the trees of `parts`, which read the same columns."""
        firsts = np.cumsum([0, *(len(part.children) for part in parts[:-1])]).tolist()
        placed, values = list(zip(parts, firsts, strict=True)), [part.values for part in parts]
        return cls(
            max(part.n_features for part in parts),
            np.concatenate([part.roots + first for part, first in placed]),
            np.concatenate([part.children + first for part, first in placed]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.thresholds for part in parts]),
            sparse.vstack(values, "csr") if sparse.issparse(values[0]) else np.concatenate(values),
        )

    def leaves(self, *blocks: Any) -> np.ndarray:
        """(trees, rows): the node where each row ends. Its columns are `blocks`, side by side."""
        n_rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
        if width != self.n_features:
            raise ValueError(f"The trees read {self.n_features} columns, but got {width}.")
        reached = np.empty((len(self.roots), n_rows), np.intp)
        rows_at_once = int(np.clip(CELLS_AT_ONCE // width, 16, WALKS_AT_ONCE))
        for start in range(0, n_rows, rows_at_once):
            rows = slice(start, start + rows_at_once)
            x = _by_column([b if n_rows <= rows_at_once else b[rows] for b in blocks])
            trees_at_once = WALKS_AT_ONCE // x.shape[1]
            for first in range(0, len(self.roots), trees_at_once):
                trees = slice(first, first + trees_at_once)
                reached[trees, rows] = self._walk(self.roots[trees], x)
        return reached

    def _walk(self, roots: np.ndarray, x: np.ndarray) -> np.ndarray:
        """`x` is (columns, rows), so that rows at the same node read neighbouring cells."""
        n_rows = np.intp(x.shape[1])
        nodes = np.repeat(roots.astype(np.intp), n_rows)
        rows = np.tile(np.arange(n_rows), len(roots))
        reached, walks, depth = np.empty_like(nodes), np.arange(len(nodes)), 0
        while len(walks):
            depth += (steps := FEWEST_STEPS + depth // 16)
            for _ in range(steps):
                # `check` vouches for the indices, and this mode is NumPy's quickest.
                cells = self.features.take(nodes, mode="wrap") * n_rows
                cells += rows
                is_above = x.take(cells, mode="wrap") > self.thresholds.take(nodes, mode="wrap")
                before = nodes
                nodes = (self.children.take(nodes, mode="wrap") + is_above).astype(np.intp)
            moving = np.flatnonzero(nodes != before)
            if len(moving) < 0.8 * len(walks):
                reached[walks] = nodes
                nodes, rows, walks = nodes[moving], rows[moving], walks[moving]
        return reached.reshape(len(roots), n_rows)

    def check(self) -> None:
        """Raise a ValueError unless every walk stays inside the arrays and comes to an end."""
        n_nodes, indices = len(self.children), (self.roots, self.children, self.features)
        if not (
            all(array.ndim == 1 and array.dtype.kind == "i" and len(array) for array in indices)
            and self.features.shape == self.thresholds.shape == self.values.shape[:1] == (n_nodes,)
        ):
            raise ValueError("a tree's arrays do not match")
        nodes = np.arange(n_nodes)
        is_leaf = (self.children == nodes) & (self.thresholds == np.inf)
        if not (
            (is_leaf | ((self.children > nodes) & (self.children < n_nodes - 1))).all()
            and 0 <= self.roots.min() <= self.roots.max() < n_nodes
            and 0 <= self.features.min() <= self.features.max() < self.n_features
        ):
            raise ValueError("a tree points outside itself")


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """In single precision, and on the same side of every single-precision number as before."""
    rounded = thresholds.astype(np.float32)
    return np.nextafter(rounded, np.float32(-np.inf), out=rounded, where=rounded > thresholds)


def _by_column(blocks: list[Any]) -> np.ndarray:
    dense = [block.T.toarray(order="C") if sparse.issparse(block) else block.T for block in blocks]
    return np.ascontiguousarray(dense[0] if len(dense) == 1 else np.vstack(dense), np.float32)
