"""What travels to the workers. A test row's label never does: the driver does the scoring."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import ray

from chainforest.data import Encoder
from chainforest.metrics import checked_predictions, scores
from reports.store.schemas import LOWER_IS_BETTER


@dataclass(frozen=True, eq=False)
class ShippedRows:
    """`table` refers to the features and their descriptions, which the object store holds once."""

    key: str
    table: Any
    train: np.ndarray
    y: np.ndarray
    held: np.ndarray

    def training(self) -> tuple[Any, np.ndarray]:
        return self._encoder.transform(self._table[0][self.train]), self.y.astype(np.int64)

    def held_out(self) -> Any:
        return self._encoder.transform(self._table[0][self.held])

    @cached_property
    def _table(self) -> Any:
        return ray.get(self.table)

    @cached_property
    def _encoder(self) -> Encoder:
        X, features = self._table
        return Encoder(features).fit(X[self.train])


def signed(metric: str, value: float) -> float:
    """Searches maximise, so a loss changes sign on its way in and again on its way out."""
    return -value if metric in LOWER_IS_BETTER else value


def validation_score(
    metric: str, actual: np.ndarray, n_labels: int, predicted: np.ndarray
) -> float:
    return signed(metric, scores(actual, checked_predictions(predicted, actual, n_labels))[metric])
