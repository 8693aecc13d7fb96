"""A model's parts, and its answers as arrays. `Model` adds what users call."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from chainforest.core import responses
from chainforest.core.abstaining.confidence import confidence
from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.decisions import Decision
from chainforest.core.outputs import Outputs, joined
from chainforest.core.target import Kind, Target
from chainforest.data import Conventions, Encoder, Feature
from chainforest.data.columns.embeddings.vectors import moved
from chainforest.data.columns.encoding.plain import without_texts
from chainforest.data.columns.encoding.raw import dtype_groups
from chainforest.data.dataset import EmbeddedFeature, embedder_of
from chainforest.data.limits import BLOCK_ROWS, block_rows
from chainforest.data.new_rows import RowReader
from chainforest.errors import InputError
from chainforest.models.expected import Expected
from chainforest.models.file.trust import is_ensemble, is_ours
from chainforest.models.ranges import Ranges
from chainforest.models.summaries import Summaries


@dataclass(frozen=True, eq=False)
class Predictor:
    """`labels` names the labels of a multi-label model, or the classes of the column `target`.

    `decision` is the rule that turns probabilities into labels, or None if the method decides.
    `metric` and the `positive` class are the run's, `trained_rows` has a digest of each training
    row, `ranges` bound the training rows' quantities, and `summaries` say how their columns were
    distributed. An older model may lack these five.

    `metric_settings` hold the costs, or describe a user's metric, whose module is imported only if
    it `trusts_code`. `expected` is the score that `fit` promised, and `provenance` says how the
    model was made.

    With `min_accuracy` it marks rows for review, by a cut that it chooses on its `evidence`.
    """

    method: str
    kind: Kind
    labels: tuple[str, ...]
    target: str | None
    encoder: Encoder
    estimator: Any
    conventions: Conventions = field(default_factory=Conventions)
    decision: Decision | None = None
    metric: str | None = None
    positive: str | None = None
    trained_rows: np.ndarray | None = field(default=None, repr=False)
    ranges: Ranges | None = field(default=None, repr=False)
    summaries: Summaries | None = field(default=None, repr=False)
    expected: Expected | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)
    metric_settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    trusts_code: bool = field(default=False, repr=False)
    min_accuracy: float | None = None
    evidence: Evidence | None = field(default=None, repr=False)

    @cached_property
    def reader(self) -> RowReader:
        encoder, raw = self.encoder, [feature.column for feature in self.encoder.raw]
        return RowReader(
            without_texts(encoder.features), self.conventions, raw, encoder.takes_only_raw
        )

    @cached_property
    def sources(self) -> np.ndarray:
        """For each column of X, the user's column that it comes from: a date has several."""
        sources = self.conventions.source_columns([f.name for f in self.encoder.features])
        return np.array(sources + [feature.column.source for feature in self.encoder.raw])

    @property
    def is_weighted(self) -> bool:
        return bool(self.provenance.get("reading", {}).get("is_weighted"))

    def answers(self, response: str, X: Any, features: Sequence[Feature]) -> np.ndarray:
        """To rows that have been read. `response` is `decisions`, `probabilities` or `scores`."""
        parts, places = self._by_block(partial(self._respond, response), X, features)
        return np.concatenate(parts)[places]

    def outputs(self, X: Any, features: Sequence[Feature]) -> Outputs:
        """Its decisions with all that says how sure they are, in as few passes as it allows."""
        parts, places = self._by_block(self._outputs, X, features)
        found = joined(parts).rows(places) if self.encoder.raw else joined(parts)
        if not self.decision:
            return found
        return replace(found, decisions=self.decided(getattr(found, self.decision.reads)))

    def confidence(self, X: Any, features: Sequence[Feature]) -> np.ndarray:
        """For a method that gives probabilities or scores."""
        found = confidence(self.outputs(X, features))
        assert found is not None
        return found

    def _by_block(
        self, answer: Callable[[Any], Any], X: Any, features: Sequence[Feature]
    ) -> tuple[list, Any]:
        """The answers in parts, and each row's place once those are joined."""
        groups = dtype_groups(X, features) if self.encoder.raw else []
        parts = (X[rows] for rows in groups) if groups else [X]
        places = np.argsort(np.concatenate(groups)) if groups else slice(None)
        size = BLOCK_ROWS if sparse.issparse(X) else block_rows(X.shape[1])
        blocks = (p[start : start + size] for p in parts for start in range(0, p.shape[0], size))
        as_codes = self._frameless_estimator is not None
        encoded = (self.encoder.transform(block, features, as_codes=as_codes) for block in blocks)
        try:
            return list(map(answer, encoded)), places
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            if not self.encoder.raw:
                raise
            # As a OneHotEncoder does at a category that it has not seen.
            raise InputError(f"The model's pipeline refuses these rows: {error}") from error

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

    @cached_property
    def _frameless_estimator(self) -> Any:
        """The estimator for rows without a data frame, or None if it needs one or takes none.

        Our boosted trees turn a frame back into codes, and predict four times as fast without it.
        """
        if not self.encoder.frame_:
            return None
        if not is_ensemble(self.estimator):
            return _taking_codes(self.estimator)
        members = [
            replace(m, estimator=_taking_codes(m.estimator)) if m.form == "frame" else m
            for m in self.estimator.members
        ]
        needs_frame = any(member.estimator is None for member in members)
        return None if needs_frame else replace(self.estimator, members=members)

    def _respond(self, response: str, X: Any) -> np.ndarray:
        target = Target(self.labels, self.kind == "multi-label")
        if response != "decisions" or self.decision is None:
            estimator = self._frameless_estimator or self.estimator
            return getattr(responses, response)(estimator, X, target)
        return self.decided(self._respond(self.decision.reads, X))

    def _outputs(self, X: Any) -> Outputs:
        estimator = self._frameless_estimator or self.estimator
        if is_ensemble(estimator):
            return estimator.outputs(X)
        target, sets = Target(self.labels, self.kind == "multi-label"), None
        if target.is_multi_label:
            from chainforest.predicting import likeliest_sets  # which other models never load

            sets = likeliest_sets(estimator, X, target)
        names = {"decisions", responses.richest_response(estimator)}
        said = {name: getattr(responses, name)(estimator, X, target) for name in names}
        return Outputs(**said, label_sets=sets)

    def decided(self, values: np.ndarray) -> np.ndarray:
        """By the decision rule, from the probabilities or scores that it reads."""
        assert self.decision
        blank = np.zeros(values.shape if self.kind == "multi-label" else len(values), np.int64)
        read: dict[str, Any] = {self.decision.reads: values}
        return self.decision.apply(Outputs(blank, **read))


def _taking_codes(estimator: Any) -> Any:
    can = is_ours(estimator) and hasattr(estimator, "taking_codes")
    return estimator.taking_codes() if can else None
