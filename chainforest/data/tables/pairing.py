"""Checks on a y, or groups, given apart from the features."""

from typing import Any

import pandas as pd

from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.errors import InputError


def require_same_order(features: Any, given: Any, called: str) -> None:
    """pandas would pair such rows by index and NumPy by position, and either may be meant."""
    if not all(isinstance(data, pd.DataFrame | pd.Series) for data in (features, given)):
        return
    first, second = features.index, given.index
    if not first.equals(second) and first.isin(second).all() and second.isin(first).all():
        raise InputError(
            f"The features and {called} have the same index in different orders. Pair them by "
            "index with .loc[X.index], or by position with .reset_index(drop=True) on both."
        )


def copies_of_y(table: Table, y: Table, set_aside: list[int]) -> list[int]:
    """The columns that have y's name and values, which would give the answer away."""
    copies, suspects = [], []
    for own, name in enumerate(y.names):
        if name:
            columns = [c for c in [table.position(name)] if c is not None]
        else:
            columns = list(range(len(table.columns))) if len(y.names) == 1 else []
        for column in (column for column in columns if column not in set_aside):
            is_equal = table.cells(column).equals(y.cells(own))
            if name and is_equal:
                copies.append(column)
            # Two frames made from arrays both have the names 0, 1, 2, …
            elif is_equal or (name and not name.isdigit()):
                suspects.append(table.names[column] or str(column + 1))
    if copies:
        table.warnings.append(
            f"Column {listed([table.names[column] for column in copies])} is also y, so it was "
            "left out of the features."
        )
    if suspects:
        table.warnings.append(
            f"Column {listed(suspects)} has the name or the values of y, and is used as a "
            "feature. If it gives the answer away, name it in drop."
        )
    return copies
