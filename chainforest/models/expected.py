"""The score that `fit` promises for a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expected:
    """From `rows` out-of-fold rows, with a 95% interval. What is undefined on them is None."""

    metric: str
    score: float | None
    low: float | None
    high: float | None
    rows: int
    doubts: tuple[str, ...] = ()
