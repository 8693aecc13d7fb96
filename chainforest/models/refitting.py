"""Fit a method of a run again, on all the rows. An ensemble refits the members that it kept."""

import json
import pkgutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from chainforest.core.decisions import Decision
from chainforest.core.outputs import rarer_class
from chainforest.data import Dataset, Encoder
from chainforest.data.columns.encoding.encoder import Encoders
from chainforest.data.columns.encoding.rare_categories import (
    with_placeholders,
    without_rare_categories,
)
from chainforest.data.dataset import Feature, embedding_on_cpu
from chainforest.devices import replace_auto
from chainforest.ensemble.classes import ClassCombination
from chainforest.ensemble.labels import LabelCombination
from chainforest.ensemble.model import Ensemble, Member
from chainforest.ensemble.packing import unpacked
from chainforest.errors import InputError
from chainforest.experiment import MethodEntry
from chainforest.models.archive import VersionWarning
from chainforest.models.file.skops_io import skops_io
from chainforest.models.model import Model
from chainforest.models.ranges import Ranges
from chainforest.models.trained_rows import row_digests
from chainforest.running.estimators.contenders import Contender, make_contender
from chainforest.running.plan.goals import has_two_classes
from chainforest.running.storage.fits import stored_combination
from reports.analysis.exported import choose_result
from reports.store.folder import RunFolder


@dataclass(frozen=True, eq=False)
class Refit:
    """A row of the leaderboard, and all that fitting its method again needs.

    `entry` gives a method's entry by its name, or refuses to. `place` is the run's folder, and
    `revisions` are the methods' when it ran.
    """

    chosen: dict[str, Any]
    entry: Callable[[str], MethodEntry]
    data: Dataset
    results: pd.DataFrame
    trials: pd.DataFrame
    seed: int
    place: str
    revisions: dict[str, dict[str, int]]

    def model(self) -> tuple[Model, dict[str, Any]]:
        """The model, and its tuned parameters."""
        data, name = self.data, self.chosen["method"]
        result = choose_result(self.results, self.trials, self.chosen)
        encoder: Encoder | Encoders
        if pd.notna(result["ensemble"]):
            encoder, estimator, params = self._ensemble(result)
        else:
            contender, params = self._contender(name), json.loads(result["params"])
            encoder = Encoder(self._features([contender]), contender.form).fit(data.X, data.y)
            estimator = self._fitted(contender, params, encoder.transform(data.X))
        rule = None if pd.isna(result["decision"]) else json.loads(result["decision"])
        decision = Decision.from_json(rule, len(data.labels)) if rule else None
        model = model_of(name, data, encoder, estimator)
        metric, positive = self.chosen["metric"], self._positive()
        return replace(model, decision=decision, metric=metric, positive=positive), params

    def _positive(self) -> str | None:
        if pd.notna(self.chosen["positive"]):
            return str(self.chosen["positive"])
        # A run of format 1 names none.
        return self.data.labels[rarer_class(self.data.y)] if has_two_classes(self.data) else None

    def _ensemble(self, result: pd.Series) -> tuple[Encoders, Ensemble, dict[str, Any]]:
        """The combination and the members' parameters are those of one split."""
        data, summary = self.data, json.loads(result["ensemble"])
        if (content := stored_combination(folder := RunFolder(self.place), summary)) is None:
            raise InputError(
                f"{folder.location.shown}/store lacks what {result['method']} has learned. Repeat "
                "the run to restore it."
            )
        contenders = [self._contender(own["method"]) for own in summary["members"]]
        params = {own["method"]: own["params"] for own in summary["members"]}
        forms = [contender.form for contender in contenders]
        encoders = Encoders.fit(self._features(contenders), forms, data.X, data.y)
        X, is_multi_label = encoders.transform(data.X), data.kind == "multi-label"
        members = [
            Member(own.name, own.form, self._fitted(own, params[own.name], X[own.form].copy()))
            for own in contenders
        ]
        combination = unpacked(LabelCombination if is_multi_label else ClassCombination, content)
        tuned = {name: own for name, own in params.items() if own}
        return encoders, Ensemble(members, combination, len(data.labels), is_multi_label), tuned

    def _features(self, contenders: list[Contender]) -> tuple[Feature, ...]:
        refuses_gpu = all(contender.hardware.gpu is False for contender in contenders)
        return embedding_on_cpu(self.data.features) if refuses_gpu else self.data.features

    def _contender(self, name: str) -> Contender:
        data = self.data
        contender = make_contender(self.entry(name), data.kind, data.labels, data.has_text)
        assert contender, "it has results on this data"
        has_other_input = contender.has_other_input_since(self.revisions, data)
        if has_other_input or contender.is_revised_since(self.revisions):
            warnings.warn(
                f"{name}{' or its input' * has_other_input} has changed since this run, so the "
                "model is not the one that was scored. Repeat the run to score it as it is now.",
                VersionWarning,
                stacklevel=5,
            )
        return contender

    def _fitted(self, contender: Contender, params: dict[str, Any], X: Any) -> Any:
        estimator, name = contender.build(self.seed, params), contender.name
        if contender.hardware.gpu is False:
            replace_auto(estimator, "cpu")
        if self.entry(name).holds_objects:
            _check_names(estimator, name)
        try:
            estimator.fit(X, self.data.y.astype(np.int64))
        except (ValueError, MemoryError) as error:
            raise InputError(f"{name} cannot be refitted on all the rows: {error}") from None
        return estimator


def model_of(method: str, data: Dataset, encoder: Encoder | Encoders, estimator: Any) -> Model:
    """The model of an encoder and an estimator that were fitted on all of `data`."""
    return Model(
        method,
        data.kind,
        data.labels,
        data.target,
        encoder.with_features(with_placeholders(encoder.features, data.X)),
        estimator,
        data.conventions,
        # As the model will read those rows, since it cannot know their rare categories.
        trained_rows=row_digests(without_rare_categories(data.X, data.features), data.features),
        ranges=Ranges.learn(data.X, data.features, data.conventions),
    )


def _check_names(estimator: Any, title: str) -> None:
    """A model holds no code, only the names by which loading finds its functions and classes."""
    try:
        names = skops_io.get_untrusted_types(data=skops_io.dumps(estimator))
    except Exception as error:  # a user's estimator can hold anything
        raise InputError(f"{title} cannot be saved without pickle: {error}") from None
    for name in names:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError):
            raise InputError(
                f"{title} cannot be saved: a model names its code, and {name} cannot be imported. "
                "Define it with def or class at the top level of a module."
            ) from None
    if in_script := [name.partition(".")[2] for name in names if name.startswith("__main__.")]:
        warnings.warn(
            f"The model will load only in a program that defines {', '.join(in_script)}. To load "
            "it elsewhere, import that code from a module.",
            stacklevel=6,
        )
