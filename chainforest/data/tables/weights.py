"""The rows' weights, from a column or from one value for each row."""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from chainforest.data.columns.parsing.markers import missing_numbers
from chainforest.data.columns.parsing.quantities import read_quantities
from chainforest.data.columns.parsing.values import present_values
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import quoted, read_number
from chainforest.data.table import Table
from chainforest.data.tables.parts import one_column
from chainforest.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)  # as for features, so that sums of squares stay finite
_REMEDY = "Give a number above 0, or 0 to leave the row out."


def given_weights(weights: Any, sample_weight: Any) -> Any:
    if weights is not None and sample_weight is not None:
        raise InputError("weights names a column, and sample_weight holds values. Give only one.")
    return sample_weight if weights is None else weights


def has_weight(sample_weight: Any, rows: int) -> np.ndarray:
    """Which of the rows have a weight above 0, or no weight."""
    table = WeightReader(sample_weight, None, ReadOptions()).weighed(Table(source="X", rows=rows))
    return table.is_kept


@dataclass
class WeightReader:
    """Reads the weights of the training table, and then of any test table.

    `given` is a column's name, None, or a value for each row of both. `source` has the features.
    """

    given: Any
    source: Any
    options: ReadOptions
    _read: list[np.ndarray] = field(default_factory=list)

    @property
    def column(self) -> str | None:
        return self.given if isinstance(self.given, str) else None

    def weighed(self, table: Table, *, is_last: bool = True) -> Table:
        """Without its rows of weight 0."""
        if self.given is None:
            return table
        self._read.append(weights := self._weights(table, is_last))
        if (kept := weights > 0).all():
            return table
        if not kept.any():
            raise InputError(f"{table.source}: every weight is zero, so no row is left.")
        table.warnings.append(
            f"Rows of weight 0 were left out of {table.source}: {(~kept).sum():,} of {len(kept):,}."
        )
        return table.only_rows(kept)

    def of_rows(self, kept: np.ndarray) -> np.ndarray | None:
        """`kept` marks the rows of all the tables that were read. Equal weights are None."""
        if self.given is None:
            return None
        weights = np.concatenate(self._read)[kept]
        return weights if np.ptp(weights) else None

    def _weights(self, table: Table, is_last: bool) -> np.ndarray:
        if isinstance(self.given, str):
            return _read_column(table, table.find([self.given], "--weights")[0], self.options)
        if not isinstance(self.given, Sized) or getattr(self.given, "ndim", 1) == 0:
            raise InputError(f"sample_weight needs one value for each row, not {self.given!r}.")
        start = sum(map(len, self._read))
        rows = start + table.rows if is_last else max(len(self.given), table.rows)
        values = one_column(self.given, rows, "sample_weight", self.source)
        return _read_column(values, 0, self.options)[start : start + table.rows]


def _read_column(table: Table, column: int, options: ReadOptions) -> np.ndarray:
    # On a copy, so that a column which is no feature leaves no unit or mark behind.
    table = replace(table, marks=dict(table.marks), units={})
    try:
        cells = read_quantities(table, column, options, None, required=True)
    except InputError:
        _refuse_words(table, column, options)
        raise
    assert cells is not None, "numbers were required"
    weights = cells.to_numpy().astype(np.float64)
    markers = [marker for marker in missing_numbers(options, table) if marker]
    faults = {
        "missing": np.isnan(weights) | np.isin(weights, markers),
        "negative": weights < 0,
        "infinite, or above 3.4e38": weights > _LARGEST,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise table.error(int(rows.argmax()), column, f"the weight is {fault}. {_REMEDY}")
    return weights


def _refuse_words(table: Table, column: int, options: ReadOptions) -> None:
    """A feature's error would advise --missing, which is no remedy for a weight."""
    values = present_values(table, column, options)
    is_word = values.is_present & np.array([read_number(text) is None for text in values.texts])
    if is_word.any():
        problem = f"the weight {quoted(values.first(is_word))} is not a number. {_REMEDY}"
        raise values.error(is_word, problem) from None
