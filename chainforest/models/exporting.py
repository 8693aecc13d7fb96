"""`export`: find a method in a live run or in a run's folder, refit it and save it."""

import json
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from chainforest.api import LIVE, Live, Run, content_of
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
from chainforest.errors import InputError, suggestion
from chainforest.experiment import OBJECTS, DatasetEntry, MethodEntry, Splits
from chainforest.methods import revisions
from chainforest.models.abstaining import abstention_of
from chainforest.models.archive import VersionWarning
from chainforest.models.assembling import (
    VerdictWarning,
    assembled,
    check_names,
    raw_notes,
    weighting,
)
from chainforest.models.model import Model
from chainforest.models.saving import model_path
from chainforest.running.estimators.contenders import Contender, make_contender
from chainforest.running.estimators.identity import to_json
from chainforest.running.plan.goals import has_two_classes
from chainforest.running.storage.datasets import stored_dataset
from chainforest.running.storage.fits import stored_combination
from reports.analysis.exported import choose_result
from reports.analysis.leaderboard import leaderboard
from reports.analysis.metrics import ranking_metric
from reports.analysis.study import studies
from reports.analysis.verdict import verdict
from reports.store.folder import RunFolder
from reports.store.manifest import method_entry
from reports.wording.notes import unweighted_note
from reports.wording.statements import Statement, statement


def export(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str | None = None,
    dataset: str | None = None,
    threshold: float | None = None,
    trust_code: bool = False,
) -> Model:
    """Refit `method`, by default the run's best, and save it to `out`. Ray is not needed.

    It learns from all the rows, test rows included. A tuned method takes the settings that
    gained most in validation, and the model decides by the rule that was scored. An ensemble refits
    the members that it kept, and combines them as it did in the run. A `threshold` takes the
    place of that rule, as in `Model.with_threshold`.

    It repeats the run's verdict on standard error: as a `VerdictWarning` if that has doubts, or if
    nothing was learned.

    Given a folder, a `module:Class` method needs `trust_code`, as its module is imported, and one
    that holds Python objects needs the `Run` itself.
    """
    model, said = refit_and_save(run, out, method, dataset, trust_code, threshold)
    for note in raw_notes(model):
        print(note, file=sys.stderr)
    if said.is_sound:
        print(said, file=sys.stderr)
    else:
        warnings.warn(str(said), VerdictWarning, stacklevel=2)
    return model


def refit_and_save(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    method: str | None,
    dataset: str | None,
    trust_code: bool,
    threshold: float | None = None,
) -> tuple[Model, Statement]:
    """The model, and the run's verdict on its data set."""
    path = model_path(out)
    if isinstance(run, Run) and run in LIVE:
        refit, said = _from_live_run(LIVE[run], dataset, method)
    else:
        place = run.path if isinstance(run, Run) else run
        refit, said = _from_folder(place, dataset, method, trust_code)
    if threshold is not None:
        refit.require_threshold(threshold)
    (model, params), chosen = refit.model(), refit.chosen
    score = {chosen["metric"]: None if pd.isna(chosen["score"]) else chosen["score"]}
    provenance = {"dataset": chosen["dataset"], "params": params, "score_in_run": score}
    reading = json.loads(to_json(refit.reading | weighting(refit.data)))
    is_trusted = trust_code or (isinstance(run, Run) and run in LIVE)
    model = replace(model, provenance=provenance | {"reading": reading}, trusts_code=is_trusted)
    (model := model if threshold is None else model.with_threshold(threshold)).save(path)
    return model, _about(model, said)


def _about(model: Model, said: Statement) -> Statement:
    """With what it answers. Its cut is one split's, and may follow another threshold."""
    said = replace(said, method=model.method)
    if not (abstention := abstention_of(model)):
        return said
    if not abstention.expected:
        return replace(said, doubts=[*said.doubts, str(abstention)])
    return replace(said, advice=f"{said.advice}\n{abstention}".strip())


def _from_live_run(
    live: Live, dataset: str | None, method: str | None
) -> tuple["Refit", Statement]:
    entries = {entry.title: entry for entry in live.experiment.methods or ()}

    def entry(name: str) -> MethodEntry:
        found = entries.get(name) or MethodEntry(method=name)
        if found.holds_objects and content_of(found) != live.contents[name]:
            raise InputError(
                f"{name} has changed since the run, or a variable that its code reads has, so the "
                "model would not be the one that was scored. Undo the change, or run it again."
            )
        return _on_device(found, live.experiment.resources.gpus_per_trial)

    dataset = _choose_dataset(live.leaderboard, dataset)
    data, said = live.datasets[dataset], live.report.statements[dataset]
    chosen = _choose_method(live.leaderboard, dataset, method or said.to_export)
    origin = (live.experiment.seed, live.place, revisions(), live.splits[dataset])
    reading = _reading(live.experiment.datasets, dataset)
    return Refit(chosen, entry, data, live.results, live.trials, *origin, True, reading), said


