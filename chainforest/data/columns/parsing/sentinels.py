"""Numbers such as -9999, which instruments and surveys write where there is no value."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from chainforest.data.columns.parsing.matrix import Columns
from chainforest.data.spelling import listed

_NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3, 0.1, 0.01, 0.001)]
_OTHERS = [777, 888, 7777, 8888, 88888, 999.25, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
_SENTINELS = np.array([sign * size for size in _NINES + _OTHERS for sign in (1, -1)], np.float32)


def warn_of_sentinels(cells: Columns, low: Any, high: Any, shifted: Iterable[int]) -> None:
    """`low` and `high` are the extremes of X's columns. The `shifted` ones have an offset."""
    suspects = np.flatnonzero(np.isin(low, _SENTINELS) | np.isin(high, _SENTINELS))
    names = defaultdict(list)
    for index in sorted({*suspects.tolist(), *shifted} - cells.unmarked):
        if found := _far_and_repeated(cells.exact(index)):
            column = cells.columns[index]
            names[found].append(cells.table.names[column] or str(column + 1))
    for found, columns in names.items():
        cells.table.warnings.append(
            f"In column {listed(columns)}, several rows hold {' or '.join(found)}, far from the "
            f"other values. If that stands for no value, use --missing {','.join(found)}."
        )


def _far_and_repeated(cells: np.ndarray) -> tuple[str, ...]:
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    looks_odd = np.isin(values.astype(np.float32), _SENTINELS)
    if len(others := values[~looks_odd]) < 3:
        return ()
    if all(f"{value:g}".endswith("9") for value in others):  # prices such as 4.99 and 199
        return ()
    low, high = others[[0, -1]]
    is_far = (np.fmax(low - values, values - high) > 2 * (high - low)) | ((values < 0) & (low >= 0))
    return tuple(f"{value:.10g}" for value in values[looks_odd & is_far & (counts > 1)])
