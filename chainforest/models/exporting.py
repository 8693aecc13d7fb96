"""`export`: find a method in a live run or in a run's folder, refit it and save it."""

import os
import sys
import warnings
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from chainforest.api import LIVE, Live, Run, content_of
from chainforest.errors import InputError
from chainforest.experiment import OBJECTS, MethodEntry
from chainforest.methods import revisions
from chainforest.models.archive import refuse_other_file, save_model
from chainforest.models.choosing import choose_dataset, choose_method
from chainforest.models.model import Model
from chainforest.models.refitting import Refit
from chainforest.running.storage.datasets import stored_dataset
from reports.analysis.leaderboard import leaderboard
from reports.analysis.study import studies
from reports.analysis.verdict import baselines_of, verdict
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError
from reports.wording.statements import Statement, statement


class VerdictWarning(UserWarning):
    """The exported model comes from a run that learned nothing, or whose scores are in doubt."""


def export(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str | None = None,
    dataset: str | None = None,
    trust_code: bool = False,
) -> Model:
    """Refit `method`, by default the run's best, and save it to `out`. Ray is not needed.

    It learns from all the rows, test rows included. A tuned method takes the settings that
    gained most in validation, and the model decides by the rule that was scored. An ensemble refits
    the members that it kept, and combines them as it did in the run.

    It repeats the run's verdict on standard error: as a `VerdictWarning` if that has doubts, or if
    nothing was learned.

    Given a folder, a method of your own needs `trust_code`, as the run
    names a module, and one that holds Python objects needs the `Run` itself.
    """
    model, said = refit_and_save(run, out, method, dataset, trust_code)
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
) -> tuple[Model, Statement]:
    """The model, and the run's verdict on its data set."""
    if "://" in os.fspath(out):
        raise InputError("A model is saved to a local file. Copy it to its URI afterwards.")
    refuse_other_file(path := Path(out).expanduser())
    if isinstance(run, Run) and run in LIVE:
        refit, said = _from_live_run(LIVE[run], dataset, method)
    else:
        place = run.path if isinstance(run, Run) else run
        refit, said = _from_folder(place, dataset, method, trust_code)
    (model, params), chosen = refit.model(), refit.chosen
    score = {chosen["metric"]: None if pd.isna(chosen["score"]) else chosen["score"]}
    save_model(model, path, {"dataset": chosen["dataset"], "params": params, "score_in_run": score})
    return model, said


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

    dataset = choose_dataset(live.leaderboard, dataset)
    data, said = live.datasets[dataset], live.report.statements[dataset]
    chosen = choose_method(live.leaderboard, dataset, method or said.to_export)
    origin = (live.experiment.seed, live.place, revisions())
    return Refit(chosen, entry, data, live.results, live.trials, *origin), said


def _from_folder(
    place: str | os.PathLike[str], dataset: str | None, method: str | None, trust_code: bool
) -> tuple[Refit, Statement]:
    try:
        folder = RunFolder(place)
        manifest = folder.manifest()
        tables = folder.tables()
    except (RunFolderError, OSError) as error:
        raise InputError(str(error)) from None
    if (experiment := manifest.get("experiment")) is None:
        raise InputError(
            f"{folder.location.shown}/manifest.json is damaged. Repeat the run to restore it: "
            "its stored work is reused."
        )
    frames = (tables[name].to_pandas() for name in ("results", "plan", "datasets"))
    dataset = choose_dataset(board := leaderboard(*frames), dataset)
    tables["datasets"] = tables["datasets"].filter(pc.field("dataset") == dataset)
    [study] = studies(tables, folder.rankings)
    said = statement(study, verdict(study, baselines_of(experiment)))
    chosen = choose_method(board, dataset, method or said.to_export)
    entries = {e.get("name") or e["method"]: e for e in experiment.get("methods", ())}

    def entry(name: str) -> MethodEntry:
        stored = entries.get(name, {"method": name})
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
    origin = (experiment["seed"], os.fspath(place), manifest.get("revisions", {}))
    return Refit(chosen, entry, data, study.results, study.trials, *origin), said


def _on_device(entry: MethodEntry, gpus_per_trial: float | None) -> MethodEntry:
    """A run that kept off the GPU is refitted without one."""
    return entry.model_copy(update={"gpu": False}) if gpus_per_trial == 0 else entry
