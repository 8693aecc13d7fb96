"""A fitted method with its preprocessing and its label names."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from chainforest.data import Conventions, Encoder, read_rows
from chainforest.data.columns.embeddings.vectors import moved
from chainforest.data.columns.encoder import Encoders
from chainforest.data.dataset import EmbeddedFeature, embedder_of
from chainforest.data.tables.class_values import typed_classes
from chainforest.errors import InputError
from chainforest.models.encoder_file import without_texts
from cluster import responses
from reports.analysis.decisions import Decision
from reports.analysis.outputs import Outputs

ROWS_AT_ONCE = 2**16
# In the attrs of predictions: how the training file wrote a class that Python prints otherwise.
SPELLINGS = "spellings"


@dataclass(frozen=True, eq=False)
class Model:
    """Takes a file, a data frame, an array, a list of dicts, or one row as a dict or a Series.

    Named columns are matched by name. Keywords override the reading options used in training.
    `labels` names the labels of a multi-label model, or the classes of the column `target`.
    `decision` is the rule that turns probabilities into labels, or None for the method's own.
    """

    method: str
    kind: str
    labels: tuple[str, ...]
    target: str | None
    encoder: Encoder | Encoders
    estimator: Any
    conventions: Conventions = field(default_factory=Conventions)
    decision: Decision | None = None

    def predict(self, source: Any, **reading: Any) -> pd.DataFrame:
        """A column of 0 and 1 for each label, or one column of classes named after the target."""
        predicted = self._apply(self._decisions, source, reading).astype(np.int64)
        if self.kind == "multi-label":
            return _frame(predicted, self.labels, source)
        classes, written = self._classes()
        frame = _frame(classes[predicted], (self.target or "class",), source)
        if spellings := {str(c): w for c, w in zip(classes, written, strict=True) if str(c) != w}:
            frame.attrs[SPELLINGS] = spellings
        return frame

    def predict_proba(self, source: Any, **reading: Any) -> pd.DataFrame:
        """A column of probabilities for each label or class."""
        if not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.method} gives no probabilities.")
        probabilities = self._apply(self._probabilities, source, reading)
        return _frame(probabilities, self.labels, source)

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

    @property
    def _target(self) -> responses.Target:
        return responses.Target(len(self.labels), self.kind == "multi-label")

    def _probabilities(self, X: Any) -> np.ndarray:
        return responses.probabilities(self.estimator, X, self._target)

    def _decisions(self, X: Any) -> np.ndarray:
        if self.decision is None:
            return responses.decisions(self.estimator, X, self._target)
        reads = self.decision.reads
        values = getattr(responses, reads)(self.estimator, X, self._target)
        blank = np.zeros(values.shape if self._target.is_multi_label else len(values), np.int64)
        return self.decision.apply(Outputs(blank, **{reads: values}))

    def _apply(self, compute: Any, source: Any, reading: dict[str, Any]) -> np.ndarray:
        X, features = read_rows(
            source, without_texts(self.encoder.features), self.conventions, **reading
        )
        encoder = self._encoder_for(reading.get("embeddings"))
        blocks = gen_batches(X.shape[0], ROWS_AT_ONCE)
        encoded = (encoder.transform(X[rows], features) for rows in blocks)
        return np.concatenate([compute(block) for block in encoded])

    def _encoder_for(self, embeddings: Any) -> Encoder | Encoders:
        """`embeddings` says where the embedding model is now, if not where it was in training."""
        if embeddings is None:
            return self.encoder
        if (embedder := embedder_of(self.encoder.features)) is None:
            raise InputError("This model was trained without embeddings. Leave out --embeddings.")
        embedder = moved(embedder, os.fspath(embeddings))
        return self.encoder.with_features(
            [
                EmbeddedFeature.of(f, embedder) if isinstance(f, EmbeddedFeature) else f
                for f in self.encoder.features
            ]
        )


def _frame(values: np.ndarray, columns: tuple[str, ...], source: Any) -> pd.DataFrame:
    keeps_index = isinstance(source, pd.DataFrame) and len(source) == len(values)
    return pd.DataFrame(values, source.index if keeps_index else None, list(columns))
