"""The table that `predict` gives: kept columns, answers, marks, probabilities and reasons."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from chainforest.core.abstaining.confidence import confidence
from chainforest.data import ReadingWarning
from chainforest.data.given import kept_columns
from chainforest.data.new_rows import NewRows
from chainforest.data.spelling import quoted
from chainforest.data.table import repeated_name
from chainforest.data.tallies import Tallies
from chainforest.errors import InputError
from chainforest.models.abstaining import Abstention, abstention_of
from chainforest.models.explaining.reasons import Reasons, explained_labels
from chainforest.models.explaining.shapley import Explainer
from chainforest.models.predictor import Predictor

# In the attrs of predictions: how the training file wrote a class that Python prints otherwise,
# and how many of the first columns were kept. The class comes next.
SPELLINGS, KEPT = "spellings", "kept"
MARKS = ("confidence", "needs_review")
MOST_REASONS = 100  # each is a column, whether or not a row has so many


def with_warnings(model: Predictor, blocks: Iterable[NewRows]) -> Iterator[NewRows]:
    """The blocks, and after the last one a warning of each guess and of rows out of range."""
    guesses, n_rows = Tallies(), 0
    outside: Any = 0
    for rows in blocks:
        guesses.add(rows.table.warnings)
        n_rows += rows.table.rows
        outside += model.ranges.tally(rows.X) if model.ranges else 0
        yield rows
    said = guesses.said(n_rows)
    if model.ranges:
        features, conventions = model.encoder.features, model.conventions
        said.append(model.ranges.warning_of(outside, n_rows, features, conventions) or "")
    for warning in filter(None, said):
        warnings.warn(warning, ReadingWarning, stacklevel=3)


@dataclass(frozen=True, eq=False)
class Output:
    """`classes` are as values and as spelled."""

    model: Predictor
    classes: tuple[np.ndarray, list[str]]
    keep: str | Iterable[str] | None = None
    only_probabilities: bool = False
    with_probabilities: bool = False
    reasons: int = 0
    as_list: bool = False
    min_accuracy: Any = None
    # Called as each row gets its reasons, which take far longer than the rest.
    after_row: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        model, count = self.model, self.reasons
        is_whole = isinstance(count, Integral) and not isinstance(count, bool)
        if not (is_whole and 0 <= count <= MOST_REASONS):
            raise InputError(f"--reasons takes a count from 0 to {MOST_REASONS}, not {count!r}.")
        if self.as_list and model.kind != "multi-label":
            raise InputError("--as-list is for a model of labels, but this one predicts a class.")
        if self._needs_probabilities and not hasattr(model.estimator, "predict_proba"):
            need = ", which reasons need" if count else ""
            raise InputError(f"{model.method} gives no probabilities{need}.")
        self._require_distinct(self._names, "Leave out the flag that adds it.")

    @property
    def needs_given(self) -> bool:
        """Whether the source's cells are shown, and so must be read as they are spelled."""
        return self.keep is not None or self.reasons > 0

    def tables(self, blocks: Iterable[NewRows]) -> Iterator[pd.DataFrame]:
        """One for each block. The warnings about them all come last."""
        if self._abstention and not self._abstention.expected:
            warnings.warn(str(self._abstention), stacklevel=3)
        return map(self._table, with_warnings(self.model, blocks))

    def _table(self, rows: NewRows) -> pd.DataFrame:
        kept = {} if self.keep is None else kept_columns(rows.table, self.keep)
        self._require_distinct([*kept, *self._names], "Take it out of --keep, or rename it.")
        parts = [pd.DataFrame(kept)] if kept else []
        if self._abstention:
            found = self.model.outputs(rows.X, rows.features)
            predicted, probabilities = found.decisions.astype(np.int64), found.probabilities
            sure = confidence(found)
            assert sure is not None
            marks = zip(MARKS, (sure, sure < self._abstention.cut), strict=True)
            parts += [self._as_named(predicted), pd.DataFrame(dict(marks))]
        else:
            probabilities = self._probabilities(rows) if self._needs_probabilities else None
            if not self.only_probabilities:
                predicted = self._predicted(rows, probabilities)
                parts.append(self._as_named(predicted))
        if self.only_probabilities or self.with_probabilities:
            parts.append(pd.DataFrame(probabilities, copy=False))
        if self.reasons and probabilities is not None:
            chosen = explained_labels(predicted, probabilities)
            said = []
            for row in Reasons(self._explainer, rows, probabilities, chosen).in_words(self.reasons):
                said.append(row)
                self.after_row()
            parts.append(pd.DataFrame(said, dtype="str"))
        table = parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)
        table.columns = pd.Index([*kept, *self._names])
        if kept:
            table.attrs[KEPT] = len(kept)
        if self.model.kind == "multi-class" and not self.only_probabilities:
            pairs = zip(*self.classes, strict=True)
            if spellings := {str(value): text for value, text in pairs if str(value) != text}:
                table.attrs[SPELLINGS] = spellings
        return table

    def contributions(self, rows: NewRows, label: int | None, index: Any) -> pd.DataFrame:
        probabilities = self._probabilities(rows)
        if label is None:
            chosen = explained_labels(self._predicted(rows, probabilities), probabilities)
        else:
            chosen = [np.array([label])] * len(probabilities)
        is_class = self.model.kind == "multi-class"
        labels = self.classes[0] if is_class else np.array(self.model.labels, object)
        return Reasons(self._explainer, rows, probabilities, chosen).table(labels, index)

    @cached_property
    def _names(self) -> list[str]:
        model = self.model
        if self.only_probabilities or (model.kind == "multi-label" and not self.as_list):
            names = list(model.labels)
        else:
            names = [model.target or ("labels" if self.as_list else "class")]
        for name in MARKS if self._abstention else ():
            while name in names:  # a label, or the target, may be called that too
                name += "_"
            names.append(name)
        if self.with_probabilities:
            names += [f"p({label})" for label in model.labels]
        return names + [f"reason_{number + 1}" for number in range(self.reasons)]

    @cached_property
    def _abstention(self) -> Abstention | None:
        return None if self.only_probabilities else abstention_of(self.model, self.min_accuracy)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.model)

    @property
    def _needs_probabilities(self) -> bool:
        return any([self.only_probabilities, self.with_probabilities, self.reasons])

    @staticmethod
    def _require_distinct(names: list[str], remedy: str) -> None:
        if (name := repeated_name(names)) is not None:
            raise InputError(
                f"The predictions would have two columns named {quoted(name)}. {remedy}"
            )

    def _probabilities(self, rows: NewRows) -> np.ndarray:
        return self.model.answers("probabilities", rows.X, rows.features)

    def _predicted(self, rows: NewRows, probabilities: np.ndarray | None) -> np.ndarray:
        rule = self.model.decision
        if probabilities is not None and rule and rule.reads == "probabilities":
            return self.model.decided(probabilities).astype(np.int64)
        return self.model.answers("decisions", rows.X, rows.features).astype(np.int64)

    def _as_named(self, predicted: np.ndarray) -> pd.DataFrame:
        if self.model.kind == "multi-class":
            return pd.DataFrame(self.classes[0].take(predicted), copy=False)
        if not self.as_list:
            return pd.DataFrame(predicted, copy=False)
        labels = np.array(self.model.labels, object)
        return pd.Series([labels[row].tolist() for row in predicted > 0], dtype=object).to_frame()
