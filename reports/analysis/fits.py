"""One method's finished work on one split, with its predictions as arrays."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target
from reports.store.schemas import TASK

SplitKey = tuple[str, int]  # the split's name and its repeat
Rankings = tuple[np.ndarray | None, np.ndarray | None]  # probabilities and scores


@dataclass(frozen=True, eq=False)
class ScoredFit:
    """`rankings` reads the matrices, which may be large, each time that they are needed."""

    split: SplitKey
    score: float
    train_rows: int
    test_rows: int
    predictions: pa.Table
    rankings: Callable[[], Rankings] | None = None

    @property
    def rows(self) -> np.ndarray:
        return self.predictions["row"].to_numpy()

    @cached_property
    def test_set(self) -> Hashable:
        """Equal for the repeats of a fixed or time-ordered split, which differ only in seed."""
        return hashlib.sha256(self.rows.tobytes()).digest() if len(self.predictions) else self.split

    def cells(self, labels: Sequence[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The actual and the predicted labels, each as (test rows, labels) of 0 and 1."""
        names = pa.array(labels, pa.string())
        return (
            indicators(self.predictions["actual"], names),
            indicators(self.predictions["predicted"], names),
        )

    def arrays(self, target: Target, with_rankings: bool) -> tuple[Truth, Outputs]:
        """The fit as a metric takes it."""
        y, decisions = (
            cells.toarray() if target.is_multi_label else cells.indices
            for cells in self.cells(target.labels)
        )
        matrices = self.rankings() if with_rankings and self.rankings else (None, None)
        return Truth(y, len(target.labels), target.positive), Outputs(decisions, *matrices)


def predictions_by_task(predictions: pa.Table) -> dict[tuple[str, str, str, int], pa.Table]:
    """Slices that copy nothing. A task's rows are neighbours, as they come from one record."""
    size, keys = len(predictions), [predictions[name] for name, _ in TASK]
    if not size:
        return {}
    changes = np.zeros(size - 1, dtype=bool)
    for key in keys:
        changes |= pc.not_equal(key.slice(1), key.slice(0, size - 1)).to_numpy()
    bounds = [0, *(np.flatnonzero(changes) + 1).tolist(), size]
    outcomes = predictions.drop_columns([name for name, _ in TASK])
    return {
        tuple(key[start].as_py() for key in keys): outcomes.slice(start, end - start)
        for start, end in pairwise(bounds)
    }


def indicators(lists: pa.ChunkedArray, labels: pa.Array) -> sparse.csr_array:
    columns = pc.index_in(pc.list_flatten(lists), value_set=labels).to_numpy()
    starts = np.append(0, np.cumsum(pc.list_value_length(lists).to_numpy()))
    return sparse.csr_array(
        (np.ones(len(columns), np.int8), columns.copy(), starts), shape=(len(lists), len(labels))
    )
