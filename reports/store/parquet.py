"""Parquet files with checksums, of the whole file or of each page, so that damage is found."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reports.store.schemas import RANKINGS

BYTES_PER_GROUP = 2**24
DAMAGE = (OSError, ValueError, pa.ArrowException)  # what pyarrow raises for bytes that it rejects

# The checksum stands in the file's own metadata, and is that of the file with zeros in its place.
_MARK, _BLANK = b"chainforest-sha256:", b"0" * 64


def writer(stream: Any, schema: pa.Schema) -> pq.ParquetWriter:
    # Floats compress only when their first bytes, second bytes and so on are kept apart.
    floats = [f"{name}.list.element" for name in RANKINGS if name in schema.names]
    lists = [f"{field.name}.list.element" for field in schema if field.name not in RANKINGS]
    return pq.ParquetWriter(
        stream,
        schema,
        compression="zstd",
        use_dictionary=[*schema.names, *lists],
        use_byte_stream_split=floats,
        write_page_checksum=True,
    )


def reader(source: Any) -> pq.ParquetFile:
    return pq.ParquetFile(source, page_checksum_verification=True)


def with_checksum(table: pa.Table) -> bytearray:
    buffer = pa.BufferOutputStream()
    with writer(buffer, table.schema) as file:
        file.write_table(table, max(1, len(table) * BYTES_PER_GROUP // max(table.nbytes, 1)))
        file.add_key_value_metadata({"checksum": _MARK + _BLANK})
    content = bytearray(buffer.getvalue())
    start = content.rindex(_MARK) + len(_MARK)
    content[start : start + len(_BLANK)] = _checksum(content, start)
    return content


def has_checksum(content: bytes) -> bool:
    return _MARK in content


def is_intact(content: bytes) -> bool:
    start = content.rfind(_MARK) + len(_MARK)
    stored = content[start : start + len(_BLANK)]
    return has_checksum(content) and stored == _checksum(content, start)


def as_lists(matrix: np.ndarray) -> pa.Array:
    """A (rows, labels) matrix as a list for each row."""
    offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def as_matrix(file: pq.ParquetFile, name: str, start: int, stop: int) -> np.ndarray | None:
    """Rows of a column that `as_lists` made, read one row group at a time."""
    if name not in file.schema_arrow.names:
        return None
    matrix, first = None, 0
    for group in range(file.num_row_groups):
        size = file.metadata.row_group(group).num_rows
        low, high = max(start, first), min(stop, first + size)
        if low < high:
            lists = file.read_row_group(group, [name], use_threads=False)[name]
            lists = lists.slice(low - first, high - low).combine_chunks()
            if lists.null_count:
                return None
            block = lists.flatten().to_numpy().reshape(high - low, -1)
            if matrix is None:
                matrix = np.empty((stop - start, block.shape[1]), block.dtype)
            matrix[low - start : high - start] = block
        first += size
    return matrix


def _checksum(content: bytes | bytearray, start: int) -> bytes:
    digest, view = hashlib.sha256(), memoryview(content)
    for part in (view[:start], _BLANK, view[start + len(_BLANK) :]):
        digest.update(part)
    return digest.hexdigest().encode()
