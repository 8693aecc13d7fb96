"""What the statistics need to know of a method's result on one split."""

from typing import Any, Protocol

import numpy as np

from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target

SplitKey = tuple[str, int]  # the split's name and its repeat


class Scored(Protocol):
    """`rows` numbers the test rows, and `test_set` is equal for results on the same rows."""

    @property
    def score(self) -> float: ...
    @property
    def train_rows(self) -> int: ...
    @property
    def test_rows(self) -> int: ...
    @property
    def rows(self) -> np.ndarray: ...
    @property
    def test_set(self) -> bytes: ...

    def arrays(self, target: Target, with_rankings: bool) -> tuple[Truth, Outputs]: ...


class Resampled(Scored, Protocol):
    """A result that was stored with a user's metric on resampled and on shuffled rows."""

    @property
    def resamples(self) -> dict[str, Any]: ...
