"""The bars that show intervals in the page's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chainforest.core.statistics.estimate import far_behind


def with_bars(
    rows: Sequence[Mapping[str, float]], middle: str, sign: int, with_zero: bool = False
) -> list[dict[str, Any]]:
    """Gives each row a `bar`: where its interval, `middle` and zero lie, in percent of one scale.

    The leading rows have the highest `middle` times `sign`. One that is far from them gets only
    `beyond`: -1 if it lies to the left, 1 if to the right.
    """
    values = np.array([[row["low"], row[middle], row["high"]] for row in rows]).reshape(-1, 3)
    values = np.where(np.isnan(values), values[:, 1:2], values)
    known, far = ~np.isnan(values[:, 1]), np.zeros(len(values), dtype=bool)
    facing = sign * values[known]
    far[known] = far_behind(facing.min(axis=1), facing.max(axis=1))
    shown = [*values[known & ~far].ravel(), *([0.0] if with_zero else [])]
    start = min(shown, default=0.0)
    width = max(shown, default=0.0) - start or 1.0
    bars: list[dict[str, float]] = []
    for interval, is_known, is_far in zip(values, known, far, strict=True):
        bar = {"zero": round(-100 * start / width, 1)} if with_zero else {}
        if is_far:
            bar["beyond"] = -sign
        elif is_known:
            places = (100 * (interval - start) / width).round(1).tolist()
            bar.update(zip(("low", "middle", "high"), places, strict=True))
        bars.append(bar)
    return [{**row, "bar": bar} for row, bar in zip(rows, bars, strict=True)]
