"""Limits on input. They lie well above real use, and stop a broken file from filling memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from chainforest.errors import InputError

MAX_FILE_BYTES = 16 << 30  # after decompression
MAX_LINE_BYTES = 64 << 20
MAX_CELL_CHARACTERS = 1_000_000
MAX_TEXTS = 1 << 24  # different ones in a column, which a 32-bit float can still count
MAX_XML_BYTES = 16 << 20
MAX_DENSE_COLUMNS = 200_000
MAX_SPARSE_COLUMNS = 20_000_000
MAX_LABELS = 20_000  # labels, tags or classes
MAX_LABEL_CELLS = 4_000_000_000
MAX_ONE_HOT = 100  # indicator columns for one feature
MAX_ROWS = 200_000_000  # in Parquet and .npz, where a few bytes can claim any number
MAX_PARQUET_CELLS = 4_000_000_000
MAX_WORKBOOK_BYTES = 2 << 30  # after decompression
MAX_JSON_BYTES = 2 << 30  # after decompression
MAX_ABSENT_KEYS = 200_000_000  # cells for which a JSON record has no key
MAX_SHEET_ROWS = 1_048_576  # Excel's own
MAX_SHEET_CELLS = 50_000_000
MAX_LIBSVM_INDEX = 5_000_000
MAX_VOC_MEMBER_BYTES = 64 << 20
# Rows to predict are read in blocks from a text file of over this size.
STREAMED_FROM_BYTES = 4 << 20
BLOCK_ROWS, BLOCK_CELLS = 1 << 16, 1 << 21


def block_rows(width: int) -> int:
    """How many rows are predicted at once. A method's rounding may depend on it."""
    return min(BLOCK_ROWS, max(BLOCK_CELLS // width, 1024))


@contextmanager
def within_memory(source: str = "The data") -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's and NumPy's are among these
        raise InputError(
            f"{source} holds, or claims to hold, more than fits in memory. Use a sample of its "
            "rows, or a machine with more memory."
        ) from None
