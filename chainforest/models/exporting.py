"""`export`: find a method in a live run or in a run's folder, refit it and save it."""

import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from chainforest.api import LIVE, Live, Run, content_of
from chainforest.errors import InputError, suggestion
from chainforest.experiment import OBJECTS, DatasetEntry, MethodEntry, Splits
from chainforest.methods import revisions
from chainforest.models.abstaining import abstention_of
from chainforest.models.assembling import VerdictWarning, raw_notes
from chainforest.models.model import Model
from chainforest.models.refitting import Refit
from chainforest.models.saving import model_path
from chainforest.running.storage.datasets import stored_dataset
from reports.analysis.leaderboard import leaderboard
from reports.analysis.study import studies
from reports.analysis.verdict import verdict
from reports.store.folder import RunFolder
from reports.store.manifest import method_entry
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
    live = LIVE.get(run) if isinstance(run, Run) else None
    if live:
        refit, said = _from_live_run(live, dataset, method)
    else:
        place = run.path if isinstance(run, Run) else run
        refit, said = _from_folder(place, dataset, method, trust_code)
    if threshold is not None:
        refit.require_threshold(threshold)
    model = replace(refit.model(), trusts_code=trust_code or live is not None)
    if threshold is not None:
        model = model.with_threshold(threshold)
    model.save(path)
    return model, _about(model, said)


def _about(model: Model, said: Statement) -> Statement:
    """With what it answers. Its cut is one split's, and may follow another threshold."""
    said = replace(said, method=model.method)
    if not (abstention := abstention_of(model)):
        return said
    if not abstention.expected:
        return replace(said, doubts=[*said.doubts, str(abstention)])
    return replace(said, advice=f"{said.advice}\n{abstention}".strip())


def _from_live_run(live: Live, dataset: str | None, method: str | None) -> tuple[Refit, Statement]:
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
    refit = Refit(
        chosen,
        entry,
        data,
        live.results,
        live.trials,
        seed=live.experiment.seed,
        place=live.place,
        revisions=revisions(),
        splits=live.splits[dataset],
        reading=_reading(live.experiment.datasets, dataset),
    )
    return refit, said


def _from_folder(
    place: str | os.PathLike[str], dataset: str | None, method: str | None, trust_code: bool
) -> tuple[Refit, Statement]:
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

    entries = [DatasetEntry.model_construct(**stored) for stored in experiment.get("datasets", ())]
    refit = Refit(
        chosen,
        entry,
        stored_dataset(folder, dataset, study.fingerprint or ""),
        study.results,
        study.trials,
        seed=experiment["seed"],
        place=os.fspath(place),
        revisions=manifest.get("revisions", {}),
        splits=Splits(**manifest.get("splits", {}).get(dataset, experiment.get("splits", {}))),
        had_context="splits" in manifest,
        reading=_reading(entries, dataset),
    )
    return refit, said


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
