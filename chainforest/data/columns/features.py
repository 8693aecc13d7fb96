"""From the training table's columns to X, and what each of its columns holds."""

from collections.abc import Sequence
from typing import Any

from chainforest.data.columns.blanks import fill_blanks, lone_values
from chainforest.data.columns.dates import calendar_parts, early_origin, parts_of
from chainforest.data.columns.kinds import given_kinds, require_features
from chainforest.data.columns.matrix import Columns, with_columns
from chainforest.data.columns.quantities import read_quantities
from chainforest.data.columns.texts import holds_text, read_texts, refuse_long_cells
from chainforest.data.columns.times import MisfitError, Times, read_times
from chainforest.data.columns.values import positions_in, vocabulary, words
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import ANONYMOUS, ConvertedFeature, Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.table import Table


def infer_features(
    table: Table, columns: Sequence[int], options: ReadOptions
) -> tuple[Any, tuple[Feature, ...], Conventions]:
    """X, its features, and the conversions that new rows need too.

    X has one column for each of `columns`, and after those the dates' calendar parts.
    """
    kinds = given_kinds(table, options)
    require_features(table, columns, options)
    cells = Columns(table, columns, options)
    features = [Feature(name) if (name := table.names[c]) else ANONYMOUS for c in columns]
    times: dict[int, Times] = {}
    for index, column in enumerate(columns):
        if table.matrix is not None and column not in table.declared and column not in kinds:
            continue
        if isinstance(found := _read_column(cells, index, kinds.get(column)), Times):
            times[index] = found
        else:
            features[index] = found
    dates = {i: parts_of(found.seconds) for i, found in times.items() if found.are_dates}
    origins = {i: origin for i in dates if (origin := early_origin(times[i].seconds))}
    X, offsets = cells.training_matrix(origins)
    blanks = _count_blanks_as_values(X, features)
    X = with_columns(X, [calendar_parts(times[i].seconds, parts) for i, parts in dates.items()])

    def keyed(by_index: dict[int, Any]) -> dict[str, Any]:
        return {key_of(features[i].name, i): v for i, v in by_index.items() if v is not None}

    conventions = Conventions(
        dates=keyed(dates),
        durations=[key_of(features[i].name, i) for i in times if i not in dates],
        date_orders=keyed({index: found.order for index, found in times.items()}),
        in_utc=keyed({index: found.in_utc for index, found in times.items()}),
        date_separators=keyed({index: found.separators for index, found in times.items()}),
        duration_forms=keyed({index: found.form for index, found in times.items()}),
        offsets=keyed(offsets),
        blanks=keyed(blanks),
    )
    for index in {*times, *offsets, *blanks}:
        if not isinstance(features[index], TextFeature):
            features[index] = ConvertedFeature.of(features[index], conventions)
    return X, (*features, *_calendar_features(features, dates)), conventions


def _read_column(cells: Columns, index: int, kind: str | None) -> Feature | Times:
    """Puts the column into `cells`, as the `kind` that a flag gives, else as what it looks like."""
    table, column, options = cells.table, cells.columns[index], cells.options
    name, declared = table.names[column], table.declared.get(column)
    refuse_long_cells(table, column)
    if kind in (None, "dates"):
        try:
            if times := read_times(table, column, options, required=kind is not None):
                cells.put(index, times.seconds)
                return times
        except MisfitError:
            kind = "categorical"
    if kind == "text" or (kind is None and holds_text(table, column)):
        positions, texts = read_texts(table, column, options)
        cells.put_codes(index, positions)
        return TextFeature(name, texts)
    if kind == "numeric" or not (kind or declared is not None or column in table.textual):
        numbers = read_quantities(table, column, options, required=kind is not None)
        if numbers is not None:
            cells.converted[column] = numbers
            return Feature(name)
    if declared is not None and not options.missing:
        cells.unmarked.add(index)
        return Feature(name, declared)
    values = words(table, column, options)
    categories = vocabulary(values, options) if declared is None else declared
    cells.put_codes(index, positions_in(categories, values.texts, options)[values.index])
    return Feature(name, categories) if name or categories else ANONYMOUS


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


def _calendar_features(features: Sequence[Feature], dates: dict[int, list[str]]) -> list[Feature]:
    taken = {feature.name for feature in features} if dates else set()
    added = []
    for index, parts in dates.items():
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
