"""A run's time budget: how it is written, and how much of it is left."""

import math
import time
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

# When the command began, if the run is a command's. Its imports count against the budget.
STARTED: ContextVar[float] = ContextVar("started")
# How the reason begins for which a budget skipped a row of the results.
LATE = "it did not fit"


def budget_seconds(given: Any) -> float:
    import pandas as pd

    seconds = math.nan
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif not isinstance(given, bool):
        try:
            seconds = float(given)
        except (TypeError, ValueError):
            with suppress(ValueError):
                # pandas passes over a comma, and would read 1,5h as 15 hours.
                text = str(given).replace(",", ".").lower().replace("d", "D")
                seconds = pd.Timedelta(text).total_seconds()
    if not 0 < seconds < math.inf:
        raise ValueError(f"must be a time such as 90s, 2m or 1h, or seconds, not {given!r}")
    return seconds


@dataclass(frozen=True)
class Deadline:
    """`end` is on the monotonic clock. `seconds` is the whole budget, for messages."""

    seconds: float
    end: float

    def __str__(self) -> str:
        for unit, size in (("h", 3600), ("m", 60)):
            if self.seconds % size == 0:
                return f"the budget of {self.seconds / size:g}{unit}"
        return f"the budget of {self.seconds:g}s"

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def earlier(self, seconds: float) -> Self:
        return replace(self, end=self.end - seconds)
