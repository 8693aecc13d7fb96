"""The column by which a person finds a row again."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.dataset import Dataset, RowIds
from chainforest.data.diagnostics.identifiers import NEARLY_ALL, is_named_as_id
from chainforest.data.table import Table
from chainforest.errors import InputError


def read_ids(dataset: Dataset, tables: Sequence[Table], dropped: Sequence[int]) -> RowIds | None:
    """Of the training table and any test table. One that lacks the column gives nulls.

    It is a column that was left out as an ID, or one that is named as an ID and tells nearly
    all rows apart. Other dropped columns may have been dropped for being private.
    """
    first, id_columns = tables[0], dataset.id_columns
    kept = [feature.name for feature in dataset.features if feature.categories is not None]
    named = filter(is_named_as_id, [*(first.names[column] for column in dropped), *kept])
    for name in sorted([*id_columns, *named], key=lambda name: not is_named_as_id(name)):
        values = _as_typed(first, name)
        if name in id_columns or pc.count_distinct(values).as_py() >= NEARLY_ALL * first.rows:
            others = (_as_typed(table, name) for table in tables[1:])
            return RowIds(name, pa.concat_arrays([values, *others]))
    return None


def _as_typed(table: Table, name: str) -> pa.Array:
    column = None
    with suppress(InputError):  # two columns have the name
        column = table.position(name)
    if column is None:
        return pa.nulls(table.rows, pa.string())
    cells = table.cells(column).combine_chunks()
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):  # whole numbers are written out, and not as 1e+10
            cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.int64())
    if column in table.declared:
        return pa.array(table.declared[column], pa.string()).take(cells)
    return cells.cast(pa.string())
