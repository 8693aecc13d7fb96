"""A fit's rows on a worker. Every worker imports this, so it imports nothing of the planning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chainforest.core.context import Context
from chainforest.core.target import Target
from chainforest.data.columns.encoding.encoder import Encoder, encode


@dataclass(frozen=True, eq=False)
class ShippedRows:
    """`table` gives the features and their descriptions, which all fits share.

    A worker encodes the rows in `form` itself, unless `encoded` gives the result.
    """

    key: str
    target: Target
    table: Callable[[], Any]
    train: np.ndarray
    y: np.ndarray
    held: np.ndarray
    form: str
    context: Context | None
    encoded: Callable[[], Any] | None = None

    def training(self) -> tuple[Any, np.ndarray]:
        return self._rows(0, self.train), self.y.astype(np.int64)

    def held_out(self) -> Any:
        return self._rows(1, self.held)

    def in_forms(self, forms: Iterable[str]) -> dict[str, tuple[Any, Any]]:
        X, features = self._table
        return encode(features, X[self.train], self.y, X[self.held], forms)

    def _rows(self, side: int, rows: np.ndarray) -> Any:
        if self.encoded is None:
            return self._encoder.transform(self._table[0][rows])
        return self.encoded()[side].copy()  # an estimator may write to its input

    @cached_property
    def _table(self) -> Any:
        return self.table()

    @cached_property
    def _encoder(self) -> Encoder:
        X, features = self._table
        return Encoder(features, self.form).fit(X[self.train], self.y)
