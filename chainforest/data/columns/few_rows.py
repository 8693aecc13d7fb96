"""A short cut for a few rows in memory, on which reading column by column spends its time.

It takes only what needs no guess, no warning and no error, and gives the X that `match_features`
would. For anything else it gives None.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chainforest.data.columns.blanks import fill_blanks
from chainforest.data.columns.matching import category_code
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import loosely, read_number, tidy

MOST_ROWS = 64
_MOST_SPELLINGS, _LONGEST = 1 << 16, 1000
# Beyond this, a whole number's rounding depends on the types of the columns beside it.
_LARGEST = 2.0**53
_NUMBERS = {float, int, type(None), *(np.dtype(code).type for code in "bhilqBHILQfd")}
_SCALARS = {*_NUMBERS, bool, np.bool_, str, np.str_}


class FewRows:
    """Prepared once for a model's features. It remembers the spellings of categories."""

    def __init__(
        self, features: Sequence[Feature], trained: Conventions, options: ReadOptions
    ) -> None:
        self.features, self.options = features, options
        self.names = [feature.name for feature in features]
        self.is_usable = _are_plain(features, trained, options)
        self.offsets = _by_index(self.names, trained.offsets)
        self.blanks = _by_index(self.names, trained.blanks)
        self.takes_arrays = not self.offsets and all(own is None for _, own in features)
        self.has_names = all(self.names)
        numbers = filter(None, map(read_number, options.missing or ()))
        with np.errstate(over="ignore"):
            self.markers = np.array([own[:2] for own in numbers], np.float32).ravel()
        self._codes: dict[tuple[int, type, Any], float] = {}
        self._layout: tuple[list[str], list[int] | None] = ([], None)

    def matrix(self, source: Any) -> np.ndarray | None:
        if not self.is_usable or (values := self._values(source)) is None:
            return None
        if (np.abs(values) >= _LARGEST).any():
            return None
        if len(self.markers) and np.isin(values.astype(np.float32), self.markers).any():
            return None
        for index, offset in self.offsets.items():
            values[:, index] -= offset
        fill_blanks(X := values.astype(np.float32, order="C"), self.blanks)
        return X

    def _values(self, source: Any) -> np.ndarray | None:
        if type(source) is np.ndarray:
            fits = source.shape[1:] == (len(self.names),) and 0 < len(source) <= MOST_ROWS
            is_plain = self.takes_arrays and source.dtype.kind in "biuf"
            return source.astype(np.float64) if fits and is_plain else None
        names, rows = _cells(source)
        if not (self.has_names and rows) or (places := self._places(names)) is None:
            return None
        by_column = list(zip(*rows, strict=True))
        try:
            columns = [self._column(index, by_column[place]) for index, place in enumerate(places)]
            return None if None in columns else np.array(columns, np.float64).T
        except OverflowError:
            return None

    def _places(self, names: list[Any]) -> list[int] | None:
        """Where each feature is among `names`. The next rows will likely have the same ones."""
        known, places = self._layout
        if names != known:
            given = {tidy(str(name)): place for place, name in enumerate(names)}
            is_clear = len(given) == len(names) and all(name in given for name in self.names)
            places = [given[name] for name in self.names] if is_clear else None
            self._layout = names, places
        return places

    def _column(self, index: int, cells: tuple[Any, ...]) -> Sequence[Any] | None:
        kinds = set(map(type, cells))
        if self.features[index].categories is None:
            return cells if kinds <= _NUMBERS else None
        if not kinds <= _SCALARS or any(len(c) > _LONGEST for c in cells if isinstance(c, str)):
            return None
        codes = [self._code(index, cell) for cell in cells]
        return None if None in codes else codes

    def _code(self, index: int, cell: Any) -> float | None:
        if self.options.letter_case == "keep" and isinstance(cell, bool | np.bool_):
            return None  # 'True' or 'true', by the column's type
        if isinstance(cell, float | np.floating) and not cell.is_integer():
            if not np.isnan(cell):
                return None  # its spelling depends on the column's precision, which is lost here
            cell = None
        if isinstance(cell, int | float | np.number) and abs(float(cell)) >= _LARGEST:
            return None
        if (code := self._codes.get(key := (index, type(cell), cell))) is None:
            code = category_code(cell, self.features[index], self.options)
            if code is not None and len(self._codes) < _MOST_SPELLINGS:
                self._codes[key] = code
        return code


def _are_plain(features: Sequence[Feature], trained: Conventions, options: ReadOptions) -> bool:
    """Whether each cell can be read without a look at the others, or at its column's type."""
    return not (
        trained.dates
        or trained.durations
        or "%" in trained.units.values()
        or isinstance(options.missing, str)
        or any(isinstance(feature, TextFeature) for feature in features)
        or any(len({*map(loosely, own)}) < len(own) for _, own in features if own)
    )


def _by_index(names: Sequence[str], by_key: Mapping[str, float]) -> dict[int, float]:
    keys = (key_of(name, index) for index, name in enumerate(names)) if by_key else ()
    return {index: by_key[key] for index, key in enumerate(keys) if key in by_key}


def _cells(source: Any) -> tuple[list[Any], list[list[Any]]]:
    """The columns' names and the rows, or no rows."""
    if isinstance(source, pd.DataFrame) and 0 < len(source) <= MOST_ROWS:
        if not isinstance((first := source.iloc[0]).dtype, pd.SparseDtype):  # which stays sparse
            rows = [first.tolist()] if len(source) == 1 else source.to_numpy(object).tolist()
            return source.columns.tolist(), rows
    elif isinstance(source, pd.Series):
        return source.index.tolist(), [source.tolist()]
    elif isinstance(source, dict) and set(map(type, source.values())) <= _SCALARS:
        return list(source), [list(source.values())]
    elif isinstance(source, list) and 0 < len(source) <= MOST_ROWS and type(source[0]) is dict:
        names = list(source[0])
        if all(type(row) is dict and list(row) == names for row in source):
            return names, [list(row.values()) for row in source]
    return [], []
