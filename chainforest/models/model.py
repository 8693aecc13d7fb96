"""A fitted method with its preprocessing and its label names."""

import os
import re
import warnings
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from chainforest.data import ReadingWarning, ReadOptions
from chainforest.data.columns.parsing.values import KnownWords
from chainforest.data.spelling import listed
from chainforest.data.tables.class_values import typed_classes
from chainforest.errors import InputError
from chainforest.models.predictor import Predictor
from chainforest.models.saving import model_path, save_model

# In the attrs of predictions: how the training file wrote a class that Python prints otherwise.
SPELLINGS = "spellings"


class Model(Predictor):
    """Takes a file, a data frame, an array, a list of dicts, or one row as a dict or a Series.

    Named columns are matched by name. Keywords override the reading options used in training.
    """

    def predict(
        self, source: Any, *, threshold: float | None = None, positive: Any = None, **reading: Any
    ) -> pd.DataFrame:
        """A column of 0 and 1 for each label, or one column of classes named after the target.

        Of two classes, `threshold` predicts the `positive` one, by default the run's, wherever
        `predict_proba` gives it at least that. It takes the place of the model's decision rule.
        """
        if threshold is not None:
            number = self._class_above(threshold, positive)
            probabilities = self._answers("probabilities", source, reading)[:, number]
            # As a Python float it takes the probabilities' precision, so 0.7 reaches 0.7.
            is_above = probabilities >= float(threshold)
            return self._class_frame(np.where(is_above, number, 1 - number), source)
        if positive is not None:
            raise InputError("--positive names the class for --threshold. Give that too.")
        predicted = self._answers("decisions", source, reading).astype(np.int64)
        if self.kind == "multi-label":
            return _frame(predicted, self.labels, source)
        return self._class_frame(predicted, source)

    def predict_proba(self, source: Any, **reading: Any) -> pd.DataFrame:
        """A column of probabilities for each label or class."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.method} gives no probabilities.")
        return _frame(self._answers("probabilities", source, reading), self.labels, source)

    def explain(
        self,
        source: Any,
        y: Any = None,
        *,
        target: str | None = None,
        metric: str | None = None,
        positive: Any = None,
        repeats: int = 5,
        rows: int | None = None,
        columns: int | None = None,
        seed: int = 0,
        quiet: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Permutation importance: each `feature`, its `importance` and its `spread`, highest first.

        That is what shuffling the column costs in the `metric`, by default the run's. The truth is
        `y`, the column `target`, or the columns that the model predicts. Without it, the
        importance is how far the predictions move.

        `rows` and `columns` are the most to measure; by default they keep the work bounded. The
        table's `attrs` say what was measured. `quiet` hides the progress.
        """
        from chainforest.models.explaining.importance import Settings, importances
        from chainforest.models.explaining.rows import read_rows_and_truth

        settings = Settings(metric, repeats, rows, columns, seed, quiet)
        number = self._positive_number(positive)
        model = self.with_embeddings(reading)
        given = read_rows_and_truth(model, source, y, target, reading)
        return importances(model, given, number, settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As one file, for `load_model` and the commands. It replaces nothing but a model."""
        save_model(self, model_path(path), {})

    def _class_above(self, threshold: Any, positive: Any) -> int:
        self._require_two_classes("--threshold")
        is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
        if not (is_number and 0 <= threshold <= 1):
            raise InputError(f"--threshold takes a probability from 0 to 1, not {threshold!r}.")
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"--threshold needs probabilities, and {self.method} gives none.")
        if (number := self._positive_number(positive)) is None:
            raise InputError(
                "This model does not record which class is the positive one, so --threshold needs "
                f"--positive: one of {listed(self.labels)}."
            )
        return number

    def _positive_number(self, asked: Any) -> int | None:
        if asked is None:
            return None if self.positive is None else self.labels.index(self.positive)
        self._require_two_classes("--positive")
        if (number := int(KnownWords(self.labels, ReadOptions()).positions([str(asked)])[0])) < 0:
            raise InputError(f"--positive {asked} is not one of the classes {listed(self.labels)}.")
        return number

    def _require_two_classes(self, flag: str) -> None:
        if self.kind == "multi-label" or len(self.labels) != 2:
            found = "predicts labels" if self.kind == "multi-label" else f"has {len(self.labels)}"
            raise InputError(f"{flag} is for a model of two classes, but this one {found}.")

    def _class_frame(self, numbers: np.ndarray, source: Any) -> pd.DataFrame:
        classes, written = self._classes
        frame = _frame(classes.take(numbers), [self.target or "class"], source)
        if spellings := {str(c): w for c, w in zip(classes, written, strict=True) if str(c) != w}:
            frame.attrs[SPELLINGS] = spellings
        return frame

    @cached_property
    def _classes(self) -> tuple[np.ndarray, list[str]]:
        """The classes as the training column's values, and as its file spelled them."""
        written = [self.conventions.class_spellings.get(name, name) for name in self.labels]
        class_type = self.conventions.class_type
        if class_type is None and not self.conventions.has_text_classes:  # as in format 1
            if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in self.labels):
                class_type = "int64"
            elif self.labels in (("false", "true"), ("False", "True")):
                class_type, written = "bool", ["False", "True"]
        values = typed_classes(written, class_type) if class_type else None
        return np.array(written) if values is None else values, written

    def _answers(self, response: str, source: Any, reading: dict[str, Any]) -> np.ndarray:
        X, features = self.reader.read(source, reading)
        if self.ranges and (warning := self.ranges.warning(X, features, self.conventions)):
            warnings.warn(warning, ReadingWarning, stacklevel=3)
        return self.with_embeddings(reading).answers(response, X, features)


def _frame(cells: np.ndarray, columns: Sequence[str], source: Any) -> pd.DataFrame:
    keeps_index = isinstance(source, pd.DataFrame) and len(source) == len(cells)
    return pd.DataFrame(cells, source.index if keeps_index else None, list(columns), copy=False)
