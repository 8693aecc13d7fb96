"""Rows whose class, tags or labels are missing."""

from collections.abc import Container
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from chainforest.data.columns.parsing.values import distinct_values, words
from chainforest.data.options import ReadOptions
from chainforest.data.table import Table
from chainforest.data.tables.roles import Outcome
from chainforest.errors import InputError


def unlabelled_rows(
    table: Table, outcome: Outcome, options: ReadOptions, known: Container[str] = ()
) -> np.ndarray:
    """One missing label is enough. An empty cell of tags is not missing: it has no tags."""
    unlabelled = np.zeros(table.rows, dtype=bool)
    for column in outcome.columns:
        values = words(table, column, options, known)
        is_missing = ~values.is_present
        if outcome.form == "tags":
            is_missing &= distinct_values(table, column).is_present
        unlabelled |= is_missing[values.index]
    return unlabelled


def unlabelled_advice(table: Table, outcome: Outcome, options: ReadOptions) -> str:
    count = unlabelled_rows(table, outcome, options).sum()
    verb, them = ("is", "it") if count == 1 else ("are", "them")
    return (
        f"{count:,} of {table.rows:,} rows {verb} unlabelled. Fill {them} in, or leave {them} out "
        "with --unlabelled drop."
    )


@dataclass(kw_only=True)
class _Selection(Table):
    """Some of a table's rows. Errors still name the place in the whole."""

    whole: Table
    positions: np.ndarray

    def error(self, row: int, column: int, problem: str) -> InputError:
        return self.whole.error(self.positions[row], column, problem)


def only_rows(table: Table, kept: np.ndarray) -> Table:
    if kept.all():
        return table
    positions = np.flatnonzero(kept)
    content: dict[str, Any] = {field.name: getattr(table, field.name) for field in fields(table)}
    content |= {
        "rows": len(positions),
        "columns": [cells.filter(kept) for cells in table.columns],
        "matrix": None if table.matrix is None else table.matrix[positions],
    }
    return _Selection(**content, whole=table, positions=positions)
