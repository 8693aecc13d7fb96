"""Fitting a run's method again on all the rows, with what the run chose for it."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chainforest.core.abstaining.evidence import Evidence
from chainforest.core.context import Context, with_weights
from chainforest.core.decisions import Decision, checked_threshold
from chainforest.core.fit_arguments import context_arguments, fit_with_context
from chainforest.core.target import rarer_class
from chainforest.core.weighting.routing import learns_from_weights
from chainforest.data import Dataset, Encoder
from chainforest.data.raw_table import raw_table
from chainforest.data.splitter import Splitter
from chainforest.devices import replace_auto
from chainforest.ensemble.model import Member
from chainforest.errors import InputError
from chainforest.experiment import MethodEntry, Splits
from chainforest.models.archive import VersionWarning
from chainforest.models.assembling import VerdictWarning, assembled, check_names, weighting
from chainforest.models.model import Model
from chainforest.running.estimators.contenders import Contender, make_contender
from chainforest.running.estimators.identity import to_json
from chainforest.running.plan.goals import has_two_classes
from chainforest.running.storage.fits import stored_combination
from reports.analysis.exported import choose_result
from reports.analysis.metrics import ranking_metric
from reports.store.folder import RunFolder
from reports.wording.notes import unweighted_note


@dataclass(frozen=True, eq=False)
class Refit:
    """A row of the leaderboard, and all that fitting its method again needs.

    `entry` gives a method's entry by its name, or refuses to. `place` is the run's folder, and
    `revisions` are the methods' when it ran. `splits` are those asked for this data set.
    `had_context` is false for a run from before fits were told of groups, copies and time order.
    """

    chosen: dict[str, Any]
    entry: Callable[[str], MethodEntry]
    data: Dataset
    results: pd.DataFrame
    trials: pd.DataFrame
    seed: int
    place: str
    revisions: dict[str, dict[str, int]]
    splits: Splits
    had_context: bool = True
    reading: dict[str, Any] = field(default_factory=dict)

    def model(self) -> Model:
        data, name = self.data, self.chosen["method"]
        result = choose_result(self.results, self.trials, self.chosen)
        settings, combination = self._members(result)
        abstaining = self._abstaining(result)
        contenders = [self._contender(member) for member in settings]
        table = raw_table(data) if any(c.takes_raw for c in contenders) else data
        encoder = Encoder(table.features, [contender.form for contender in contenders])
        X = encoder.fit_transform(table.X, data.y, self._context)
        members = [
            Member(c.name, c.form, self._fitted(c, settings[c.name], X[c.form].copy()))
            for c in contenders
        ]
        refuses_gpu = all(contender.hardware.gpu is False for contender in contenders)
        model = assembled(name, data, encoder, members, combination, refuses_gpu)
        tuned = {member: params for member, params in settings.items() if params}
        rule = None if pd.isna(result["decision"]) else json.loads(result["decision"])
        metric = ranking_metric(self.chosen)
        return replace(
            model,
            decision=Decision.from_json(rule, len(data.labels)) if rule else None,
            metric=metric.name,
            metric_settings=metric.settings,
            positive=self._positive(),
            provenance=self._provenance(tuned if combination else settings[name]),
            **abstaining,
        )

    def require_threshold(self, threshold: Any) -> None:
        """What can be refused before the refit."""
        checked_threshold(threshold)
        if not has_two_classes(self.data):
            raise InputError(
                f"--threshold is for two classes, but {self.data.name} is {self.data.kind_name}."
            )
        if self.chosen["outputs"] in ("decisions", "scores"):
            method = self.chosen["method"]
            raise InputError(f"--threshold needs probabilities, and {method} gives none.")

    def _provenance(self, params: dict[str, Any]) -> dict[str, Any]:
        score = self.chosen["score"]
        return {
            "dataset": self.chosen["dataset"],
            "params": params,
            "score_in_run": {self.chosen["metric"]: None if pd.isna(score) else score},
            "reading": json.loads(to_json(self.reading | weighting(self.data))),
        }

    def _positive(self) -> str | None:
        if pd.notna(self.chosen["positive"]):
            return str(self.chosen["positive"])
        # A run of format 1 names none.
        return self.data.labels[rarer_class(self.data.y)] if has_two_classes(self.data) else None

    def _members(self, result: pd.Series) -> tuple[dict[str, Any], bytes | None]:
        """The tuned parameters of each method to refit, and an ensemble's combination."""
        if pd.isna(result["ensemble"]):
            return {self.chosen["method"]: json.loads(result["params"])}, None
        summary = json.loads(result["ensemble"])
        if (content := stored_combination(folder := RunFolder(self.place), summary)) is None:
            raise InputError(
                f"{folder.location.shown}/store lacks what {result['method']} has learned. Repeat "
                "the run to restore it."
            )
        return {member["method"]: member["params"] for member in summary["members"]}, content

    def _abstaining(self, result: pd.Series) -> dict[str, Any]:
        """The model's fields, from the split whose rule and combination it takes."""
        task = ["dataset", "method", "split", "repeat"]
        scored = self.results[(self.results[task] == result[task]).all(axis=1)].iloc[0]
        record = (folder := RunFolder(self.place)).get("tasks", scored["key"])
        asked = None if pd.isna(scored["best_accuracy"]) else float(scored["min_accuracy"])
        if record and (stored := record["evidence"][0].as_py()):
            evidence = Evidence.from_json(json.loads(stored))
            share = evidence.fold_share * int(scored["train_rows"]) / len(self.data.y)
            return {"evidence": replace(evidence, fold_share=share), "min_accuracy": asked}
        if asked:
            raise InputError(
                f"{folder.location.shown}/store lacks the out-of-fold rows that --min-accuracy "
                "needs. Repeat the run to restore them."
            )
        return {}

    def _contender(self, name: str) -> Contender:
        data = self.data
        has_raw = "raw" in self.revisions.get("input", {})
        contender = make_contender(self.entry(name), data.kind, data.labels, data.has_text, has_raw)
        assert contender, "it has results on this data"
        has_other_input = contender.has_other_input_since(self.revisions, data)
        context = context_arguments(contender.estimator, self._context)
        gains_context = context and not self.had_context
        if has_other_input or gains_context or contender.is_revised_since(self.revisions):
            warnings.warn(
                f"{name}{' or its input' * has_other_input} has changed since this run, so the "
                "model is not the one that was scored. Repeat the run to score it as it is now.",
                VersionWarning,
                stacklevel=5,
            )
        return contender

    @cached_property
    def _context(self) -> Context | None:
        """As in the run, a method's validation rows respect groups, copies and time order."""
        ordered, split_copies = self.splits.ordered, self.splits.split_copies
        splitter = Splitter.of(self.data, ordered=ordered, split_copies=split_copies)
        return with_weights(splitter.context, self.data.weights)

    def _fitted(self, contender: Contender, params: dict[str, Any], X: Any) -> Any:
        estimator, name = contender.build(self.seed, params), contender.name
        if contender.hardware.gpu is False:
            replace_auto(estimator, "cpu")
        if getattr(estimator, "full_size", False) is None:  # as it was scored, on any machine
            devices = self.results.loc[self.results["method"] == name, "device"]
            estimator.set_params(full_size=bool(devices.eq("cuda").any()))
        if self.entry(name).holds_objects:
            check_names(estimator, name)
        if self.data.weights is not None and not learns_from_weights(estimator):
            warnings.warn(unweighted_note([name]), VerdictWarning, stacklevel=5)
        try:
            fit_with_context(estimator, X, self.data.y.astype(np.int64), self._context)
        except (ValueError, MemoryError) as error:
            raise InputError(f"{name} cannot be refitted on all the rows: {error}") from None
        return estimator
