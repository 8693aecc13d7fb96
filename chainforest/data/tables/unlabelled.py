"""Rows whose class, tags or labels are missing."""

from collections.abc import Container

import numpy as np

from chainforest.data.columns.parsing.values import distinct_values, words
from chainforest.data.options import ReadOptions
from chainforest.data.table import Table
from chainforest.data.tables.roles import Outcome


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
