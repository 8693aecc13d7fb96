"""From a path, a catalogue name or Python objects to a Dataset."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from chainforest.data import catalogue, headerless, text_columns
from chainforest.data.arff import split_advice
from chainforest.data.checks import find_warnings
from chainforest.data.conventions import KEPT_OPTIONS, Conventions, ReadingWarning
from chainforest.data.dataset import Dataset, Feature, Kind
from chainforest.data.features import (
    columns_except,
    feature_columns,
    infer_features,
    match_features,
    stack_rows,
)
from chainforest.data.formats import read_file
from chainforest.data.markers import with_split_markers
from chainforest.data.options import ReadOptions, as_list, read_options
from chainforest.data.pairing import copies_of_y, require_same_order
from chainforest.data.roles import Outcome, find_outcome, is_binary
from chainforest.data.table import OwnOutcome, Request, Shape, Table
from chainforest.data.targets import read_groups, read_outcome
from chainforest.errors import InputError, suggestion


def load_dataset(
    source: Any,
    y: Any = None,
    *,
    test: Any = None,
    labels: str | os.PathLike[str] | Sequence[str] | None = None,
    target: str | None = None,
    drop: str | Iterable[str] | None = (),
    groups: Any = None,
    name: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Dataset:
    """Read a data set, or raise InputError with the place and the remedy.

    `source` is a file, a catalogue name, an array, a sparse matrix or a data frame. What is to be
    predicted is `y`, or the class column `target`, or `labels`: names, a glob, a Mulan XML file,
    'first:N', 'last:N' or one column of tags. `test` is a second source, or `(X, y)` when `y` is
    given. `groups` is a column's name or one value per row. `options` are ReadOptions' fields.
    """
    reading = read_options(options)
    entry = _catalogue_entry(source)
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

    drop = drop if isinstance(drop, str) else as_list(drop)
    roles = {"labels": labels, "target": target, "drop": drop, "groups": groups}
    texts = partial(text_columns.in_training, **roles, options=reading)
    table = _read_table(source, reading, "X", Request(text_columns=texts))
    reading = with_split_markers(reading, table)
    group_column = table.find([groups], "--groups") if isinstance(groups, str) else []
    set_aside = table.select(drop, "--drop") + group_column
    if y is not None:
        train = _part_with_y(table, *_vector(y, table.rows, "y", source), reading)
        set_aside += copies_of_y(table, train.outcome_table, set_aside)
    elif table.outcome is not None:
        train = _part_with_own_y(table, table.outcome, labels, target, reading)
    else:
        train = _Part(table, table, find_outcome(table, labels, target, set_aside, reading))
    dataset = _training_set(train, set_aside, reading, entry.mended if entry else {})
    parts = [train]
    if table.test is not None and test is not None:
        raise InputError(f"{table.source} has test rows of its own. Leave out --test.")
    if (test := table.test or test) is not None:
        request = _test_request(dataset, [table.names[column] for column in group_column])
        parts.append(_test_part(train, test, request, reading, is_pair=y is not None))
        dataset = _with_test_rows(dataset, parts[1], reading)
    elif entry is not None:
        dataset = replace(dataset, train_rows=entry.train_rows)
    else:
        table.warnings += split_advice(table)
    dataset = replace(
        dataset,
        name=name or (entry.name if entry else _name_of(table.path, test is not None)),
        groups=_groups([part.table for part in parts], groups, reading, source),
    )
    noted = [w for part in parts for t in (part.table, part.outcome_table) for w in t.warnings]
    return replace(dataset, warnings=tuple(dict.fromkeys(noted + find_warnings(dataset))))


def read_features(
    source: Any, features: Sequence[Feature], conventions: Conventions | None = None, **options: Any
) -> Any:
    """New rows as X for known features: by name, or by position where there are no names.

    Other columns are ignored, and a category that is not among a feature's is a missing value.
    `conventions` are the training data's, and `options` override those among them. Each guess
    is a ReadingWarning.
    """
    trained = conventions or Conventions()
    reading = read_options(trained.with_defaults(options))
    known = tuple(features)
    names = [feature.name for feature in known]
    if not isinstance(source, str | os.PathLike):
        from chainforest.data.objects import as_rows  # pandas is slow to import

        source = as_rows(source, names)
    texts = partial(text_columns.in_new_rows, features=known, trained=trained)
    table = _read_table(source, reading, "X", Request(names, texts, keeps_blank_rows=True))
    reading = with_split_markers(reading, table)
    if table.headerless_width and trained.headerless_width:
        columns: Sequence[int] = table.find(headerless.names_in(table, names, trained), "the model")
        headerless.warn_of_left_out(table, names, trained)
    else:
        columns = feature_columns(table, known, "the model")
    X, _ = match_features(table, columns, known, reading, trained, extend=False)
    for warning in dict.fromkeys(table.warnings):
        warnings.warn(warning, ReadingWarning, stacklevel=2)
    return X


@dataclass(frozen=True)
class _Part:
    """The training or the test rows. `outcome_table` is `table` itself unless y came apart."""

    table: Table
    outcome_table: Table
    outcome: Outcome

    @property
    def outcome_columns_in_table(self) -> list[int]:
        return self.outcome.columns if self.outcome_table is self.table else []


def _catalogue_entry(source: Any) -> catalogue.Entry | None:
    """A file of that name comes first."""
    if not isinstance(source, str | os.PathLike) or os.path.isfile(source):
        return None
    text = os.fspath(source)
    entry = catalogue.CATALOGUE.get(text.lower())
    if entry is None and re.fullmatch(r"[\w-]+", text) and not os.path.exists(text):
        raise InputError(
            f"'{text}' is neither a file nor a data set in the catalogue. "
            f"{suggestion(text, catalogue.CATALOGUE)}"
        )
    return entry


def _catalogue_files(entry: catalogue.Entry, data_dir: Any) -> list[Path]:
    if entry.name != catalogue.VOC:
        return catalogue.fetch(entry, data_dir)
    from chainforest.data.voc import features_file  # only this entry needs its imports

    return [features_file(entry, catalogue.cache_folder(data_dir))]


def _read_table(source: Any, options: ReadOptions, called: str, request: Request) -> Table:
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        from chainforest.data.objects import read_object  # pandas is slow to import

        return read_object(source, called)
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        raise InputError(_absence(path))
    table = read_file(path, options, request)
    if request.features and table.test is not None:
        raise InputError(
            f"{path} holds both training and test rows, so it is unclear which are meant. "
            "Save those as X and y in a file of their own."
        )
    return table


def _absence(path: Path) -> str:
    if os.path.isdir(path):
        return f"{path} is a folder. Name a data file in it."
    if os.path.exists(path):
        return f"{path} is a pipe or a device, which cannot be read twice. Save it to a file."
    try:
        advice = suggestion(path.name, sorted(os.listdir(path.parent)))
    except (OSError, ValueError):
        advice = ""
    return f"{path} does not exist. {advice if advice.endswith('?') else 'Check the path.'}"


def _name_of(path: Path | None, has_test: bool) -> str:
    if path is None:
        return "data"
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    return re.sub(r"(?i)(?<=.)[-_.]train$", "", stem) if has_test else stem


def _vector(data: Any, rows: int, called: str, features: Any) -> tuple[Table, Shape]:
    from chainforest.data.objects import read_vector  # pandas is slow to import

    table, shape = read_vector(data, called)
    if table.rows != rows:
        raise InputError(f"{called} has {table.rows} rows, but the features have {rows}.")
    require_same_order(features, data, called)
    return table, shape


def _part_with_y(table: Table, given: Table, shape: Shape, options: ReadOptions) -> _Part:
    columns = list(range(len(given.names)))
    if len(columns) == 1 and (shape == "lists" or options.tag_separator):
        return _Part(table, given, Outcome("tags", columns))
    is_labels = len(columns) > 1 or (shape == "matrix" and is_binary(given, 0))
    return _Part(table, given, Outcome("labels" if is_labels else "class", columns))


def _part_with_own_y(
    table: Table, own: OwnOutcome, labels: Any, target: str | None, options: ReadOptions
) -> _Part:
    """The flags can only say how the file's y is meant: as labels, or as one class per row."""
    named = [*as_list(labels), *as_list(target)]
    if named and [name.casefold() for name in named] != [own.name.casefold()]:
        raise InputError(
            f"{table.source} keeps what is to be predicted apart from its features, as "
            f"'{own.name}'. Leave out --labels and --target, or give one of them that name."
        )
    if target is not None and (own.shape == "lists" or len(own.table.names) > 1):
        raise InputError(f"{table.source} does not have one class per row. Leave out --target.")
    if target is not None:
        return _Part(table, own.table, Outcome("class", [0]))
    shape = "lists" if labels is not None and own.shape == "values" else own.shape
    return _part_with_y(table, own.table, shape, options)


