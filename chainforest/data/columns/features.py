"""From the training table's columns to X, and what each of its columns holds."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.encoding.constants import ranges
from chainforest.data.columns.parsing.amounts import Unit, find_unit
from chainforest.data.columns.parsing.blanks import count_blanks_as_values
from chainforest.data.columns.parsing.codes import holds_padded_codes
from chainforest.data.columns.parsing.markers import LIST_TRUE_MISSING
from chainforest.data.columns.parsing.matrix import Columns, as_codes, with_columns
from chainforest.data.columns.parsing.quantities import find_decimal_mark, read_quantities
from chainforest.data.columns.parsing.sentinels import warn_of_sentinels
from chainforest.data.columns.parsing.tag_lists import Tags, read_tags
from chainforest.data.columns.parsing.texts import holds_text, read_texts, refuse_long_cells
from chainforest.data.columns.parsing.times.dates import calendar_parts, early_origin, parts_of
from chainforest.data.columns.parsing.times.reading import Times, read_times
from chainforest.data.columns.parsing.values import (
    KnownWords,
    MixedColumnError,
    Values,
    vocabulary,
    words,
)
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import ANONYMOUS, ConvertedFeature, Feature, TextFeature
from chainforest.data.formats.cells import plain_numbers
from chainforest.data.options import KINDS, ReadOptions
from chainforest.data.spelling import MISSING_IN_PANDAS, quoted
from chainforest.data.table import Table, is_string
from chainforest.errors import InputError

_CAPITALS = re.compile(r"(?!TRUE|FALSE|YES)[A-Z]{2,5}")
_FRACTION = re.compile(r"-?\d+\.\d+")


class ReadColumn(NamedTuple):
    """One column as numbers, and what reading it showed."""

    feature: Feature
    # Quantities, or else codes, counts or seconds. With neither, the table's cells are the codes.
    quantities: pa.ChunkedArray | None = None
    derived: np.ndarray | None = None
    times: Times | None = None
    unit: Unit | None = None
    tags: Tags | None = None
    gap_word: str | None = None
    is_spelled: bool = False
    is_under_thousand: bool = False
    warnings: Sequence[str] = ()


def infer_features(
    table: Table,
    columns: Sequence[int],
    options: ReadOptions,
    cache: dict[int, ReadColumn] | None = None,
) -> tuple[Any, tuple[Feature, ...], Conventions]:
    """X, its features, and the conversions that new rows need too.

    X has one column for each of `columns`, then the dates' calendar parts, and then the tags.
    Calls that share a `cache` read each column of the table once.
    """
    cells = Columns(table, columns, options)
    read = _read_columns(cells, {} if cache is None else cache)
    features = [Feature(name) if (name := table.names[c]) else ANONYMOUS for c in columns]
    for index, column in read.items():
        features[index] = column.feature
    times = {index: column.times for index, column in read.items() if column.times}
    tags = {index: column.tags for index, column in read.items() if column.tags}
    units = {index: column.unit for index, column in read.items() if column.unit}
    gaps = {index: column.gap_word for index, column in read.items() if column.gap_word}
    dates = {index: parts_of(time.seconds) for index, time in times.items() if time.are_dates}
    origins = {i: origin for i in dates if (origin := early_origin(times[i].seconds))}
    X, offsets = cells.training_matrix(origins)
    low, high, has_gaps = ranges(X)
    warn_of_sentinels(cells, low, high, offsets)
    unfilled = np.flatnonzero(np.isnan(low)).tolist()
    empty = [i for i in unfilled if i not in times and type(features[i]) is Feature]
    blanks = count_blanks_as_values(X, features, np.flatnonzero(has_gaps & (low == high)))
    calendars = [calendar_parts(times[index].seconds, parts) for index, parts in dates.items()]
    X = with_columns(X, [*calendars, *(listed.indicators for listed in tags.values())])
    tag_names = {index: list(listed.names) for index, listed in tags.items()}

    def keyed(by_index: dict[int, Any]) -> dict[str, Any]:
        return {key_of(features[i].name, i): v for i, v in by_index.items() if v is not None}

    def keys(indices: Iterable[int]) -> list[str]:
        return [key_of(features[index].name, index) for index in indices]

    conventions = Conventions(
        dates=keyed(dates),
        durations=keys(index for index in times if index not in dates),
        date_orders=keyed({index: time.order for index, time in times.items()}),
        in_utc=keyed({index: time.in_utc for index, time in times.items()}),
        zones=keyed({index: time.zone for index, time in times.items()}),
        date_separators=keyed({index: time.separators for index, time in times.items()}),
        duration_forms=keyed({index: time.form for index, time in times.items()}),
        offsets=keyed(offsets),
        blanks=keyed(blanks),
        gaps=keyed(gaps),
        spelled=keys(index for index, column in read.items() if column.is_spelled),
        empty=keys(empty),
        twins=sorted(set(table.twins()).intersection(feature.name for feature in features)),
        under_thousand=keys(index for index, column in read.items() if column.is_under_thousand),
        suffixes=keyed({index: unit.name or None for index, unit in units.items()}),
        multipliers=keyed({index: unit.multiplier for index, unit in units.items()}),
        tags=keyed(tag_names),
        tag_separators=keyed({index: listed.separator for index, listed in tags.items()}),
    )
    for index in {*times, *offsets, *blanks, *tags, *empty, *units, *gaps}:
        if not isinstance(features[index], TextFeature):
            features[index] = ConvertedFeature.of(features[index], conventions)
    return X, (*features, *_part_features(features, dates | tag_names)), conventions


def given_kinds(table: Table, options: ReadOptions) -> dict[int, str]:
    """For each column that one of KINDS names, that option."""
    kinds: dict[int, str] = {}
    for kind in KINDS:
        for column in table.select(getattr(options, kind), f"--{kind}"):
            if kinds.setdefault(column, kind) != kind:
                raise InputError(
                    f"{table.source}: --{kinds[column]} and --{kind} both name "
                    f"{table.title(column)}. Leave it in one of them."
                )
    return kinds


def _require_features(table: Table, columns: Sequence[int], options: ReadOptions) -> None:
    """A class is a category in any case, so --categorical may name it."""
    for kind in (kind for kind in KINDS if kind != "categorical"):
        for column in map(table.position, getattr(options, kind) or ()):
            if column is not None and column not in columns:
                raise InputError(
                    f"{table.source}: --{kind} names {table.title(column)}, which is no feature: "
                    f"it is predicted, dropped or holds the groups. Take it out of --{kind}."
                )


def _read_columns(cells: Columns, cache: dict[int, ReadColumn]) -> dict[int, ReadColumn]:
    """Fills `cells`. Returns the columns that are more than a matrix's numbers, by place in X."""
    table, options, read = cells.table, cells.options, {}
    kinds = given_kinds(table, options)
    _require_features(table, cells.columns, options)
    if not table.is_free_text:
        find_decimal_mark(table, (column for column in cells.columns if column not in kinds))
    for index, column in enumerate(cells.columns):
        if table.matrix is not None and column not in table.declared and column not in kinds:
            continue
        if column in cache:
            table.warnings += cache[column].warnings
        else:
            noted = len(table.warnings)
            found = _read_column(table, column, options, kinds.get(column))
            cache[column] = found._replace(warnings=table.warnings[noted:])
        read[index] = found = cache[column]
        if found.quantities is not None:
            cells.converted[column] = found.quantities
        elif found.derived is not None:
            cells.put(index, found.derived)
        else:
            cells.unmarked.add(index)
    return read


