"""Parquet and Feather files, as pandas, Polars, Spark and DuckDB write them."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from chainforest.data import limits
from chainforest.data.formats.binary_file import open_binary
from chainforest.data.formats.cells import cell_text
from chainforest.data.formats.typed_table import TableBuilder
from chainforest.data.spelling import tidy
from chainforest.data.table import Blocks, Request, Table, in_blocks
from chainforest.errors import InputError


def read_columnar(path: Path, kind: str, request: Request, decimal: str | None) -> Table:
    """`kind` is 'Parquet' or 'Feather'."""
    builder = TableBuilder(Table(source=str(path), path=path), request, decimal)
    with open_binary(path, f"{kind} file") as stream:
        if kind == "Parquet":
            columns = _read_parquet(path, stream)
        else:
            columns = pa.ipc.open_file(stream).read_all()
            _require_room(path, *columns.shape)
        columns.validate(full=True)
        add_stored_columns(builder, columns)
        _require_room(path, len(columns), len(builder.names))
        return builder.finish()


def parquet_blocks(path: Path, request: Request, decimal: str | None, size: int) -> Blocks | None:
    """`size` rows at a time, or None if there are no more than that."""
    with open_binary(path, "Parquet file") as stream:
        rows = _opened(stream).metadata.num_rows

    def read() -> Iterator[Table]:
        with open_binary(path, "Parquet file") as stream:
            file, places = _opened(stream), range(0)
            _require_room(path, size, file.metadata.num_columns)
            batches = file.iter_batches(size, use_threads=False)
            for places, columns in in_blocks(map(pa.table, batches), size):
                columns.validate(full=True)
                table = Table(source=str(path), path=path, places=places)
                add_stored_columns(builder := TableBuilder(table, request, decimal), columns, rows)
                yield builder.finish()
            if places.stop != rows:
                raise ValueError("rows are missing")

    return Blocks(read, rows) if rows > size else None


def _opened(stream: IO[bytes]) -> parquet.ParquetFile:
    return parquet.ParquetFile(
        stream,
        pre_buffer=False,
        buffer_size=1 << 16,  # or a row group's columns are read whole
        page_checksum_verification=True,
        # In nanoseconds, Spark's dates after 2262 would wrap around.
        coerce_int96_timestamp_unit="us",
    )


def _read_parquet(path: Path, stream: IO[bytes]) -> pa.Table:
    file = _opened(stream)
    _require_room(path, file.metadata.num_rows, file.metadata.num_columns)
    if len(columns := file.read()) != file.metadata.num_rows:
        raise ValueError("rows are missing")
    return columns


def add_stored_columns(builder: TableBuilder, columns: pa.Table, rows: int | None = None) -> None:
    """An Arrow table's columns, with what pandas noted about its index and its categories.

    If it is a block, its file has `rows` in all.
    """
    builder.table.rows, rows = len(columns), rows or len(columns)
    start = builder.table.places[0] if builder.table.places else 0
    noted = columns.schema.pandas_metadata or {}
    notes = {column.get("field_name"): column for column in noted.get("columns", ())}
    levels = [level for level in noted.get("index_columns", ()) if isinstance(level, dict)]
    index = [(level["name"], _range_index(level, rows, start, len(columns))) for level in levels]
    data: list[tuple[str, pa.ChunkedArray]] = []
    # pandas stores its index last, where it would pass for the class.
    for name, cells in zip(columns.column_names, columns.columns, strict=True):
        if (dtype := str(notes.get(name, {}).get("numpy_type"))).startswith("period["):
            cells = _periods(cells, dtype)
        if name.startswith("__index_level_"):
            index.append((None, cells))
        else:
            (index if name in noted.get("index_columns", ()) else data).append((name, cells))
    for given, cells in index:
        others = [*builder.names, *(name for name, _ in data)]
        if cells is not None and (name := builder.index_name(given, others)):
            builder.add_arrow(name, cells)
    builder.table.index_width = len(builder.names)
    for name, cells in data:
        # Parquet itself keeps the categorical type for text only.
        was_categorical = notes.get(name, {}).get("pandas_type") == "categorical"
        if was_categorical and not pa.types.is_dictionary(cells.type):
            builder.table.textual |= {len(builder.names)}
        builder.add_arrow(tidy(name), cells)


def _periods(cells: pa.ChunkedArray, dtype: str) -> pa.Array:
    """pandas stores the month 2020-01 as 600."""
    ordinals = cells.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
    periods = pd.arrays.PeriodArray(ordinals, dtype=pd.api.types.pandas_dtype(dtype))
    return pa.array(map(cell_text, periods), pa.large_string())


def _range_index(level: dict[str, int], rows: int, start: int, size: int) -> pa.Array | None:
    """None where the table was filtered since pandas noted the range."""
    numbers = range(level["start"], level["stop"], level["step"])
    return pa.array(numbers[start : start + size], pa.int64()) if len(numbers) == rows else None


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