def _training_set(
    part: _Part, set_aside: list[int], options: ReadOptions, mended: Mapping[str, str]
) -> Dataset:
    table, outcome = part.table, part.outcome
    columns = columns_except(table, set_aside + part.outcome_columns_in_table)
    if not columns:
        raise InputError(
            f"{table.source}: no column is left as a feature. Check --labels and --drop, and "
            "--delimiter if the table has more columns than were found."
        )
    y, labels = read_outcome(part.outcome_table, outcome, options, mended=mended)
    X, features = infer_features(table, columns, options)
    target = None if outcome.form == "labels" else part.outcome_table.names[outcome.columns[0]]
    kind: Kind = "multi-class" if outcome.form == "class" else "multi-label"
    conventions = _conventions(part, labels, options)
    return Dataset("", kind, X, y, features, labels, target or None, conventions=conventions)


def _conventions(part: _Part, labels: tuple[str, ...], options: ReadOptions) -> Conventions:
    """To be called once the features are read, because that finds their marks and units."""
    table = part.table
    mark = options.decimal or table.decimal
    outcome = part.outcome_columns_in_table if table.headerless_width else []
    return Conventions(
        options={name: value for name in KEPT_OPTIONS if (value := getattr(options, name))},
        mark=mark,
        marks={
            table.names[c]: own for c, own in table.marks.items() if own != mark and table.names[c]
        },
        units={table.names[c]: unit for c, unit in table.units.items() if table.names[c]},
        headerless_width=headerless.filled_width(table) if table.headerless_width else None,
        headerless_outcome=[table.names[column] for column in outcome],
        has_text_classes=part.outcome.form == "class" and _has_text_classes(part, labels),
    )