def _read_column(table: Table, column: int, options: ReadOptions, kind: str | None) -> ReadColumn:
    """As the `kind` that a flag gives, else as what it looks like."""
    feature, is_declared = Feature(table.names[column]), column in table.declared
    refuse_long_cells(table, column)
    required, unit = kind is not None, None
    may_be_numbers = kind == "numeric" or not (kind or column in table.textual)
    try:
        if kind in (None, "dates") and (
            times := read_times(table, column, options, required=required)
        ):
            return ReadColumn(feature, derived=times.seconds, times=times)
        # Spares each column of a wide table the searches for units, tags and text.
        has_words = is_declared or _has_words(table.cells(column))
        if may_be_numbers and has_words:
            unit = find_unit(table, column, options, required=required)
    except MixedColumnError:
        return _read_categories(table, column, options)
    if kind is None and not unit:
        if has_words and (tags := read_tags(table, column, options)):
            return ReadColumn(feature, derived=tags.counts, tags=tags)
        if has_words and holds_text(table, column):
            kind = "text"
        elif is_declared or holds_padded_codes(table, column, options):
            kind = "categorical"
    if kind == "text":
        positions, texts = read_texts(table, column, options)
        return ReadColumn(TextFeature(feature.name, texts), derived=as_codes(positions))
    if kind == "categorical" or not may_be_numbers:
        return _read_categories(table, column, options)
    if (numbers := read_quantities(table, column, options, unit, required=required)) is None:
        return _read_categories(table, column, options)
    mark = options.decimal or table.marks.get(column, table.decimal)
    is_small = mark == "," and not pc.any(pc.greater_equal(pc.abs(numbers), 1000)).as_py()
    return ReadColumn(feature, numbers, unit=unit, is_under_thousand=is_small)


def _has_words(cells: pa.ChunkedArray) -> bool:
    if not is_string(cells.type):
        return False
    return plain_numbers(cells[:100]) is None or plain_numbers(cells) is None


def _read_categories(table: Table, column: int, options: ReadOptions) -> ReadColumn:
    name, declared = table.names[column], table.declared.get(column)
    has_codes = declared is not None and not options.missing
    if has_codes and not any("." in word or word in MISSING_IN_PANDAS for word in declared or ()):
        return ReadColumn(Feature(name, declared))
    values, codes = words(table, column, options), None
    categories = vocabulary(values, options) if declared is None else declared
    if values.is_free_text and not options.missing:
        _warn_of_code_na(values, categories)
    if not has_codes:
        codes = as_codes(KnownWords(categories, options).positions(values.texts))[values.index]
    return ReadColumn(
        Feature(name, categories) if name or categories else ANONYMOUS,
        derived=codes,
        gap_word=_word_for_gaps(values),
        is_spelled=not values.are_numbers and any(map(_FRACTION.fullmatch, categories)),
    )


def _warn_of_code_na(values: Values, categories: Sequence[str]) -> None:
    """Among such codes it may be North America or Namibia, but R writes any gap so too."""
    are_codes = bool(categories) and all(map(_CAPITALS.fullmatch, categories))
    if are_codes and values.table.has_match(values.column, "^ *NA *$"):
        values.warn(
            f"'NA' was read as a missing value. If it is a code like {quoted(categories[0])}, "
            f"{LIST_TRUE_MISSING}"
        )


def _word_for_gaps(values: Values) -> str | None:
    """The one word that pandas reads as a gap, in a column that has no true gaps."""
    if len(lost := MISSING_IN_PANDAS.intersection(values.texts)) != 1 or not all(values.texts):
        return None
    [word] = lost
    return word if values.counts[[text == word for text in values.texts]].sum() > 1 else None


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
