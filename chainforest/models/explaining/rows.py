"""The rows to explain a model on, with their true classes or labels where the source has them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chainforest.data import Feature, ReadOptions
from chainforest.data.new_rows import warn_of_guesses
from chainforest.data.spelling import listed
from chainforest.data.tables import parts
from chainforest.data.tables.parts import Part
from chainforest.data.tables.targets import read_outcome
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor
from chainforest.models.truth import find_truth, is_blank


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
    part = find_truth(model, table, source, y, target)
    (X, features), truth = model.reader.matrix(table, reading), None
    if part and not is_blank(part, reading):
        kept, truth = _truth(model, part, reading)
        X = X if len(kept) == table.rows else X[kept]
    warn_of_guesses(table)
    return Rows(X, features, truth)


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