def _has_text_classes(part: _Part, labels: tuple[str, ...]) -> bool:
    column = part.outcome.columns[0]
    kind = part.outcome_table.cells(column).type
    # A file's 'true' should be written back as it is spelled, and not as Python's True.
    if labels == ("false", "true"):
        return not pa.types.is_boolean(kind)
    is_python_text = part.table.path is None and kind in (pa.string(), pa.large_string())
    return is_python_text or column in part.outcome_table.textual


def _test_request(train: Dataset, group_column: list[str]) -> Request:
    others = [*group_column, *([train.target] if train.target else [])]
    texts = partial(
        text_columns.in_new_rows, features=train.features, trained=train.conventions, others=others
    )
    return Request([feature.name for feature in train.features], texts)


def _test_tables(
    train: _Part, test: Any, request: Request, options: ReadOptions, is_pair: bool
) -> tuple[Table, Table]:
    """The table of the test rows' features, and the one that holds their outcome."""
    if is_pair:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("When y is given, test must be a pair: test=(X_test, y_test).")
        table = _read_table(test[0], options, "the test's X", request)
        return table, _vector(test[1], table.rows, "the test's y", test[0])[0]
    table = _read_table(test, options, "test", request)
    if (table.outcome is None) != (train.table.outcome is None):
        apart, other = (table, train.table) if table.outcome else (train.table, table)
        raise InputError(
            f"{apart.source} keeps what is to be predicted apart from its features, but "
            f"{other.source} does not. Save the training and the test rows in the same way."
        )
    if table.outcome is None:
        return table, table
    if table.outcome.shape == "lists" and train.outcome.form == "class":
        raise InputError(
            f"{table.source} is multi-label, but each row of {train.table.source} has one class. "
            f"To read both as multi-label, use --labels {table.outcome.name}."
        )
    return table, table.outcome.table


def _test_part(
    train: _Part, test: Any, request: Request, options: ReadOptions, *, is_pair: bool
) -> _Part:
    table, outcome_table = _test_tables(train, test, request, options, is_pair)
    headerless.require_same_width(table, train.table)
    trained = train.outcome_table
    is_lone_vector = outcome_table is not table and len(trained.names) == 1
    if trained.is_anonymous or outcome_table.is_anonymous or is_lone_vector:
        columns = train.outcome.columns
        if len(outcome_table.names) != len(trained.names):
            raise InputError(
                f"{outcome_table.source} has {len(outcome_table.names)} columns, but "
                f"{trained.source} has {len(trained.names)}. Give the same columns in both."
            )
    else:
        names = [trained.names[column] for column in train.outcome.columns]
        columns = outcome_table.find(names, trained.source)
    return _Part(table, outcome_table, Outcome(train.outcome.form, columns))


def _with_test_rows(train: Dataset, part: _Part, options: ReadOptions) -> Dataset:
    others = part.outcome_columns_in_table
    columns = feature_columns(part.table, train.features, "the training data", others)
    y, labels = read_outcome(part.outcome_table, part.outcome, options, known=train.labels)
    X, features = match_features(
        part.table, columns, train.features, options, train.conventions, extend=True
    )
    return replace(
        train,
        X=stack_rows(train.X, X),
        y=np.concatenate([train.y, y]),
        features=features,
        labels=labels,
        train_rows=len(train.y),
    )


def _groups(
    tables: list[Table], groups: Any, options: ReadOptions, source: Any
) -> np.ndarray | None:
    if groups is None:
        return None
    if isinstance(groups, str):
        return read_groups([(t, t.find([groups], "--groups")[0]) for t in tables], options)
    table, _ = _vector(groups, sum(table.rows for table in tables), "groups", source)
    if len(table.names) != 1:
        raise InputError(f"groups has {len(table.names)} columns. Give one value for each row.")
    return read_groups([(table, 0)], options)
