"""What travels to the workers. A test row's label never does: the driver does the scoring."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import ray

from chainforest.data import Encoder
from chainforest.running.fits import Partition
from cluster.responses import Target


@dataclass(frozen=True, eq=False)
class ShippedRows:
    """`table` refers to the features and their descriptions, which the object store holds once."""

    key: str
    target: Target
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


class Shipper:
    """Puts each data set's features in Ray's object store once."""

    def __init__(self) -> None:
        self._tables: dict[str, Any] = {}

    def ship(self, rows: Partition) -> ShippedRows:
        data = rows.data
        if data.fingerprint not in self._tables:
            self._tables[data.fingerprint] = ray.put((data.X, data.features))
        table, y = self._tables[data.fingerprint], data.y[rows.train]
        return ShippedRows(rows.training_key, rows.target, table, rows.train, y, rows.held)
