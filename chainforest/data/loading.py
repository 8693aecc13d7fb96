"""From a path, a catalogue name or Python objects to a Dataset."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.core.target import Kind
from chainforest.data import catalogue
from chainforest.data.catalogue.built_in import BUILT_IN
from chainforest.data.catalogue.names import resolve
from chainforest.data.columns.embeddings.vectors import with_embeddings
from chainforest.data.columns.features import ReadColumn, given_kinds, infer_features
from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.markers import with_split_markers
from chainforest.data.columns.parsing.matrix import stack_rows
from chainforest.data.conventions import KEPT_OPTIONS, Conventions
from chainforest.data.dataset import Dataset
from chainforest.data.diagnostics.checks import find_warnings
from chainforest.data.diagnostics.doubts import column_doubts, given_split_doubts
from chainforest.data.diagnostics.identifiers import find_identifiers
from chainforest.data.formats import read_table
from chainforest.data.formats.arff import split_advice
from chainforest.data.formats.binary_file import plain_name
from chainforest.data.limits import within_memory
from chainforest.data.options import ReadOptions, as_list, read_options
from chainforest.data.raw_table import SourceTable, SourceTables
from chainforest.data.row_ids import read_ids
from chainforest.data.spelling import listed, quoted
from chainforest.data.table import Request, Table
from chainforest.data.tables import headerless, parts, text_columns
from chainforest.data.tables.class_values import class_conventions
from chainforest.data.tables.parts import Part
from chainforest.data.tables.renaming import warn_of_unused_renames
from chainforest.data.tables.roles import Roles, find_outcome, refuse_among_labels, role_columns
from chainforest.data.tables.targets import read_codes, read_outcome
from chainforest.data.tables.time_order import time_ranks, unordered_times
from chainforest.data.tables.weights import WeightReader, given_weights
from chainforest.data.user_folds import with_fold_column
from chainforest.errors import InputError


@within_memory()
def load_dataset(
    source: Any,
    y: Any = None,
    *,
    test: Any = None,
    labels: str | os.PathLike[str] | Iterable[Any] | None = None,
    target: str | None = None,
    drop: str | Iterable[str] | None = (),
    groups: Any = None,
    time: str | None = None,
    weights: str | None = None,
    sample_weight: Any = None,
    fold_column: str | None = None,
    name: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Dataset:
    """Read a data set, or raise InputError with the place and the remedy.

    `source` is a file, a catalogue name, an array, a sparse matrix or a data frame. What is to be
    predicted is `y`, or the class column `target`, or `labels`: names, a glob, a Mulan XML file,
    'first:N', 'last:N' or one column of tags. `test` is a second source, or `(X, y)` when `y` is
    given. `groups` is a column's name or one value per row, and `time` names the column that
    orders the rows. `weights` names a column of weights, and `sample_weight` holds one for each
    row, test rows last. `fold_column` names the column of each row's fold. `options` are
    ReadOptions' fields. Columns of IDs are left out, and so are rows of weight 0.
    """
    weights = given_weights(weights, sample_weight)
    reading = read_options(options)
    if not (labels is None or isinstance(labels, str | os.PathLike)):
        labels = as_list(labels)
    entry = None
    if isinstance(source, str | os.PathLike):
        (named := resolve(source)).refuse_unless_data()
        if named.meaning == "built-in":
            given = {"y": y, "test": test, "labels": labels, "target": target, "groups": groups}
            given |= {"drop": as_list(drop) or None, "time": time, "weights": weights}
            given |= {"fold_column": fold_column, **options}
            named.refuse_reading_options(key for key, value in given.items() if value is not None)
            return replace(BUILT_IN[named.name].make(), name=name or named.name)
        entry = catalogue.CATALOGUE[named.name] if named.meaning == "catalogue" else None
    if entry is not None:
        paths = _catalogue_files(entry, data_dir)
        source = paths[0]
        if test is None and entry.test and len(paths) > 1:
            test = paths[1]
        if labels is None and target is None and y is None:
            labels, target = entry.labels, entry.target
        drop = [*entry.drop, *as_list(drop)]
    if y is not None and (labels is not None or target is not None):
        raise InputError("Give y, or name its columns with labels or target, but not both.")

    if not isinstance(fold_column, str | None):
        raise InputError("fold_column names a column. Give other folds to run or fit as folds=.")
    drop = drop if isinstance(drop, str) else as_list(drop)
    roles = {"--groups": groups, "--weights": weights, "--fold-column": fold_column}
    chosen: dict[str, Any] = {"labels": labels, "target": target, "drop": drop, "roles": roles}
    texts = partial(text_columns.in_training, **chosen, options=reading)
    asked = [column for column in (target, time, *roles.values()) if isinstance(column, str)]
    # The raw form keeps a frame's dtypes. Held, its columns are also copied before a change.
    requests = [Request(text_columns=texts, named=asked, keeps_given=hasattr(source, "iloc"))]
    table = read_table(source, reading, "X", requests[0])
    reading = with_split_markers(reading, table)
    aside, source_rows = role_columns(table, roles), table.rows
    set_aside = [*(dropped := table.select(drop, "--drop")), *aside.values()]
    if target is not None and table.outcome is None:
        _refuse_predicted(table, roles | {"--groups": None}, table.find([str(target)], "--target"))
    if labels is not None and table.outcome is None:
        refuse_among_labels(table, labels, roles | {"--groups": None}, dropped)
    if fold_column is not None and (test is not None or table.test is not None):
        raise InputError("--fold-column and test rows are two ways to split. Give only one.")
    weight_reader = WeightReader(weights, source, reading)
    table = weight_reader.weighed(table, is_last=test is None and table.test is None)
    if y is not None:
        y_table, shape = parts.given_apart(y, source_rows, "y", source)
        train = parts.with_y(table, y_table.beside(table), shape, reading)
        set_aside += parts.copies_of_y(table, train.outcome_table, set_aside)
    elif table.outcome is not None:
        train = parts.with_stored_y(table, table.outcome, labels, target, reading)
    else:
        train = Part(table, table, find_outcome(table, labels, target, set_aside, reading))
    if time is not None:
        _refuse_predicted(table, {"--time": str(time)}, train.outcome_columns_in_table)
    train = parts.labelled(train, reading)
    dataset, kept_ids = _training_set(train, set_aside, reading, entry.mended if entry else {})
    loaded = [train]
    if table.test is not None and test is not None:
        raise InputError(f"{table.source} has test rows of its own. Leave out --test.")
    if (test := table.test or test) is not None:
        matcher = Matcher(dataset.features, dataset.conventions)
        others = [table.names[column] for column in aside.values()]
        others += [dataset.target] if dataset.target else []
        request = text_columns.request_for(matcher, others)
        is_frame = hasattr(test[0] if isinstance(test, tuple | list) and test else test, "iloc")
        requests.append(request := request._replace(keeps_given=is_frame))
        weighed = weight_reader.weighed
        loaded.append(parts.to_test(train, test, request, reading, weighed, is_pair=y is not None))
        dataset = _with_test_rows(dataset, matcher, loaded[1], reading)
        dataset = replace(dataset, first_test_row=source_rows)
    elif entry is not None:
        cut = entry.train_rows
        if cut and train.table.kept is not None:
            cut = int(train.table.kept[:cut].sum())
        dataset = replace(dataset, train_rows=cut, first_test_row=entry.train_rows)
    else:
        table.warnings += split_advice(table)
    newest_first, shuffled_dates = unordered_times(dataset, train.table, dropped, reading)
    group_codes, group_names = _groups(loaded, groups, reading, source)
    dataset = replace(
        dataset,
        raw=_raw(dataset, loaded, requests, reading),
        name=name or (entry.name if entry else _name_of(table.path, test is not None)),
        groups=group_codes,
        group_names=group_names,
        dropped_rows=tuple(np.flatnonzero(~_kept(loaded)).tolist()),
        times=None if time is None else time_ranks([p.table for p in loaded], str(time), reading),
        time_column=time,
        weights=weight_reader.of_rows(_kept(loaded)),
        weights_column=weights if isinstance(weights, str) else None,
        ids=read_ids(dataset, [part.table for part in loaded]),
        newest_first=newest_first,
        shuffled_dates=shuffled_dates,
    )
    warn_of_unused_renames(
        [(part.outcome_table, part.outcome.columns[0]) for part in loaded], reading
    )
    if reading.embeddings:
        cache_folder = catalogue.cache_folder(data_dir) / "embeddings"
        features = with_embeddings(
            dataset.features, reading.embeddings, cache_folder, reading.embedding_prompt
        )
        dataset = replace(dataset, features=features)
    noted = [w for part in loaded for t in (part.table, part.outcome_table) for w in t.warnings]
    doubts = column_doubts(dataset, kept_ids)
    warnings = [*noted, *find_warnings(dataset, kept_ids), *doubts, *given_split_doubts(dataset)]
    warnings = list(dict.fromkeys(map(str, warnings)))
    dataset = replace(dataset, warnings=tuple(warnings), doubts=tuple(doubts))
    if fold_column is None:
        return dataset
    folds = read_codes([(train.table, aside["--fold-column"])], reading, "fold")
    return with_fold_column(dataset, fold_column, *folds)


def _refuse_predicted(table: Table, roles: Roles, predicted: Sequence[int]) -> None:
    for flag, column in role_columns(table, roles).items():
        if column in predicted:
            raise InputError(
                f"{table.source}: {flag} names {quoted(roles[flag])}, which is also what is "
                "predicted. Name the class column with --target, or the label columns with "
                "--labels."
            )


def _catalogue_files(entry: catalogue.Entry, data_dir: Any) -> list[Path]:
    if entry.name != catalogue.VOC:
        return catalogue.fetch(entry, data_dir)
    from chainforest.data.catalogue.voc import features_file  # only this entry needs its imports

    return [features_file(entry, catalogue.cache_folder(data_dir))]


def _name_of(path: Path | None, has_test: bool) -> str:
    if path is None:
        return "data"
    stem = Path(plain_name(path)).stem
    return re.sub(r"(?i)(?<=.)[-_.]train$", "", stem) if has_test else stem


def _training_set(
    part: Part, set_aside: list[int], options: ReadOptions, mended: Mapping[str, str]
) -> tuple[Dataset, list[int]]:
    """Without its IDs. Also the places in X of those that could not be left out."""
    table, outcome = part.table, part.outcome
    columns = table.columns_except(set_aside + part.outcome_columns_in_table)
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
        return Dataset(
            "",
            kind,
            X,
            y,
            features,
            labels,
            target or None,
            conventions=conventions,
            raw=SourceTables(None, [], chosen),
        )

    noted = len(table.warnings)
    dataset = with_features(columns)
    typed = given_kinds(table, options)
    places = [place for place in find_identifiers(dataset) if columns[place] not in typed]
    # Columns without names are matched by their places, so none can go.
    if not places or table.is_anonymous or len(places) == len(columns):
        return dataset, places
    ids = [columns[place] for place in places]
    del dataset, table.warnings[noted:]
    names = tuple(table.names[column] for column in ids)
    table.warnings.append(
        f"Column {listed(names)} only numbers or names the rows, so it was left out as an ID. To "
        "keep it, name it in --numeric, --categorical or --text."
    )
    return replace(with_features([c for c in columns if c not in ids]), id_columns=names), []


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


def _with_test_rows(train: Dataset, matcher: Matcher, part: Part, options: ReadOptions) -> Dataset:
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
    )


def _raw(
    data: Dataset, loaded: list[Part], requests: list[Request], options: ReadOptions
) -> SourceTables | None:
    assert isinstance(data.raw, SourceTables)
    tables = [
        SourceTable.of(part.table, part.outcome_columns_in_table, options, request)
        for part, request in zip(loaded, requests, strict=True)
    ]
    return None if sparse.issparse(data.X) else replace(data.raw, X=data.X, tables=tables)


def _kept(loaded: list[Part]) -> np.ndarray:
    tables = [part.table for part in loaded]
    return np.concatenate([np.ones(t.rows, bool) if t.kept is None else t.kept for t in tables])


def _groups(
    loaded: list[Part], groups: Any, options: ReadOptions, source: Any
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    if groups is None:
        return None, ()
    if isinstance(groups, str):
        columns = [(part.table, part.table.find([groups], "--groups")[0]) for part in loaded]
        return read_codes(columns, options, "group")
    kept = _kept(loaded)
    table = parts.one_column(groups, len(kept), "groups", source)
    return read_codes([(table.only_rows(kept), 0)], options, "group")
