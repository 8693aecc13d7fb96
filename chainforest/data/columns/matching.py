"""From the columns of a test file, or of rows to predict, to X for known features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.data.columns.blanks import fill_blanks
from chainforest.data.columns.dates import calendar_parts
from chainforest.data.columns.features import columns_except
from chainforest.data.columns.matrix import Columns, with_columns
from chainforest.data.columns.quantities import match_quantities
from chainforest.data.columns.texts import read_texts, refuse_long_cells
from chainforest.data.columns.times import match_times
from chainforest.data.columns.values import positions_in, unseen_words, words
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import TRUTH, listed, loosely, quoted, read_number
from chainforest.data.table import Table
from chainforest.errors import InputError

Features = tuple[Feature, ...]


def feature_columns(
    table: Table,
    features: Features,
    trained: Conventions,
    asked_by: str,
    others: Sequence[int] = (),
) -> Sequence[int]:
    """Where known features are in another table: by name, or by position if either has none."""
    own = trained.without_parts(features)
    if table.is_anonymous or not any(feature.name for feature in own):
        columns = columns_except(table, others)
        if len(columns) != len(own) and not (_is_array(table) and len(columns) == len(features)):
            raise InputError(
                f"{table.source} has {len(columns)} feature columns, but {asked_by} has "
                f"{len(own)}. Columns without names are matched by position, so give "
                "exactly those columns, in their order."
            )
        return columns
    return table.find([feature.name for feature in own], asked_by)


def match_features(
    table: Table,
    columns: Sequence[int],
    features: Features,
    options: ReadOptions,
    trained: Conventions,
    *,
    extend: bool,
) -> tuple[Any, Features]:
    """X for known features. New texts follow the known ones; so do categories, if `extend`."""
    if len(columns) > len(trained.without_parts(features)):
        # An array with the calendar parts is a Dataset's X, and has been converted already.
        trained = replace(trained, dates={}, offsets={})
    cells = Columns(table, columns, options)
    matched, grown = list(features), []
    offsets, blanks, parts = {}, {}, []
    is_converted = bool(trained.dates or trained.durations or trained.offsets or trained.blanks)
    for index, (column, feature) in enumerate(zip(columns, features, strict=False)):
        name, categories = feature
        is_plain = categories is None and not is_converted
        if is_plain and table.matrix is not None and column not in table.declared:
            continue
        key = key_of(name, index)
        refuse_long_cells(table, column)
        if key in trained.blanks:
            blanks[index] = trained.blanks[key]
        if isinstance(feature, TextFeature):
            matched[index] = _match_texts(cells, index, feature)
        elif categories is not None:
            gap = "a blank, the column's other value" if index in blanks else "a missing value"
            if unseen := _match_categories(cells, index, categories, gap, extend=extend):
                matched[index] = Feature(name, categories + unseen)
                grown.append(name)
        elif key in trained.dates or (key in trained.durations and not _is_array(table)):
            cells.put(index, seconds := match_times(table, column, options, key, trained))
            if key in trained.dates:
                parts.append(calendar_parts(seconds, trained.dates[key]))
        elif table.matrix is None or column in table.declared:
            cells.converted[column] = match_quantities(table, column, options, name, trained)
        if key in trained.offsets and not _lacks_offset(cells, index, trained.offsets[key]):
            offsets[index] = trained.offsets[key]
    if grown:
        table.warnings.append(
            f"The test rows hold categories that no training row has, in {listed(grown)}. "
            "Methods see them as missing values."
        )
    fill_blanks(X := cells.matrix(offsets), blanks)
    return with_columns(X, parts), tuple(matched)


def _is_array(table: Table) -> bool:
    return table.matrix is not None and table.is_anonymous


def _lacks_offset(cells: Columns, index: int, offset: float) -> bool:
    """Whether the column comes from a Dataset's X: float32, and nearer to 0 than to the offset."""
    if not (_is_array(cells.table) and cells.table.matrix.dtype == np.float32):
        return False
    values = cells.exact(index)
    return bool((np.abs(values) < np.abs(values - offset)).sum() > (~np.isnan(values)).sum() / 2)


