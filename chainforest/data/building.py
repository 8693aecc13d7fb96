"""From the tables of a source to the arrays of a Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from chainforest.core.target import Kind
from chainforest.data.columns.features import ReadColumn, given_kinds, infer_features
from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.matrix import stack_rows
from chainforest.data.conventions import KEPT_OPTIONS, Conventions
from chainforest.data.dataset import Dataset
from chainforest.data.diagnostics.identifiers import find_identifiers
from chainforest.data.options import ReadOptions
from chainforest.data.raw_table import SourceTable, SourceTables
from chainforest.data.row_ids import read_ids
from chainforest.data.spelling import listed
from chainforest.data.tables import headerless, parts
from chainforest.data.tables.class_values import class_conventions
from chainforest.data.tables.parts import Part
from chainforest.data.tables.source_rows import SourceRows
from chainforest.data.tables.targets import read_outcome
from chainforest.data.tables.time_order import time_ranks, unordered_times
from chainforest.errors import InputError


def build_dataset(rows: SourceRows, mended: Mapping[str, str]) -> tuple[Dataset, list[int]]:
    """Also the places in X of the IDs that could not be left out."""
    dataset, columns, kept_ids = _training_set(rows, mended)
    if rows.test is not None:
        dataset = _with_test_rows(dataset, rows)
    if not sparse.issparse(dataset.X):
        tables = [
            SourceTable.of(part.table, part.outcome_columns_in_table, rows.options, request)
            for part, request in zip(rows.parts, rows.requests, strict=True)
        ]
        dataset = replace(dataset, raw=SourceTables(dataset.X, tables, columns))
    return _with_row_facts(dataset, rows), kept_ids


def _training_set(
    rows: SourceRows, mended: Mapping[str, str]
) -> tuple[Dataset, Sequence[int], list[int]]:
    """Without its IDs. Also the table's columns that are in X, and X's IDs that had to stay."""
    part, options = rows.train, rows.options
    table, outcome = part.table, part.outcome
    columns = table.columns_except(rows.set_aside + part.outcome_columns_in_table)
    if not columns:
        raise InputError(
            f"{table.source}: no column is left as a feature. Check --labels and --drop, and "
            "--delimiter if the table has more columns than were found."
        )
    table.require_distinct_names([*columns, *part.outcome_columns_in_table])
    y, labels = read_outcome(part.outcome_table, outcome, options, mended=mended)
    target = None if outcome.form == "labels" else part.outcome_table.names[outcome.columns[0]]
    kind: Kind = "multi-class" if outcome.form == "class" else "multi-label"
    cache: dict[int, ReadColumn] = {}

    def with_features(chosen: Sequence[int]) -> Dataset:
        X, features, conversions = infer_features(table, chosen, options, cache)
        conventions = _conventions(part, labels, options, conversions)
        return Dataset("", kind, X, y, features, labels, target or None, conventions=conventions)

    noted = len(table.warnings)
    dataset = with_features(columns)
    typed = given_kinds(table, options)
    places = [place for place in find_identifiers(dataset) if columns[place] not in typed]
    # Columns without names are matched by their places, so none can go.
    if not places or table.is_anonymous or len(places) == len(columns):
        return dataset, columns, places
    ids = [columns[place] for place in places]
    del dataset, table.warnings[noted:]
    names = tuple(table.names[column] for column in ids)
    table.warnings.append(
        f"Column {listed(names)} only numbers or names the rows, so it was left out as an ID. To "
        "keep it, name it in --numeric, --categorical or --text."
    )
    columns = [column for column in columns if column not in ids]
    return replace(with_features(columns), id_columns=names), columns, []


def _conventions(
    part: Part, labels: tuple[str, ...], options: ReadOptions, conversions: Conventions
) -> Conventions:
    """To be called once the features are read, because that finds their marks and units."""
    table = part.table
    mark = options.decimal or table.decimal
    outcome = part.outcome_columns_in_table if table.headerless_width else []
    classes = {}
    if part.outcome.form == "class":
        classes = class_conventions(part.outcome_table, part.outcome.columns[0], labels, options)
    return replace(
        conversions,
        options={name: value for name in KEPT_OPTIONS if (value := getattr(options, name))},
        mark=mark,
        marks={table.names[c]: m for c, m in table.marks.items() if m != mark and table.names[c]},
        units={table.names[c]: unit for c, unit in table.units.items() if table.names[c]},
        headerless_width=headerless.filled_width(table) if table.headerless_width else None,
        headerless_outcome=[table.names[column] for column in outcome],
        **classes,
    )


def _with_test_rows(train: Dataset, rows: SourceRows) -> Dataset:
    matcher, options = Matcher(train.features, train.conventions), rows.options
    part = rows.read_test(matcher, train.target)
    columns = matcher.columns(part.table, "the training data", part.outcome_columns_in_table)
    y, labels = read_outcome(part.outcome_table, part.outcome, options, known=train.labels)
    X, features = matcher.matrix(part.table, columns, options, extend=True)
    return replace(
        train,
        X=stack_rows(train.X, X),
        y=np.concatenate([train.y, y]),
        features=features,
        labels=labels,
        train_rows=len(train.y),
        first_test_row=len(rows.train.table.is_kept),
    )


def _with_row_facts(dataset: Dataset, rows: SourceRows) -> Dataset:
    """The groups, times, weights and IDs."""
    roles, options, tables = rows.roles, rows.options, [part.table for part in rows.parts]
    kept = np.concatenate([table.is_kept for table in tables])
    newest_first, shuffled_dates = unordered_times(dataset, tables[0], rows.dropped, options)
    groups, group_names = parts.read_groups(tables, roles.groups, options, rows.source)
    return replace(
        dataset,
        groups=groups,
        group_names=group_names,
        dropped_rows=tuple(np.flatnonzero(~kept).tolist()),
        times=None if roles.time is None else time_ranks(tables, str(roles.time), options),
        time_column=roles.time,
        weights=rows.weights.of_rows(kept),
        weights_column=rows.weights.column,
        ids=read_ids(dataset, tables),
        newest_first=newest_first,
        shuffled_dates=shuffled_dates,
    )
