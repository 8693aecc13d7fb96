"""The rows to explain a model on, with their true classes or labels where the source has them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chainforest.data import Feature, ReadOptions
from chainforest.data.new_rows import warn_of_guesses
from chainforest.data.spelling import listed
from chainforest.data.table import Table
from chainforest.data.tables import headerless, parts
from chainforest.data.tables.parts import Part
from chainforest.data.tables.roles import Outcome
from chainforest.data.tables.targets import read_outcome, unlabelled_rows
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor


class Rows(NamedTuple):
    X: Any
    features: tuple[Feature, ...]
    y: np.ndarray | None


def read_rows_and_truth(
    model: Predictor, source: Any, y: Any, target: str | None, options: Any
) -> Rows:
    """Rows that cannot be scored are left out, with a warning."""
    named = target or model.target
    table, reading = model.reader.table(source, options, [named] if named else [])
    if y is not None and target is not None:
        raise InputError("Give y, or name its column with target, but not both.")
    part: Part | None
    if y is not None:
        part = _apart(model, table, parts.given_apart(y, table.rows, "y", source)[0])
    elif target is not None:
        part = Part(table, table, Outcome(_form(model), table.find([target], "--target")))
    elif table.outcome is not None:
        part = _apart(model, table, table.outcome.table)
    else:
        part = _in_columns(model, table)
    (X, features), truth = model.reader.matrix(table, reading), None
    if part and not _is_blank(part, reading):
        kept, truth = _truth(model, part, reading)
        X = X if len(kept) == table.rows else X[kept]
    warn_of_guesses(table)
    return Rows(X, features, truth)


def _form(model: Predictor) -> Any:
    """Of a single column."""
    return "class" if model.kind == "multi-class" else "tags"


def _apart(model: Predictor, table: Table, given: Table) -> Part:
    width, is_multi_label = len(given.names), model.kind == "multi-label"
    given.warnings = table.warnings
    if is_multi_label and all(given.position(name) is not None for name in model.labels):
        return Part(table, given, Outcome("labels", given.find(model.labels, "the model")))
    if is_multi_label and width == len(model.labels) and (width == 1 or given.is_anonymous):
        return Part(table, given, Outcome("labels", list(range(width))))
    if width > 1:
        wanted = f"the labels {listed(model.labels)}" if is_multi_label else "one class a row"
        raise InputError(f"{given.source} has {width} columns, but the model predicts {wanted}.")
    return Part(table, given, Outcome(_form(model), [0]))


def _in_columns(model: Predictor, table: Table) -> Part | None:
    # Without a header, a name is a position, which in a narrower file is another column's.
    if table.headerless_width and headerless.filled_width(table) != (
        model.conventions.headerless_width
    ):
        return None
    features = {feature.name for feature in model.encoder.features}
    target = model.target if model.target not in features else None
    if target and (column := table.position(target)) is not None:
        return Part(table, table, Outcome(_form(model), [column]))
    if model.kind == "multi-class" or table.is_anonymous:
        return None
    absent = [name for name in model.labels if name in features or table.position(name) is None]
    if not absent:
        return Part(table, table, Outcome("labels", table.find(model.labels, "the model")))
    if len(absent) < len(model.labels):
        table.warnings.append(
            f"{table.source} has some of the labels, but not {listed(absent)}, so none is used."
        )
    return None


def _is_blank(part: Part, reading: ReadOptions) -> bool:
    """As the target's column is in a file of rows to predict."""
    first = Outcome("class", part.outcome.columns[:1])
    return bool(unlabelled_rows(part.outcome_table, first, reading).all())


def _truth(model: Predictor, part: Part, reading: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that can be scored, and their y."""
    table = part.table
    dropping = replace(reading, unlabelled=reading.unlabelled or "drop")
    part = parts.labelled(part, dropping, model.labels)
    kept = np.arange(table.rows) if part.table.kept is None else np.flatnonzero(part.table.kept)
    y, names = read_outcome(part.outcome_table, part.outcome, reading, known=model.labels)
    if not (unseen := names[len(model.labels) :]):
        return kept, y
    is_known = y < len(model.labels)
    doubt = f"a class that the model does not know: {listed(unseen)}"
    advice = "If the model has it under another name, use --rename-classes."
    if not is_known.any():
        raise InputError(f"Every row of {table.source} has {doubt}. {advice}")
    # In place of the reader's last warning, which speaks of a run's test rows.
    table.warnings[-1] = f"{(~is_known).sum():,} rows were left out for {doubt}. {advice}"
    return kept[is_known], y[is_known]
