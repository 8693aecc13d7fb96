"""Arrays, sparse matrices, data frames and dicts as tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from chainforest.data import limits
from chainforest.data.formats.cells import COLLECTIONS
from chainforest.data.formats.parquet import add_stored_columns
from chainforest.data.formats.typed_table import TableBuilder, parents_of
from chainforest.data.spelling import loosely, tidy
from chainforest.data.table import Request, Shape, Table
from chainforest.errors import InputError


def read_object(
    data: Any, source: str, request: Request | None = None, decimal: str | None = None
) -> Table:
    """`source` is what messages call the object."""
    builder = TableBuilder(Table(source=source), request or Request(), decimal)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        builder.table.rows = len(data)
        builder.add_records(data)
    elif _is_one_column_of_strings(data):
        _add_frame(builder, pd.DataFrame(np.array(data, dtype=object)), [""])
    elif isinstance(data, Mapping | pd.Series | pd.DataFrame):
        frame = _converted(_as_frame, data, source)
        names = [tidy(str(name)) for name in frame.columns]
        if isinstance(data, pd.DataFrame):
            _add_index(builder, frame.index, names)
        _add_frame(builder, frame, names)
    elif hasattr(data, "__arrow_c_stream__"):
        columns = _converted(pa.table, data, source)
        _require_shape(source, columns.shape, limits.MAX_DENSE_COLUMNS)
        add_stored_columns(builder, columns)
    else:
        data = data if sparse.issparse(data) else _as_array(data, source)
        _require_shape(source, data.shape, limits.MAX_SPARSE_COLUMNS)
        rows, width = data.shape
        if data.dtype.kind in "biuf":
            matrix = sparse.csr_array(data) if sparse.issparse(data) else data
            return Table(source=source, names=[""] * width, rows=rows, matrix=matrix)
        _add_frame(builder, pd.DataFrame(data), [""] * width)
    return builder.finish()


def as_rows(data: Any, features: Sequence[str]) -> Any:
    """One row, as a dict or a Series, in a list. Anything else stays as it is."""
    if isinstance(data, Mapping) and data and is_one_record(data, features):
        return [data]
    if isinstance(data, pd.Series):
        keys = {loosely(str(key)) for key in data.index}
        if any(keys.intersection(map(loosely, [name, *parents_of(name)])) for name in features):
            return [dict(data.items())]
        if len(features) > 1:
            return [data.tolist()]
    return data


def is_one_record(fields: Mapping[Any, Any], features: Sequence[str]) -> bool:
    """Whether the values are one row's cells, and not whole columns."""
    if any(map(pd.api.types.is_scalar, fields.values())):
        return True
    parents = {parent for name in features for parent in parents_of(name)}
    return any(
        key in parents and key not in features and not _holds_nested_cells(value)
        for key, value in fields.items()
    )


