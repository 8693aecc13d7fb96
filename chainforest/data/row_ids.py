"""The column by which a person finds a row again. A run stores it, and its page shows it."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.dataset import Dataset, RowIds
from chainforest.data.id_names import NEARLY_ALL, is_named_as_id
from chainforest.data.spelling import name_words
from chainforest.data.table import Table
from chainforest.errors import InputError

_PRIVATE_NAME = re.compile(
    r"mail|phone|telefon|passport|password|user ?name|\b(login|address|ip|tel|mobile|ssn"
    r"|social security|national|tax|licen[cs]e|card|iban|secret|token|api|access)\b"
)
_EMAIL_ADDRESS = r"\S@\S+\.\pL"


def read_ids(dataset: Dataset, tables: Sequence[Table]) -> RowIds | None:
    """Of the training table and any test table. One that lacks the column gives nulls.

    It is a column that was left out as an ID, or a feature that is named as an ID and tells
    nearly all rows apart. A dropped column is never read: it may be private.
    """
    first, id_columns = tables[0], dataset.id_columns
    kept = (feature.name for feature in dataset.features if feature.categories is not None)
    names = [*id_columns, *filter(is_named_as_id, kept)]
    for name in sorted(names, key=lambda name: not is_named_as_id(name)):
        values = _as_typed(first, name)
        if name in id_columns or pc.count_distinct(values).as_py() >= NEARLY_ALL * first.rows:
            values = pa.concat_arrays([values, *(_as_typed(table, name) for table in tables[1:])])
            if not _is_private(name, values):
                return RowIds(name, values)
    return None


def _is_private(name: str, values: pa.Array) -> bool:
    """Pages get shared. Words without a digit may be people's names, unless called IDs."""

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(values, pattern)).as_py() or 0

    if _PRIVATE_NAME.search(name_words(name)) or share(_EMAIL_ADDRESS):
        return True
    return not is_named_as_id(name) and share(r"\d") < 0.5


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
