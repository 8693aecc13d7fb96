"""Arrays, sparse matrices and data frames as tables."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from chainforest.data import limits
from chainforest.data.spelling import loosely, quoted, tidy, without_zero_fraction
from chainforest.data.table import Shape, Table, repeated_name
from chainforest.errors import InputError

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def read_object(data: Any, source: str) -> Table:
    """`source` is what messages call the object."""
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = pd.DataFrame([dict(row) for row in data])
    if _is_one_column_of_strings(data):
        data = np.array(data, dtype=object)[:, None]
    elif isinstance(data, dict | pd.Series) or hasattr(data, "__arrow_c_stream__"):
        data = _as_frame(data, source)
    elif not sparse.issparse(data):
        try:
            data = _as_array(data)
        except ValueError:
            raise InputError(f"{source} has rows of different lengths. Fill them up.") from None
    if len(data.shape) != 2 or 0 in data.shape:
        raise InputError(
            f"{source} has the shape {data.shape}. Give a file's path, or an array, sparse matrix "
            "or data frame with rows and columns."
        )
    rows, width = data.shape
    is_frame = isinstance(data, pd.DataFrame)
    most = limits.MAX_DENSE_COLUMNS if is_frame else limits.MAX_SPARSE_COLUMNS
    if width > most:
        raise InputError(f"{source} has {width:,} columns; the limit is {most:,}. Select fewer.")
    if is_frame:
        return _read_frame(data, [tidy(str(name)) for name in data.columns], source)
    if data.dtype.kind in "biuf":
        matrix = sparse.csr_array(data) if sparse.issparse(data) else data
        return Table(source=source, names=[""] * width, rows=rows, matrix=matrix)
    return _read_frame(pd.DataFrame(data).infer_objects(), [""] * width, source)


def _is_one_column_of_strings(data: Any) -> bool:
    is_array = isinstance(data, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray)
    if not (data.ndim == 1 if is_array else isinstance(data, list | tuple)):
        return False
    return all(map(pd.api.types.is_scalar, data)) and any(isinstance(cell, str) for cell in data)


def as_rows(data: Any, features: Sequence[str]) -> Any:
    """One row, as a dict of scalars or a Series, in a list. Anything else stays as it is."""
    if isinstance(data, Mapping) and data and all(map(pd.api.types.is_scalar, data.values())):
        return [data]
    if isinstance(data, pd.Series):
        if {loosely(str(key)) for key in data.index} & {loosely(name) for name in features}:
            return data.to_frame().T.infer_objects()
        if len(features) > 1:
            return [data.tolist()]
    return data


def read_vector(data: Any, source: str, rows: int) -> tuple[Table, Shape]:
    """y or groups as a table, and whether each row was a value, a list or a matrix's row."""
    if isinstance(data, pd.DataFrame) and data.shape[1] == 1 and _holds_lists(data.iloc[:, 0]):
        data = data.iloc[:, 0]
    if isinstance(data, list | tuple) and any(isinstance(row, _COLLECTIONS) for row in data):
        lists = [row for row in data if isinstance(row, _COLLECTIONS)]
        is_matrix = len({len(row) for row in lists}) == 1 and not any(
            isinstance(row, set | frozenset) or any(isinstance(cell, str) for cell in row)
            for row in lists
        )
        data = data if is_matrix else pd.Series(data, dtype=object)
    if isinstance(data, pd.Series) or (not sparse.issparse(data) and np.ndim(data) == 1):
        series = pd.Series(data).infer_objects()
        name = "" if series.name is None else tidy(str(series.name))
        if series.empty:
            raise InputError(f"{source} is empty. Give one value for each row.")
        table = _read_frame(series.to_frame(), [name], source)
        shape: Shape = "lists" if _holds_lists(series) else "values"
    else:
        table, shape = read_object(data, source), "matrix"
    if table.rows != rows:
        raise InputError(f"{source} has {table.rows} rows, but the features have {rows}.")
    return table, shape


def _as_frame(data: Any, source: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, dict | pd.Series):
            return pd.DataFrame(data)
        return pa.table(data).to_pandas()
    except (ValueError, TypeError) as error:
        raise InputError(f"{source} is not a table of rows and columns: {error}.") from None


def _as_array(data: Any) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(
            data.astype(np.float64 if data.dtype.kind in "biuf" else object), np.nan
        )
    array = np.asarray(data)
    # NumPy would turn None and NaN beside words into the words 'None' and 'nan'.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _read_frame(frame: pd.DataFrame, names: list[str], source: str) -> Table:
    if any(names):
        names = [name or f"column {index + 1}" for index, name in enumerate(names)]
        if name := repeated_name(names):
            raise InputError(f"{source} has two columns named {quoted(name)}. Rename one.")
    table = Table(source=source, names=names, rows=len(frame))
    dtypes = list(frame.dtypes)
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        table.matrix = sparse.csr_array(frame.sparse.to_coo())
        return table
    for column, (_, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        if isinstance(series.dtype, pd.CategoricalDtype):
            table.declared[column] = tuple(
                without_zero_fraction(str(value)) if isinstance(value, float) else str(value)
                for value in series.cat.categories
            )
            if pd.api.types.is_string_dtype(series.cat.categories):
                table.textual |= {column}
            codes = series.cat.codes.to_numpy()
            cells = pa.array(codes.astype(np.float32), mask=codes < 0)
        elif series.dtype.kind == "c":
            raise table.error(0, column, "complex numbers are not read. Give their two parts.")
        else:
            cells = _cells(series)
            if series.dtype == object and any(map(_is_fraction, series)):
                table.marks[column] = "."
        table.columns.append(
            cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
        )
    return table


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float | np.floating | Decimal) and "." in str(cell)


def _holds_lists(series: pd.Series) -> bool:
    return series.dtype.kind == "O" and any(isinstance(cell, _COLLECTIONS) for cell in series)


def _cells(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype.kind == "f" and series.dtype.itemsize not in (4, 8):
        series = series.astype(np.float64)
    if series.dtype.kind in "biuf" or isinstance(series.dtype, pd.StringDtype):
        return pa.array(series, from_pandas=True)
    return pa.array([cell_text(cell) for cell in series], pa.large_string())


def cell_text(cell: Any) -> str | None:
    if isinstance(cell, _COLLECTIONS):
        return str([str(item) for item in cell])
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if pd.isna(cell):
        return None
    return without_zero_fraction(str(cell)) if isinstance(cell, float) else str(cell)
