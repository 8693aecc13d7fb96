"""The numbers that Arrow can parse, and narrow, before a column's type is known."""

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


def fits_float32(low: float, high: float) -> bool:
    """Whether numbers in this range have digits to spare, and may be narrowed when read."""
    size = max(abs(low), abs(high))
    return (high == low or high - low > size / 1000) and (not size or 1e-30 < size < 1e5)
