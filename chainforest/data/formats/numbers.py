"""The numbers that Arrow can parse, and narrow, before a column's type is known."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# The spellings that Arrow is told of; it compares them exactly. Others take the slower path.
COMMON_MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A", "-"]


def plain_numbers(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | None:
    """Text cells as float64 if each is a plain number or a common spelling of missing."""
    cells = pc.ascii_trim_whitespace(cells)
    is_missing = pc.is_in(cells, pa.array(COMMON_MISSING, cells.type))
    try:
        return pc.if_else(is_missing, None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def fits_float32(numbers: np.ndarray) -> bool:
    """Whether these finite numbers have digits to spare, and may be narrowed when read."""
    if not len(distinct := np.unique(numbers[numbers != 0])):
        return True
    # The middle half, because one 0 or -999 gives any column a wide range.
    low, high = distinct[[len(distinct) // 4, 3 * len(distinct) // 4]]
    is_crowded = (high > low or high % 1) and high - low < max(abs(low), abs(high)) / 1000
    return not is_crowded and 1e-30 < np.abs(distinct).max() < 1e5