def _from_folder(
    place: str | os.PathLike[str], dataset: str | None, method: str | None, trust_code: bool
) -> tuple["Refit", Statement]:
    try:
        folder = RunFolder(place)
        manifest = folder.manifest()
        tables = folder.tables()
    except OSError as error:
        raise InputError(str(error)) from None
    if (experiment := manifest.get("experiment")) is None:
        raise InputError(
            f"{folder.location.shown}/manifest.json is damaged. Repeat the run to restore it: "
            "its stored work is reused."
        )
    frames = (tables[name].to_pandas() for name in ("results", "plan", "datasets"))
    dataset = _choose_dataset(board := leaderboard(*frames), dataset)
    tables["datasets"] = tables["datasets"].filter(pc.field("dataset") == dataset)
    [study] = studies(tables, folder.rankings)
    said = statement(study, verdict(study, experiment))
    chosen = _choose_method(board, dataset, method or said.to_export)

    def entry(name: str) -> MethodEntry:
        stored = method_entry(experiment, name)
        if OBJECTS in stored:
            raise InputError(
                f"{name} was given as Python objects, which a run folder does not hold. Export it "
                "from the live Run that chainforest.run returns: chainforest.export(run, out). "
                "Running it again in the same folder reuses the stored results."
            )
        if ":" in stored["method"] and not trust_code:
            raise InputError(
                f"{stored['method']} is not one of chainforest's methods, and refitting it runs "
                "its module's code. If you trust the run, pass --trust-code."
            )
        gpus = experiment.get("resources", {}).get("gpus_per_trial")
        return _on_device(MethodEntry(**stored), gpus)

    data = stored_dataset(folder, dataset, study.fingerprint or "")
    splits = Splits(**manifest.get("splits", {}).get(dataset, experiment.get("splits", {})))
    origin = (experiment["seed"], os.fspath(place), manifest.get("revisions", {}), splits)
    had_context = "splits" in manifest
    entries = [DatasetEntry.model_construct(**stored) for stored in experiment.get("datasets", ())]
    recorded = (had_context, _reading(entries, dataset))
    return Refit(chosen, entry, data, study.results, study.trials, *origin, *recorded), said


def _reading(entries: list[DatasetEntry], dataset: str) -> dict[str, Any]:
    named = (e for e in entries if dataset in (e.name, Path(e.source).stem) or len(entries) == 1)
    return next((entry.reading for entry in named), {})


def _on_device(entry: MethodEntry, gpus_per_trial: float | None) -> MethodEntry:
    """A run that kept off the GPU is refitted without one."""
    return entry.model_copy(update={"gpu": False}) if gpus_per_trial == 0 else entry


def _choose_dataset(board: pd.DataFrame, dataset: str | None) -> str:
    if board.empty:
        raise InputError("This run has no finished result: every method was skipped.")
    names = list(board["dataset"].unique())
    if dataset is None and len(names) > 1:
        raise InputError(f"The run has several data sets. Give --dataset: {', '.join(names)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"The run has no data set '{dataset}'. {suggestion(dataset, names)}")
    return dataset or str(names[0])


def _choose_method(board: pd.DataFrame, dataset: str, method: str | None) -> dict[str, Any]:
    board = board[board["dataset"] == dataset]
    if method is not None and method not in set(board["method"]):
        raise InputError(f"The run has no method '{method}'. {suggestion(method, board['method'])}")
    board = board[
        (board["finished"] > 0) & (board["method"] == (method or board["method"].iloc[0]))
    ]
    if board.empty:
        raise InputError(
            f"{method or 'No method'} has {'no' if method else 'a'} finished result in this run."
        )
    return dict(board.iloc[0])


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

    def model(self) -> tuple[Model, dict[str, Any]]:
        """The model, and its tuned parameters."""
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
        model = replace(model, **abstaining)
        params = (
            {n: tuned for n, tuned in settings.items() if tuned} if combination else settings[name]
        )
        rule = None if pd.isna(result["decision"]) else json.loads(result["decision"])
        decision = Decision.from_json(rule, len(data.labels)) if rule else None
        metric = ranking_metric(self.chosen)
        model = replace(model, metric=metric.name, metric_settings=metric.settings)
        return replace(model, decision=decision, positive=self._positive()), params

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
