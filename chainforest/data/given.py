"""A table's columns as its source gave them, to stand beside predictions."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from chainforest.data.table import Table, is_string


def kept_columns(table: Table, wanted: str | Iterable[str]) -> dict[str, pd.Series]:
    """By names and patterns. The table was read with `Request.keeps_given`."""
    names = Table(source=table.source, names=list(table.given) or table.names)
    kept = {}
    for name in (names.names[place] for place in names.select(wanted, "--keep")):
        column = table.position(name)  # which refuses a name that two columns have
        kept[name] = _series(table.given[name]) if column is None else given_column(table, column)
    return kept


def given_column(table: Table, column: int) -> pd.Series:
    if (name := table.names[column]) and name in table.given:
        return _series(table.given[name])
    if (declared := table.declared.get(column)) is not None:
        codes = pd.Series(table.cells(column).to_numpy())
        return codes.map(dict(enumerate(declared))).astype("str")
    if isinstance(table.matrix, np.ndarray):
        return pd.Series(table.matrix[:, column])
    return _series(table.cells(column))


def _series(cells: Any) -> pd.Series:
    """In a type that holds every cell exactly. A file's depends on its schema alone."""
    if isinstance(cells, pd.Series):
        return cells.reset_index(drop=True)
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if is_string(cells.type) or pa.types.is_string_view(cells.type):
            return cells.cast(pa.large_string()).to_pandas()
        return pd.Series(pd.arrays.ArrowExtensionArray(cells))
    series = pd.Series(np.fromiter(cells, object, len(cells)), dtype=object)
    with suppress(UnicodeError):
        if len(set(map(type, cells))) == 1:
            return series.infer_objects()
    return series


def storable(text: str) -> str:
    """With ? for half of an emoji, which is left where a text was cut to length."""
    return text.encode(errors="replace").decode()