def _holds_nested_cells(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(str(key).isdigit() for key in value)
    return not all(map(pd.api.types.is_scalar, value))


def read_vector(data: Any, source: str, rows: int) -> tuple[Table, Shape]:
    """y or groups as a table, and whether each row was a value, a list or a matrix's row."""
    if isinstance(data, pd.DataFrame) and data.shape[1] == 1 and _holds_lists(data.iloc[:, 0]):
        data = data.iloc[:, 0]
    if isinstance(data, list | tuple):
        lists = [row for row in data if isinstance(row, COLLECTIONS)]
        is_matrix = len({len(row) for row in lists}) == 1 and not any(
            isinstance(row, set | frozenset) or any(isinstance(cell, str) for cell in row)
            for row in lists
        )
        data = data if is_matrix else pd.Series(data, dtype=object)
    shape: Shape = "matrix"
    if isinstance(data, pd.Series) or (not sparse.issparse(data) and np.ndim(data) == 1):
        if (series := pd.Series(data)).empty:
            raise InputError(f"{source} is empty. Give one value for each row.")
        shape = "lists" if _holds_lists(series) else "values"
        data = series.to_frame("" if series.name is None else series.name)
    # Asked for by name and matched by position: no list is spread, and the index is left out.
    names = [tidy(str(name)) for name in data.columns] if isinstance(data, pd.DataFrame) else []
    table = read_object(data, source, Request(features=[""], named=names))
    table.require_distinct_names(range(len(table.names)))
    if table.rows != rows:
        raise InputError(f"{source} has {table.rows} rows, but the features have {rows}.")
    return table, shape


def _holds_lists(series: pd.Series) -> bool:
    return series.dtype.kind == "O" and any(isinstance(cell, COLLECTIONS) for cell in series)


def _is_one_column_of_strings(data: Any) -> bool:
    is_array = isinstance(data, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray)
    if not (data.ndim == 1 if is_array else isinstance(data, list | tuple)):
        return False
    return all(map(pd.api.types.is_scalar, data)) and any(isinstance(cell, str) for cell in data)


def _require_shape(source: str, shape: tuple[int, ...], most_columns: int) -> None:
    if len(shape) != 2 or 0 in shape:
        raise InputError(
            f"{source} has the shape {shape}. Give a file's path, or an array, sparse matrix "
            "or data frame with rows and columns."
        )
    if shape[1] > most_columns:
        raise InputError(
            f"{source} has {shape[1]:,} columns; the limit is {most_columns:,}. Select fewer."
        )


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, Mapping):
        # Left to pandas, long integers beside a gap would be rounded to floats.
        data = {
            name: np.fromiter(cells, object) if isinstance(cells, list | tuple) else cells
            for name, cells in data.items()
        }
    return data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)


def _converted(convert: Callable[[Any], Any], data: Any, source: str) -> Any:
    try:
        return convert(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"{source} is not a table of rows and columns: {error}.") from None


def _as_array(data: Any, source: str) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(
            data.astype(np.float64 if data.dtype.kind in "biuf" else object), np.nan
        )
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{source} has rows of different lengths. Fill them up.") from None
    # NumPy would turn None and NaN beside words into the words 'None' and 'nan'.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _add_index(builder: TableBuilder, index: pd.Index, columns: Sequence[str]) -> None:
    for level, given in enumerate(index.names):
        if name := builder.index_name(given, [*builder.names, *columns]):
            _add_series(builder, name, pd.Series(index.get_level_values(level)))
    builder.table.index_width = len(builder.names)


def _add_frame(builder: TableBuilder, frame: pd.DataFrame, names: Sequence[str]) -> None:
    table = builder.table
    _require_shape(table.source, frame.shape, limits.MAX_DENSE_COLUMNS)
    table.rows = len(frame)
    columns = [series for _, series in frame.items()]
    if all(isinstance(c.dtype, pd.SparseDtype) and c.dtype.fill_value == 0 for c in columns):
        # One matrix has no place for an index of words.
        table.matrix, table.columns = sparse.csr_array(frame.sparse.to_coo()), []
        builder.names[:], table.index_width = names, 0
        return
    for name, series in zip(names, columns, strict=True):
        _add_series(builder, name, series)


def _add_series(builder: TableBuilder, name: str, series: pd.Series) -> None:
    builder.keep(name, series)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.array.codes
        builder.add_categories(name, pa.array(codes, mask=codes < 0), dtype.categories.tolist())
    elif dtype.kind == "c":
        raise InputError(
            f"{builder.table.source}, column '{name or len(builder.names) + 1}': complex numbers "
            "are not read. Give their two parts."
        )
    elif isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        is_usual = dtype.kind != "f" or dtype.itemsize in (4, 8)
        values = np.asarray(series.array, dtype.newbyteorder("=") if is_usual else np.float64)
        builder.add_arrow(name, pa.array(values, from_pandas=True))
    elif dtype.kind in "biufM" or isinstance(dtype, pd.StringDtype | pd.ArrowDtype):
        builder.add_arrow(name, pa.array(series, from_pandas=True))
    else:
        builder.add_values(name, series.tolist())
