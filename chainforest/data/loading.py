"""From a path, a catalogue name or Python objects to a Dataset."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from chainforest.data import catalogue
from chainforest.data.building import build_dataset
from chainforest.data.catalogue.built_in import BUILT_IN
from chainforest.data.catalogue.names import resolve
from chainforest.data.columns.embeddings.vectors import with_embeddings
from chainforest.data.dataset import Dataset
from chainforest.data.diagnostics.checks import find_warnings
from chainforest.data.diagnostics.doubts import column_doubts, given_split_doubts
from chainforest.data.formats.arff import split_advice
from chainforest.data.formats.binary_file import plain_name
from chainforest.data.limits import within_memory
from chainforest.data.options import as_list, read_options
from chainforest.data.tables.parts import Part
from chainforest.data.tables.renaming import warn_of_unused_renames
from chainforest.data.tables.roles import Roles
from chainforest.data.tables.source_rows import SourceRows
from chainforest.data.tables.targets import read_codes
from chainforest.data.tables.weights import given_weights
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
    drop = drop if isinstance(drop, str) else as_list(drop) or None
    roles, entry = Roles(labels, target, groups, drop, time, weights, fold_column), None
    if isinstance(source, str | os.PathLike):
        (named := resolve(source)).refuse_unless_data()
        if named.meaning == "built-in":
            given = {"y": y, "test": test, **vars(roles), **options}
            named.refuse_reading_options(key for key, value in given.items() if value is not None)
            return replace(BUILT_IN[named.name].make(), name=name or named.name)
        if named.meaning == "catalogue":
            entry = catalogue.CATALOGUE[named.name]
            source, *others = _catalogue_files(entry, data_dir)
            test = others[0] if test is None and entry.test and others else test
            roles = replace(roles, drop=[*entry.drop, *as_list(drop)])
            if labels is None and target is None and y is None:
                roles = replace(roles, labels=entry.labels, target=entry.target)
    if y is not None and (labels is not None or target is not None):
        raise InputError("Give y, or name its columns with labels or target, but not both.")
    if not isinstance(fold_column, str | None):
        raise InputError("fold_column names a column. Give other folds to run or fit as folds=.")
    return _load(SourceRows(source, y, test, roles, reading), entry, name, data_dir)


def _load(
    rows: SourceRows, entry: catalogue.Entry | None, name: str | None, data_dir: Any
) -> Dataset:
    table, options = rows.train.table, rows.options
    dataset, kept_ids = build_dataset(rows, entry.mended if entry else {})
    name = name or (entry.name if entry else _name_of(table.path, rows.test is not None))
    dataset = replace(dataset, name=name)
    if rows.test is None and entry is None:
        table.warnings += split_advice(table)
    elif rows.test is None and entry and entry.train_rows:
        train_rows = int(table.is_kept[: entry.train_rows].sum())
        dataset = replace(dataset, train_rows=train_rows, first_test_row=entry.train_rows)
    outcomes = [(part.outcome_table, part.outcome.columns[0]) for part in rows.parts]
    warn_of_unused_renames(outcomes, options)
    if options.embeddings:
        cache_folder = catalogue.cache_folder(data_dir) / "embeddings"
        features = with_embeddings(
            dataset.features, options.embeddings, cache_folder, options.embedding_prompt
        )
        dataset = replace(dataset, features=features)
    dataset = _with_warnings(dataset, rows.parts, kept_ids)
    if rows.roles.fold_column is None:
        return dataset
    folds = read_codes([(table, rows.role_columns["--fold-column"])], options, "fold")
    return with_fold_column(dataset, rows.roles.fold_column, *folds)


def _with_warnings(dataset: Dataset, parts: Sequence[Part], kept_ids: list[int]) -> Dataset:
    noted = [w for part in parts for t in (part.table, part.outcome_table) for w in t.warnings]
    doubts = column_doubts(dataset, kept_ids)
    warnings = [*noted, *find_warnings(dataset, kept_ids), *doubts, *given_split_doubts(dataset)]
    return replace(dataset, warnings=tuple(dict.fromkeys(map(str, warnings))), doubts=tuple(doubts))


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
