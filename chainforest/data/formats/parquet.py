"""Parquet files, as pandas, Polars, Spark and DuckDB write them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from chainforest.data import limits
from chainforest.data.formats.binary_file import open_binary
from chainforest.data.formats.numbers import fits_float32
from chainforest.data.formats.objects import cell_text
from chainforest.data.spelling import quoted, tidy
from chainforest.data.table import Table, repeated_name
from chainforest.errors import InputError

_BATCH_CELLS = 1 << 22
_BUFFER_BYTES = 1 << 16


def read_parquet(path: Path) -> Table:
    with open_binary(path, "Parquet file") as stream:
        file = parquet.ParquetFile(
            stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        _require_room(path, file.metadata.num_rows, file.metadata.num_columns)
        schema = file.schema_arrow
        stored_names = schema.names
        columns = _read_columns(file)
        if len(columns[0]) != file.metadata.num_rows:
            raise ValueError("rows are missing")
        written_by_pandas = schema.pandas_metadata or {}
        # Parquet itself keeps the categorical type for text only.
        categorical = {
            column.get("field_name")
            for column in written_by_pandas.get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        names: list[str] = []
        table = Table(source=str(path), path=path, names=names, rows=len(columns[0]))
        for index in _in_csv_order(stored_names, written_by_pandas.get("index_columns", [])):
            for name, cells in _flattened(stored_names[index], columns[index]):
                table.parts.setdefault(tidy(stored_names[index]), []).append(len(names))
                if pa.types.is_dictionary(cells.type):
                    cells, table.declared[len(names)] = _codes_and_categories(cells)
                elif name in categorical:
                    table.textual |= {len(names)}
                table.columns.append(_plain(cells))
                names.append(tidy(name) or f"column {len(names) + 1}")
    _require_room(path, table.rows, len(names))
    if repeated := repeated_name(names):
        raise InputError(f"{path} has two columns named {quoted(repeated)}. Rename one.")
    return table


def _require_room(path: Path, rows: int, width: int) -> None:
    if rows <= 0 or not width:
        raise InputError(f"{path} has no {'rows' if width else 'columns'}. Export it again.")
    if (
        rows > limits.MAX_ROWS
        or width > limits.MAX_DENSE_COLUMNS
        or rows * width > limits.MAX_PARQUET_CELLS
    ):
        raise InputError(
            f"{path} has {rows:,} rows and {width:,} columns, past the limit of "
            f"{limits.MAX_ROWS:,} rows, {limits.MAX_DENSE_COLUMNS:,} columns and "
            f"{limits.MAX_PARQUET_CELLS:,} cells. Use a sample."
        )


def _read_columns(file: parquet.ParquetFile) -> list[pa.ChunkedArray]:
    """In batches that are narrowed at once, as 64-bit columns are twice the matrix's size."""
    step = max(_BATCH_CELLS // file.metadata.num_columns, 1024)
    types = file.schema_arrow.types
    chunks: list[list[pa.Array]] = [[] for _ in types]
    is_narrowed: list[bool] = []
    for batch in file.iter_batches(step):
        batch.validate(full=True)
        if not is_narrowed:
            is_large = file.metadata.num_rows > step
            is_narrowed = [is_large and _is_measurement(cells) for cells in batch.columns]
        for column, cells, narrow in zip(chunks, batch.columns, is_narrowed, strict=True):
            column.append(cells.cast(pa.float32()) if narrow else _smaller_integers(cells))
    for column, kind in zip(chunks, types, strict=True):
        if len({cells.type for cells in column}) > 1:
            column[:] = [cells.cast(kind) for cells in column]
    # The spent 64-bit batches would otherwise stay in memory beside the matrix.
    pa.default_memory_pool().release_unused()
    return [pa.chunked_array(column) for column in chunks]


def _is_measurement(cells: pa.Array) -> bool:
    """Whole numbers may be IDs or classes, which must not be rounded into one another."""
    if not pa.types.is_float64(cells.type):
        return False
    numbers = cells.to_numpy(zero_copy_only=False)
    numbers = numbers[np.isfinite(numbers)]
    return bool((numbers != numbers.round()).any()) and fits_float32(numbers)


def _smaller_integers(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.int32()) if pa.types.is_int64(cells.type) else cells
    except pa.ArrowInvalid:
        return cells


def _in_csv_order(names: list[str], index_names: list[object]) -> list[int]:
    """pandas stores its index last, where it would pass for the class. Unnamed, it is no data."""
    kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
    return sorted(kept, key=lambda index: names[index] not in index_names)


def _flattened(name: str, cells: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """A struct's fields and a vector's entries as columns of their own: `name.0`, `name.1`, …"""
    if pa.types.is_struct(cells.type):
        for field, part in zip(cells.type, cells.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", part)
    elif length := _vector_length(cells):
        for position in range(length):
            yield f"{name}.{position}", pc.list_element(cells, position)
    else:
        yield name, cells


def _vector_length(cells: pa.ChunkedArray) -> int:
    """The one length of a column of vectors; 0 for anything else, such as lists of tag numbers."""
    kinds = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    if not any(is_kind(cells.type) for is_kind in kinds):
        return 0
    shortest, length = pc.min_max(pc.list_value_length(cells)).as_py().values()
    if not length or shortest != length:
        return 0
    entries = pc.list_flatten(cells)
    if pa.types.is_integer(entries.type):
        rows = np.sort(entries.to_numpy().reshape(-1, length))
        # No row lists a tag twice, and tags are not just 0 and 1 in every row.
        is_vector = (rows[:, 1:] == rows[:, :-1]).any() or (length > 1 and rows.max() <= 1)
        return length if is_vector else 0
    return length if pa.types.is_floating(entries.type) or pa.types.is_boolean(entries.type) else 0


def _codes_and_categories(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, tuple[str, ...]]:
    unified = cells.unify_dictionaries()
    categories = _plain(pa.chunked_array([unified.chunk(0).dictionary])).to_pylist()
    codes = pa.chunked_array([chunk.indices for chunk in unified.chunks])
    return codes, tuple(map(str, categories))


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as numbers, truth values or text."""
    kind = cells.type
    if pa.types.is_float16(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return cells.cast(pa.float64())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    return pa.chunked_array([[cell_text(cell) for cell in cells.to_pylist()]], pa.large_string())
