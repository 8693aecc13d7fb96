"""What a model prepares once, so that each prediction does only the work of its own rows."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context

from chainforest.core import responses
from chainforest.core.decisions import Decision
from chainforest.core.outputs import Outputs
from chainforest.data import Encoder, Feature
from chainforest.data.columns.embeddings.vectors import moved
from chainforest.data.columns.encoding.encoder import Encoders
from chainforest.data.dataset import EmbeddedFeature, embedder_of
from chainforest.errors import InputError
from chainforest.models.file.trust import is_ensemble, is_ours

ROWS_AT_ONCE = 2**16
# In the attrs of predictions: how the training file wrote a class that Python prints otherwise.
SPELLINGS = "spellings"


@dataclass(frozen=True, eq=False)
class Predictor:
    """From rows that have been read to a model's answers, as arrays."""

    encoder: Encoder | Encoders
    estimator: Any
    target: responses.Target
    decision: Decision | None

    @classmethod
    def of(
        cls,
        encoder: Encoder | Encoders,
        estimator: Any,
        target: responses.Target,
        decision: Decision | None,
    ) -> Self:
        return cls(*_without_frames(encoder, estimator), target, decision)

    def answers(self, response: str, X: Any, features: Sequence[Feature]) -> np.ndarray:
        """`response` is `decisions`, `probabilities` or `scores`."""
        blocks = (X[start : start + ROWS_AT_ONCE] for start in range(0, X.shape[0], ROWS_AT_ONCE))
        encoded = (self.encoder.transform(block, features) for block in blocks)
        # scikit-learn's helpers would check their own arguments at every call.
        with config_context(skip_parameter_validation=True):
            return np.concatenate([self._answers(response, block) for block in encoded])

    def with_embeddings(self, reading: Mapping[str, Any]) -> Self:
        """The option `embeddings` says where that model is now, if not where it was in training."""
        if (place := reading.get("embeddings")) is None:
            return self
        if (embedder := embedder_of(self.encoder.features)) is None:
            raise InputError("This model was trained without embeddings. Leave out --embeddings.")
        embedder = moved(embedder, os.fspath(place), reading.get("embedding_prompt"))
        features = [
            EmbeddedFeature.of(f, embedder) if isinstance(f, EmbeddedFeature) else f
            for f in self.encoder.features
        ]
        return replace(self, encoder=self.encoder.with_features(features))

    def _answers(self, response: str, X: Any) -> np.ndarray:
        if response != "decisions" or self.decision is None:
            return getattr(responses, response)(self.estimator, X, self.target)
        values = self._answers(reads := self.decision.reads, X)
        blank = np.zeros(values.shape if self.target.is_multi_label else len(values), np.int64)
        return self.decision.apply(Outputs(blank, **{reads: values}))


def _without_frames(encoder: Encoder | Encoders, estimator: Any) -> tuple[Encoder | Encoders, Any]:
    """Our boosted trees turn their data frame back into codes. This pair predicts without one."""
    if isinstance(encoder, Encoder):
        if encoder.frame_ is not None and _takes_codes(estimator):
            return encoder.giving_codes(), estimator.taking_codes()
    elif is_ensemble(estimator) and "frame" in encoder.by_form:
        framed = [own for own in estimator.members if own.form == "frame"]
        if encoder.by_form["frame"].frame_ and all(_takes_codes(own.estimator) for own in framed):
            members = [
                replace(own, estimator=own.estimator.taking_codes()) if own in framed else own
                for own in estimator.members
            ]
            encoders = Encoders(own.giving_codes() for own in encoder.by_form.values())
            return encoders, replace(estimator, members=members)
    return encoder, estimator


def _takes_codes(estimator: Any) -> bool:
    return is_ours(estimator) and hasattr(estimator, "taking_codes")


class Answers:
    """Makes data frames with given columns. With `values`, a cell is a position among those."""

    def __init__(
        self,
        columns: tuple[str, ...],
        values: np.ndarray | None = None,
        spellings: dict[str, str] | None = None,
    ) -> None:
        self.columns, self.spellings = pd.Index(columns), spellings
        # Left to each frame, strings would be turned into pandas' own type every time.
        is_text = values is not None and values.dtype.kind == "U"
        self.values = pd.Series(values).array if is_text else values

    def frame(self, cells: np.ndarray, source: Any) -> pd.DataFrame:
        keeps_index = isinstance(source, pd.DataFrame) and len(source) == len(cells)
        index = source.index if keeps_index else pd.RangeIndex(len(cells))
        shown = cells if self.values is None else self.values.take(cells)
        frame = pd.DataFrame(shown, index, self.columns.view(), copy=False)
        if self.spellings:
            frame.attrs[SPELLINGS] = dict(self.spellings)
        return frame
