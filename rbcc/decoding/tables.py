"""Each label's probabilities for every value of its parents, side by side in one row of cells."""

from functools import cached_property

import numpy as np
from scipy import sparse
from torch import Tensor

from rbcc.decoding.conditionals import averaged
from rbcc.networks.base import DagNetwork

# A cell that is added and taken away again must not swamp the others. Its probability is 0 anyway.
FLOOR = -1e6


class Tables:
    """A label's cells have the axes (*parents, label), and hold log-probabilities."""

    def __init__(self, network: DagNetwork, seen_sets: np.ndarray) -> None:
        self.network, self.seen_sets = network, seen_sets
        self.counts = [len(parents) for parents in network.dag.parents]
        sizes = 2 ** np.array(self.counts)
        self.starts = 2 * (sizes.cumsum() - sizes)
        self.labels = np.repeat(np.arange(len(sizes)), sizes)
        self.values = np.zeros((len(self.labels), network.parents.shape[1]), np.uint8)
        for start, count in zip(self.starts // 2, self.counts, strict=True):
            every = np.indices((2,) * count).reshape(count, 2**count).T
            self.values[start : start + 2**count, :count] = every

    def cells(self, projected: Tensor) -> np.ndarray:
        n_rows = len(projected)
        rows, labels = np.arange(n_rows).repeat(len(self.labels)), np.tile(self.labels, n_rows)
        question = self.network.question(rows, labels, np.tile(self.values, (n_rows, 1)))
        return averaged(self.network.answer(projected, question)).reshape(n_rows, -1)

    def by_label(self, cells: np.ndarray) -> list[np.ndarray]:
        return [
            cells[:, start : start + 2 ** (count + 1)].reshape(len(cells), *(2,) * (count + 1))
            for start, count in zip(self.starts.tolist(), self.counts, strict=True)
        ]

    def of_seen_sets(self, cells: np.ndarray) -> np.ndarray:
        """(rows, seen sets) log-probabilities."""
        cells = np.maximum(cells, FLOOR)
        return (self._changes @ cells.T).T + cells[:, self.starts].sum(axis=1, keepdims=True)

    @cached_property
    def _changes(self) -> sparse.csr_array:
        """(seen sets, cells): those that a set takes, less those of the empty set. Few differ."""
        parts = []
        for label, parents in enumerate(self.network.dag.parents):
            cells = self.seen_sets[:, [*parents, label]] @ 2 ** np.arange(len(parents), -1, -1)
            sets, start = np.flatnonzero(cells), self.starts[label]
            parts.append(np.broadcast_arrays(1.0, sets, start + cells[sets]))
            parts.append(np.broadcast_arrays(-1.0, sets, start))
        signs, sets, cells = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((signs, (sets, cells)), (len(self.seen_sets), 2 * len(self.labels)))
