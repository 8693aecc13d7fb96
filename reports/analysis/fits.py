"""One method's result on one split, with its predictions as arrays."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.scored import SplitKey
from chainforest.core.target import Target
from chainforest.core.weighting.sums import mean_one
from reports.store.folder import Rankings


@dataclass(frozen=True, eq=False)
class ScoredFit:
    """`rankings` reads the matrices, which may be large, each time that they are needed.

    `all_weights` are those of all the data set's rows.
    """

    split: SplitKey
    score: float
    train_rows: int
    test_rows: int
    predictions: pa.Table
    rankings: Callable[[], Rankings] = lambda: (None, None)
    all_weights: np.ndarray | None = None
    stored_resamples: str | None = None  # of a user's metric, as JSON

    @property
    def resamples(self) -> dict[str, Any]:
        return json.loads(self.stored_resamples or "{}")

    @property
    def rows(self) -> np.ndarray:
        return self.predictions["row"].to_numpy()

    @property
    def weights(self) -> np.ndarray | None:
        return None if self.all_weights is None else self.all_weights[self.rows]

    @cached_property
    def test_set(self) -> bytes:
        """Equal for the repeats of a fixed or time-ordered split, which differ only in seed."""
        return hashlib.sha256(self.rows.tobytes()).digest()

    def arrays(self, target: Target, with_rankings: bool) -> tuple[Truth, Outputs]:
        """The fit as a metric takes it."""
        y, decisions = (
            cells.toarray() if target.is_multi_label else cells.indices
            for cells in label_indicators([self], target.labels)
        )
        matrices = self.rankings() if with_rankings else (None, None)
        return Truth(y, target.size, target.positive, self.weights), Outputs(decisions, *matrices)


def label_indicators(fits: Sequence[ScoredFit], labels: Sequence[str]) -> list[sparse.csr_array]:
    """The actual and the predicted labels, each as (all the fits' rows, labels) of 0 and 1."""
    rows, names = pa.concat_tables(fit.predictions for fit in fits), pa.array(labels, pa.string())
    return [indicators(rows[side], names) for side in ("actual", "predicted")]


def row_weights(fits: Sequence[ScoredFit]) -> np.ndarray:
    """Of all the fits' rows, with a mean of 1. They are whole numbers where the data has none."""
    rows, weights = np.concatenate([fit.rows for fit in fits]), fits[0].all_weights
    return mean_one(None if weights is None else weights[rows], len(rows))


def indicators(lists: pa.ChunkedArray, labels: pa.Array) -> sparse.csr_array:
    columns = pc.index_in(pc.list_flatten(lists), value_set=labels).to_numpy()
    starts = np.append(0, np.cumsum(pc.list_value_length(lists).to_numpy()))
    return sparse.csr_array(
        (np.ones(len(columns), np.int8), columns.copy(), starts), shape=(len(lists), len(labels))
    )
