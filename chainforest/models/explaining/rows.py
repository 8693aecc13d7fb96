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
from chainforest.data.tables.weights import WeightReader
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor
from chainforest.models.truth import chosen_column, find_truth, is_blank, recorded_columns


class Rows(NamedTuple):
    X: Any
    features: tuple[Feature, ...]
    y: np.ndarray | None
    weights: np.ndarray | None


def read_rows_and_truth(
    model: Predictor, source: Any, y: Any, target: str | None, weights: Any, options: Any
) -> Rows:
    """Rows that cannot be scored, or have the weight 0, are left out with a warning.

    `weights` is a column or values. By default it is the model's column, if the rows have that.
    """
    named = target or model.target
    table, reading = model.reader.table(source, options, [named] if named else [])
    part = find_truth(model, table, source, y, target)
    (X, features), truth = model.reader.matrix(table, reading), None
    kept = np.arange(table.rows)
    if part and not is_blank(part, reading):
        kept, truth = _truth(model, part, reading)
    weights = chosen_column(weights, recorded_columns({"": model}, "weights"), table)
    reader = WeightReader(weights, source, reading)
    has_weight = reader.weighed(table).is_kept[kept]
    kept, truth = kept[has_weight], None if truth is None else truth[has_weight]
    if not len(kept):
        raise InputError(f"Every row of {table.source} that can be scored has the weight 0.")
    warn_of_guesses(table)
    return Rows(X if len(kept) == table.rows else X[kept], features, truth, reader.of_rows(kept))


def _truth(model: Predictor, part: Part, reading: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that can be scored, and their y."""
    table = part.table
    dropping = replace(reading, unlabelled=reading.unlabelled or "drop")
    part = parts.labelled(part, dropping, model.labels)
    kept = np.flatnonzero(part.table.is_kept)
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
