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

    A worker encodes the rows in `form` itself, unless `encoded` gives the result. A fit is
    charged the `feature_seconds` of that, as if it had not shared it.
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
    feature_seconds: float = 0.0

    def training(self) -> tuple[Any, np.ndarray]:
        if self.encoded:
            X = self.encoded()[0].copy()  # an estimator may write to its input
        else:
            X = self._encoder.fit_transform(self._table[0][self.train], self.y, self.context)
        return X, self.y.astype(np.int64)

    def held_out(self) -> Any:
        if self.encoded:
            return self.encoded()[1].copy()
        if self._encoder.constants_ is None:  # another worker had the training rows
            self.training()
        return self._encoder.transform(self._table[0][self.held])

    def in_forms(self, forms: Iterable[str]) -> dict[str, tuple[Any, Any]]:
        X, features = self._table
        return encode(features, X[self.train], self.y, X[self.held], forms, self.context)

    def with_encoder(self, forms: Iterable[str]) -> tuple[Encoder, Any]:
        """The encoder of a model, and the training rows in each of its forms."""
        X, features = self._table
        encoder = Encoder(features, forms)
        return encoder, encoder.fit_transform(X[self.train], self.y, self.context)

    @cached_property
    def _table(self) -> Any:
        return self.table()

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._table[1], self.form)