def _match_texts(cells: Columns, index: int, feature: TextFeature) -> TextFeature:
    table, column, known = cells.table, cells.columns[index], feature.categories or ()
    if not _is_array(table):
        positions, texts = read_texts(table, column, cells.options, known)
        cells.put_codes(index, positions)
        return TextFeature(feature.name, texts)
    if not known:
        raise InputError(
            f"{table.source} holds numbers, but {table.title(column)} must hold text. Pass a file "
            "or a data frame."
        )
    _require_codes(table, column, known)
    cells.unmarked.add(index)
    return feature


def _match_categories(
    cells: Columns, index: int, categories: tuple[str, ...], gap: str, *, extend: bool
) -> tuple[str, ...]:
    """Puts the column's codes into `cells`, and returns the categories that were added."""
    table, column, options = cells.table, cells.columns[index], cells.options
    cells.unmarked.add(index)
    if _is_array(table):
        if _are_numbers(categories):
            cells.put_codes(index, _codes_by_value(table, column, categories, options))
        else:
            _require_codes(table, column, categories)
        return ()
    if table.declared.get(column) == categories and not options.missing:
        return ()
    values = words(table, column, options)
    if categories[1:] == ("",) and TRUTH.get(loosely(categories[0])) == 1:
        # Where training has 'yes' or a blank, True is 'yes' and False is the blank.
        spelled = {1: categories[0], 0: ""}
        texts = [spelled.get(TRUTH.get(loosely(text), -1), text) for text in values.texts]
        values = replace(values, texts=texts)
    unseen = unseen_words(categories, values, options) if extend else ()
    positions = positions_in(categories + unseen, values.texts, options)
    cells.put_codes(index, positions[values.index])
    is_unseen = (positions < 0) & np.array([bool(text) for text in values.texts])
    if not extend and is_unseen.any():
        shown = listed([values.texts[i] for i in np.flatnonzero(is_unseen)])
        values.warn(
            f"{values.counts[is_unseen].sum():,} of {table.rows:,} rows hold a category "
            f"that no training row has: {shown}. It is read as {gap}."
        )
    return unseen


def category_code(cell: Any, feature: Feature, options: ReadOptions) -> float | None:
    """What one cell of a data frame is in X, or None if reading it gives a warning."""
    try:
        column = pa.chunked_array([[cell]], pa.large_string() if cell is None else None)
    except (OverflowError, UnicodeError):
        return None
    table = Table(source="", names=[feature.name], rows=1, columns=[column])
    X, _ = match_features(table, [0], (feature,), options, Conventions(), extend=False)
    return None if table.warnings else float(X[0, 0])


def _are_numbers(categories: tuple[str, ...]) -> bool:
    """Whether an array's numbers would be taken for the categories, and not for positions."""
    categories = categories[:-1] if categories[-1:] == ("",) else categories
    is_own_position = all(name == str(position) for position, name in enumerate(categories))
    numbers = sum(read_number(name) is not None for name in categories)
    return not is_own_position and 2 * numbers > len(categories)


def _codes_by_value(
    table: Table, column: int, categories: tuple[str, ...], options: ReadOptions
) -> np.ndarray:
    values = words(table, column, options)
    positions = positions_in(categories, values.texts, options)
    # An unseen value may as well mean that the whole column holds positions.
    if any(wrong := [bool(t) and p < 0 for t, p in zip(values.texts, positions, strict=True)]):
        raise values.error(
            wrong,
            f"{quoted(values.first(wrong))} is not one of the categories "
            f"{listed(categories)}. Give the values themselves, or pass a data frame.",
        )
    return positions[values.index]


def _require_codes(table: Table, column: int, categories: tuple[str, ...]) -> None:
    cells = table.cells(column).to_numpy()
    wrong = ~np.isnan(cells) & ~np.isin(cells, np.arange(len(categories)))
    if wrong.any():
        raise table.error(
            wrong.argmax(),
            column,
            f"{cells[wrong][0]:g} is not the position, from 0, of one of the categories "
            f"{listed(categories)}. To give categories by name, pass a data frame.",
        )
