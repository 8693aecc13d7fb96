"""A fitted method with its preprocessing and its label names."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from chainforest.core.deciding.forms import AtLeast
from chainforest.core.decisions import checked_threshold
from chainforest.core.metrics import METRICS
from chainforest.data import ReadOptions
from chainforest.data.columns.parsing.values import KnownWords
from chainforest.data.options import all_but
from chainforest.data.spelling import listed
from chainforest.data.tables.class_values import class_values
from chainforest.errors import InputError
from chainforest.models.output import Output, with_warnings
from chainforest.models.predictor import Predictor
from chainforest.models.saving import model_path, save_model


class Model(Predictor):
    """Takes a file, a data frame, an array, a list of dicts, or one row as a dict or a Series.

    Named columns are matched by name. Keywords override the reading options used in training.
    """

    def predict(
        self,
        source: Any,
        *,
        keep: str | Iterable[str] | None = None,
        with_probabilities: bool = False,
        reasons: int = 0,
        as_list: bool = False,
        threshold: float | None = None,
        positive: Any = None,
        min_accuracy: float | str | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """A column of 0 and 1 for each label, or one column of classes named after the target.

        The source's columns in `keep` come first, as they were given. `with_probabilities` adds
        `p(CLASS)`, and `reasons=3` adds `reason_1` to `reason_3`: the largest `contributions`.
        `as_list` gives labels as one column of lists.

        Of two classes, `threshold` predicts the `positive` one, by default the run's, wherever
        `predict_proba` gives it at least that. It takes the place of the model's decision rule.

        With `min_accuracy`, by default the model's, `confidence` and `needs_review` follow the
        answer. The rows that need no review are that often right. 0 leaves both out.
        """
        asked = {"with_probabilities": with_probabilities, "reasons": reasons, "as_list": as_list}
        output = self.output(
            reading, threshold, positive, keep=keep, min_accuracy=min_accuracy, **asked
        )
        [table] = output.tables([self.reader.rows(source, reading, output.needs_given)])
        return table.set_axis(_index(source, len(table)))

    def predict_proba(
        self, source: Any, *, keep: str | Iterable[str] | None = None, **reading: Any
    ) -> pd.DataFrame:
        """A column of probabilities for each label or class, after the columns in `keep`."""
        output = self.output(reading, keep=keep, only_probabilities=True)
        [table] = output.tables([self.reader.rows(source, reading, output.needs_given)])
        return table.set_axis(_index(source, len(table)))

    def contributions(self, source: Any, *, label: Any = None, **reading: Any) -> pd.DataFrame:
        """Shapley values: a line for each `row`, `label` and `column`, or for a text each `word`.

        A row's `contribution`s add up to its `probability` less the `baseline`. They are of its
        predicted class or labels, unless `label` names one. `value` is the cell as it was given.
        """
        number = None if label is None else self._label_number(label, "label")
        output = self.output(reading, reasons=1, min_accuracy=0)
        [rows] = with_warnings(self, [self.reader.rows(source, reading, keeps_given=True)])
        return output.contributions(rows, number, _index(source, rows.table.rows))

    def output(
        self, reading: dict[str, Any], threshold: Any = None, positive: Any = None, **asked: Any
    ) -> Output:
        """What turns rows that have been read, whole or in blocks, into `predict`'s table."""
        if threshold is None and positive is not None:
            raise InputError("--positive names the class for --threshold. Give that too.")
        model = self if threshold is None else self.with_threshold(threshold, positive)
        return Output(model.with_embeddings(reading), self._classes, **asked)

    def explain(
        self,
        source: Any,
        y: Any = None,
        *,
        target: str | None = None,
        metric: Any = None,
        costs: Any = None,
        positive: Any = None,
        weights: str | None = None,
        sample_weight: Any = None,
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
        importance is how far the predictions move. Rows are weighted as in `evaluate`.

        `rows` and `columns` are the most to measure; by default they keep the work bounded. The
        table's `attrs` say what was measured. `quiet` hides the progress.
        """
        from chainforest.data.tables.weights import given_weights
        from chainforest.models.explaining.importance import Settings, importances
        from chainforest.models.explaining.rows import read_rows_and_truth

        settings = Settings(metric, costs, repeats, rows, columns, seed, quiet)
        number = self._positive_number(positive)
        model = self.with_embeddings(reading)
        weights = given_weights(weights, sample_weight)
        given = read_rows_and_truth(model, source, y, target, weights, reading)
        return importances(model, given, number, settings)

    def with_threshold(self, threshold: float, positive: Any = None) -> Self:
        """A copy that always decides as `predict` does with this `threshold`, also once saved.

        A score that was promised for the earlier decisions is dropped.
        """
        model = replace(self, decision=self._at_least(threshold, positive))
        if self.metric in METRICS and METRICS[self.metric].needs != "decisions":
            return model
        if self.metric_settings.get("response", "predict") != "predict":
            return model
        scores = dict.fromkeys(self.provenance.get("score_in_run", ()))
        provenance = {**self.provenance, **({"score_in_run": scores} if scores else {})}
        return replace(model, expected=None, provenance=provenance)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As one file, for `load_model` and the commands. It replaces nothing but a model."""
        save_model(self, model_path(path), {})

    def evaluate(
        self,
        source: Any,
        y: Any = None,
        *,
        against: Any = None,
        target: str | None = None,
        metric: Any = None,
        costs: Any = None,
        positive: Any = None,
        groups: Any = None,
        time: str | None = None,
        weights: str | None = None,
        sample_weight: Any = None,
        min_accuracy: float | str | None = None,
        keep_trained: bool = False,
        quiet: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Its scores on labelled rows: a column for each metric, and the interval of one.

        `against` is another model, a list of them or a dict by name; each adds a row and a paired
        test. Rows that a model was trained on are left out, unless `keep_trained`. The table's
        `attrs` have the `trained_rows`, the `drift` and a `summary`, which `quiet` keeps from
        being printed.
        """
        options = all_but(locals(), "self", "against", "quiet")
        from chainforest.models.evaluating.evaluation import evaluate
        from chainforest.models.evaluating.for_python import described_scores, named_models

        found = evaluate(named_models(self, against), **options)
        return described_scores(found, quiet)

    def _at_least(self, threshold: Any, positive: Any) -> AtLeast:
        self._require_two_classes("--threshold")
        threshold = checked_threshold(threshold)
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"--threshold needs probabilities, and {self.method} gives none.")
        if (number := self._positive_number(positive)) is None:
            raise InputError(
                "This model does not record which class is the positive one, so --threshold needs "
                f"--positive: one of {listed(self.labels)}."
            )
        return AtLeast(None, number, threshold)

    def _positive_number(self, asked: Any) -> int | None:
        if asked is None:
            return None if self.positive is None else self.labels.index(self.positive)
        self._require_two_classes("--positive")
        return self._label_number(asked, "--positive")

    def _label_number(self, asked: Any, flag: str) -> int:
        if (number := int(KnownWords(self.labels, ReadOptions()).positions([str(asked)])[0])) < 0:
            kind = "labels" if self.kind == "multi-label" else "classes"
            raise InputError(f"{flag} {asked} is not one of the {kind} {listed(self.labels)}.")
        return number

    def _require_two_classes(self, flag: str) -> None:
        if self.kind == "multi-label" or len(self.labels) != 2:
            found = "predicts labels" if self.kind == "multi-label" else f"has {len(self.labels)}"
            raise InputError(f"{flag} is for a model of two classes, but this one {found}.")

    @cached_property
    def _classes(self) -> tuple[np.ndarray, list[str]]:
        return class_values(self.labels, self.conventions)


def _index(source: Any, n_rows: int) -> pd.Index:
    keeps_index = isinstance(source, pd.DataFrame) and len(source) == n_rows
    return source.index if keeps_index else pd.RangeIndex(n_rows)
