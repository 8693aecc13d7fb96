"""From the training table's columns to X, and what each of its columns holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.parsing.amounts import Unit, find_unit
from chainforest.data.columns.parsing.blanks import empty_columns, fill_blanks, lone_values
from chainforest.data.columns.parsing.codes import holds_padded_codes
from chainforest.data.columns.parsing.kinds import given_kinds, require_features
from chainforest.data.columns.parsing.matrix import Columns, with_columns
from chainforest.data.columns.parsing.quantities import find_decimal_mark, read_quantities
from chainforest.data.columns.parsing.sentinels import warn_of_sentinels
from chainforest.data.columns.parsing.tag_lists import Tags, read_tags
from chainforest.data.columns.parsing.texts import holds_text, read_texts, refuse_long_cells
from chainforest.data.columns.parsing.times.dates import calendar_parts, early_origin, parts_of
from chainforest.data.columns.parsing.times.reading import Times, read_times
from chainforest.data.columns.parsing.values import (
    MisfitError,
    Values,
    positions_in,
    vocabulary,
    words,
)
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import ANONYMOUS, ConvertedFeature, Feature, TextFeature
from chainforest.data.formats.cells import is_string
from chainforest.data.formats.numbers import plain_numbers
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING_IN_PANDAS
from chainforest.data.table import Table


@dataclass
class _Findings:
    """What reading the columns showed, by their places in X."""

    times: dict[int, Times] = field(default_factory=dict)
    units: dict[int, Unit] = field(default_factory=dict)
    tags: dict[int, Tags] = field(default_factory=dict)
    gaps: dict[int, str] = field(default_factory=dict)
    spelled: list[int] = field(default_factory=list)
    under_thousand: list[int] = field(default_factory=list)


def infer_features(
    table: Table, columns: Sequence[int], options: ReadOptions
) -> tuple[Any, tuple[Feature, ...], Conventions]:
    """X, its features, and the conversions that new rows need too.

    X has one column for each of `columns`, then the dates' calendar parts, and then the tags.
    """
    kinds = given_kinds(table, options)
    require_features(table, columns, options)
    if not table.is_free_text:
        find_decimal_mark(table, (column for column in columns if column not in kinds))
    cells, found = Columns(table, columns, options), _Findings()
    features = [Feature(name) if (name := table.names[c]) else ANONYMOUS for c in columns]
    for index, column in enumerate(columns):
        if table.matrix is None or column in table.declared or column in kinds:
            features[index] = _read_column(cells, index, kinds.get(column), found)
    times, tags = found.times, found.tags
    dates = {index: parts_of(time.seconds) for index, time in times.items() if time.are_dates}
    origins = {i: origin for i in dates if (origin := early_origin(times[i].seconds))}
    X, offsets = cells.training_matrix(origins)
    warn_of_sentinels(cells, X, offsets)
    empty = [i for i in empty_columns(X) if i not in times and type(features[i]) is Feature]
    blanks = _count_blanks_as_values(X, features)
    calendars = [calendar_parts(times[index].seconds, parts) for index, parts in dates.items()]
    X = with_columns(X, [*calendars, *(listed.indicators for listed in tags.values())])
    tag_names = {index: list(listed.names) for index, listed in tags.items()}

    def keyed(by_index: dict[int, Any]) -> dict[str, Any]:
        return {key_of(features[i].name, i): v for i, v in by_index.items() if v is not None}

    def keys(indices: Sequence[int]) -> list[str]:
        return [key_of(features[index].name, index) for index in indices]

    conventions = Conventions(
        dates=keyed(dates),
        durations=keys([index for index in times if index not in dates]),
        date_orders=keyed({index: time.order for index, time in times.items()}),
        in_utc=keyed({index: time.in_utc for index, time in times.items()}),
        zones=keyed({index: time.zone for index, time in times.items()}),
        date_separators=keyed({index: time.separators for index, time in times.items()}),
        duration_forms=keyed({index: time.form for index, time in times.items()}),
        offsets=keyed(offsets),
        blanks=keyed(blanks),
        gaps=keyed(found.gaps),
        spelled=keys(found.spelled),
        empty=keys(empty),
        twins=sorted(set(table.twins()).intersection(feature.name for feature in features)),
        under_thousand=keys(found.under_thousand),
        suffixes=keyed({index: unit.name or None for index, unit in found.units.items()}),
        multipliers=keyed({index: unit.multiplier for index, unit in found.units.items()}),
        tags=keyed(tag_names),
        tag_separators=keyed({index: listed.separator for index, listed in tags.items()}),
    )
    for index in {*times, *offsets, *blanks, *tags, *empty, *found.units, *found.gaps}:
        if not isinstance(features[index], TextFeature):
            features[index] = ConvertedFeature.of(features[index], conventions)
    return X, (*features, *_part_features(features, dates | tag_names)), conventions


def _read_column(cells: Columns, index: int, kind: str | None, found: _Findings) -> Feature:
    """Puts the column into `cells`, as the `kind` that a flag gives, else as what it looks like."""
    table, column, options = cells.table, cells.columns[index], cells.options
    name, declared = table.names[column], table.declared.get(column)
    refuse_long_cells(table, column)
    may_be_numbers = kind == "numeric" or not (kind or column in table.textual)
    try:
        if kind in (None, "dates") and (
            times := read_times(table, column, options, required=kind is not None)
        ):
            cells.put(index, times.seconds)
            found.times[index] = times
            return Feature(name)
        # Spares each column of a wide table the searches for units, tags and text.
        has_words = declared is not None or _has_words(table.cells(column))
        unit = None
        if may_be_numbers and has_words:
            unit = find_unit(table, column, options, required=kind is not None)
    except MisfitError:
        return _read_categories(cells, index, found)
    if kind is None and not unit:
        if has_words and (tags := read_tags(table, column, options)):
            cells.put(index, tags.counts)
            found.tags[index] = tags
            return Feature(name)
        if has_words and holds_text(table, column):
            kind = "text"
        elif declared is not None or holds_padded_codes(table, column, options):
            kind = "categorical"
    if kind == "text":
        positions, texts = read_texts(table, column, options)
        cells.put_codes(index, positions)
        return TextFeature(name, texts)
    if kind == "categorical" or not may_be_numbers:
        return _read_categories(cells, index, found)
    numbers = read_quantities(table, column, options, unit, required=kind is not None)
    if numbers is None:
        return _read_categories(cells, index, found)
    cells.converted[column] = numbers
    if unit:
        found.units[index] = unit
    mark = options.decimal or table.marks.get(column, table.decimal)
    if mark == "," and not pc.any(pc.greater_equal(pc.abs(numbers), 1000)).as_py():
        found.under_thousand.append(index)
    return Feature(name)


def _has_words(cells: pa.ChunkedArray) -> bool:
    return is_string(cells.type) and plain_numbers(cells) is None


def _read_categories(cells: Columns, index: int, found: _Findings) -> Feature:
    table, column, options = cells.table, cells.columns[index], cells.options
    name, declared = table.names[column], table.declared.get(column)
    if declared is not None and not options.missing:
        cells.unmarked.add(index)
        categories = declared
        if MISSING_IN_PANDAS.isdisjoint(declared) and not any("." in c for c in declared):
            return Feature(name, declared)
        values = words(table, column, options)
    else:
        values = words(table, column, options)
        categories = vocabulary(values, options) if declared is None else declared
        cells.put_codes(index, positions_in(categories, values.texts, options)[values.index])
    if word := _word_for_gaps(values):
        found.gaps[index] = word
    if not values.are_numbers and any(re.fullmatch(r"-?\d+\.\d+", c) for c in categories):
        found.spelled.append(index)
    return Feature(name, categories) if name or categories else ANONYMOUS


def _word_for_gaps(values: Values) -> str | None:
    """The one word that pandas reads as a gap, in a column that has no true gaps."""
    if len(lost := MISSING_IN_PANDAS.intersection(values.texts)) != 1 or not all(values.texts):
        return None
    [word] = lost
    return word if values.counts[[text == word for text in values.texts]].sum() > 1 else None


def _count_blanks_as_values(X: Any, features: list[Feature]) -> dict[int, float]:
    """Where a column has one value and gaps, the gaps become a number or a category, in place."""
    fills: dict[int, float] = {}
    for index, value in lone_values(X):
        name, categories = features[index]
        if categories is None:
            fills[index] = 0.0 if value else 1.0
        elif not isinstance(features[index], TextFeature):
            categories = tuple(dict.fromkeys([*categories, ""]))
            features[index], fills[index] = Feature(name, categories), float(categories.index(""))
    fill_blanks(X, fills)
    return fills


def _part_features(features: Sequence[Feature], by_index: dict[int, list[str]]) -> list[Feature]:
    taken = {feature.name for feature in features} if by_index else set()
    added = []
    for index, parts in by_index.items():
        for part in parts:
            name = features[index].name and f"{features[index].name} ({part})"
            while name and name in taken:
                name += "'"
            taken.add(name)
            added.append(Feature(name))
    return added


def columns_except(table: Table, others: Sequence[int]) -> Sequence[int]:
    everything = range(len(table.names))
    return sorted(set(everything).difference(others)) if others else everything
