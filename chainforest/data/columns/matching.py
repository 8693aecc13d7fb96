"""From the columns of a test file, or of rows to predict, to X for known features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from chainforest.data.columns.parsing.blanks import fill_blanks
from chainforest.data.columns.parsing.categories import match_categories, require_codes
from chainforest.data.columns.parsing.matrix import Columns, as_codes, with_columns
from chainforest.data.columns.parsing.quantities import find_decimal_mark, match_quantities
from chainforest.data.columns.parsing.tag_lists import match_tags
from chainforest.data.columns.parsing.texts import read_texts, refuse_long_cells
from chainforest.data.columns.parsing.times.dates import calendar_parts
from chainforest.data.columns.parsing.times.reading import match_times
from chainforest.data.columns.parsing.values import KnownWords
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.errors import InputError

Features = tuple[Feature, ...]

# In place of a column that was empty in training, which new rows need not have.
_ABSENT = -1


class Matcher:
    """Reads tables as the training table was read. Made once for a model that is asked often."""

    def __init__(
        self, features: Sequence[Feature], trained: Conventions, warns_of_unseen: bool = True
    ) -> None:
        self.features, self.trained = tuple(features), trained
        self.warns_of_unseen = warns_of_unseen
        self.names = [feature.name for feature in trained.without_parts(self.features)]
        self._empty, self._spelled = set(trained.empty), set(trained.spelled)
        self._known: dict[tuple[int, str | None], KnownWords] = {}

    def columns(self, table: Table, asked_by: str, others: Sequence[int] = ()) -> Sequence[int]:
        """Where the features are in a table: by name, or by position if either has none."""
        names = self.names
        if table.is_anonymous or not any(names):
            columns = table.columns_except(others)
            is_converted = table.is_array and len(columns) == len(self.features)
            if len(columns) != len(names) and not is_converted:
                raise InputError(
                    f"{table.source} has {len(columns)} feature columns, but {asked_by} has "
                    f"{len(names)}. Columns without names are matched by position, so give "
                    "exactly those columns, in their order."
                )
            return columns
        needed = [name for name in names if name not in self._empty]
        found = iter(table.find(needed, asked_by, exact=self.trained.twins))
        return [_ABSENT if name in self._empty else next(found) for name in names]

    def matrix(
        self, table: Table, columns: Sequence[int], options: ReadOptions, *, extend: bool = False
    ) -> tuple[Any, Features]:
        """X and its features. New texts follow the known ones; so do categories, if `extend`."""
        trained = self.trained
        if len(columns) > len(self.names):
            # An array with the parts is a Dataset's X, and has been converted already.
            trained = replace(trained, dates={}, tags={}, offsets={})
        if not table.is_free_text and table.matrix is None:
            find_decimal_mark(table, (columns[index] for index in self.quantities))
        cells = Columns(table, columns, options)
        matched, grown = list(self.features), []
        offsets, blanks, calendars, indicators = {}, {}, [], []
        is_converted = any([trained.parts, trained.durations, trained.offsets, trained.blanks])
        for index, (column, feature) in enumerate(zip(columns, self.features, strict=False)):
            name, categories = feature
            is_plain = categories is None and not (is_converted or self._empty)
            if is_plain and table.matrix is not None and column not in table.declared:
                continue
            key = key_of(name, index)
            if key in self._empty:
                cells.put(index, np.full(table.rows, np.nan, np.float32))
                continue
            refuse_long_cells(table, column)
            if key in trained.blanks:
                blanks[index] = trained.blanks[key]
            if isinstance(feature, TextFeature):
                matched[index] = _match_texts(cells, index, feature)
            elif categories is not None:
                known = self._known_words(index, categories, options)
                how = {"extend": extend, "warns": self.warns_of_unseen}
                if unseen := match_categories(cells, index, known, key, trained, **how):
                    matched[index] = Feature(name, categories + unseen)
                    grown.append(name)
            elif key in trained.tags:
                _require_words(table, column, "tags")
                known = self._known_words(index, trained.tags[key], options)
                tags = match_tags(table, column, options, known, trained.tag_separators.get(key))
                cells.put(index, tags.counts)
                indicators.append(tags.indicators)
            elif key in trained.dates or (key in trained.durations and not table.is_array):
                cells.put(index, seconds := match_times(table, column, options, key, trained))
                if key in trained.dates:
                    calendars.append(calendar_parts(seconds, trained.dates[key]))
            elif table.matrix is None or column in table.declared:
                numbers = match_quantities(table, column, options, name, key, trained)
                cells.converted[column] = numbers
            if key in trained.offsets and not _lacks_offset(cells, index, trained.offsets[key]):
                offsets[index] = trained.offsets[key]
        if grown:
            table.warnings.append(
                f"The test rows hold categories that no training row has, in {listed(grown)}. "
                "Built-in methods see them as missing values."
            )
        fill_blanks(X := cells.matrix(offsets), blanks)
        return with_columns(X, calendars + indicators), tuple(matched)

    def _known_words(self, index: int, words: Sequence[str], options: ReadOptions) -> KnownWords:
        if (place := (index, options.letter_case)) not in self._known:
            are_spelled = key_of(self.names[index], index) in self._spelled
            self._known[place] = KnownWords(words, options, are_spelled=are_spelled)
        return self._known[place]

    @cached_property
    def quantities(self) -> list[int]:
        others = {*self._empty, *self.trained.parts, *self.trained.durations}
        places = compress(range(len(self.names)), (f.categories is None for f in self.features))
        return [index for index in places if key_of(self.names[index], index) not in others]


def _lacks_offset(cells: Columns, index: int, offset: float) -> bool:
    """Whether the column comes from a Dataset's X: float32, and nearer to 0 than to the offset."""
    if not (cells.table.is_array and cells.table.matrix.dtype == np.float32):
        return False
    values = cells.exact(index)
    return bool((np.abs(values) < np.abs(values - offset)).sum() > (~np.isnan(values)).sum() / 2)


def _match_texts(cells: Columns, index: int, feature: TextFeature) -> TextFeature:
    table, column, known = cells.table, cells.columns[index], feature.categories or ()
    if not table.is_array:
        positions, texts = read_texts(table, column, cells.options, known)
        cells.put(index, as_codes(positions))
        return TextFeature(feature.name, texts)
    if not known:
        _require_words(table, column, "text")
    require_codes(table, column, known)
    cells.unmarked.add(index)
    return feature


def _require_words(table: Table, column: int, kind: str) -> None:
    if table.is_array:
        raise InputError(
            f"{table.source} holds numbers, but {table.title(column)} must hold {kind}. Pass a "
            "file or a data frame."
        )
