"""Refit one of a run's methods on all the rows of its data set."""

import os
import pkgutil
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import skops.io

from chainforest.api import LIVE, Live, Run, content_of
from chainforest.data import Dataset, Encoder
from chainforest.errors import InputError
from chainforest.experiment import OBJECTS, MethodEntry
from chainforest.models.archive import refuse_other_file, save_model
from chainforest.models.choosing import choose_method, choose_settings
from chainforest.models.model import Model
from chainforest.running.contenders import make_contender
from chainforest.running.stored_data import stored_dataset
from reports.analysis.decisions import Decision
from reports.analysis.leaderboard import leaderboard
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError


@dataclass(frozen=True, eq=False)
class _Refit:
    """A row of the leaderboard, and all that fitting its method again needs."""

    chosen: dict[str, Any]
    entry: MethodEntry
    data: Dataset
    results: pd.DataFrame
    trials: pd.DataFrame
    seed: int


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
    gained most in validation, and the model decides by the rule that was scored.

    Given a folder, a method of your own needs `trust_code`, as the run
    names a module, and one that holds Python objects needs the `Run` itself.
    """
    if "://" in os.fspath(out):
        raise InputError("A model is saved to a local file. Copy it to its URI afterwards.")
    refuse_other_file(path := Path(out).expanduser())
    if isinstance(run, Run) and run in LIVE:
        refit = _from_live_run(LIVE[run], dataset, method)
    else:
        refit = _from_folder(run.path if isinstance(run, Run) else run, dataset, method, trust_code)
    chosen, entry, data = refit.chosen, refit.entry, refit.data
    dataset, method = chosen["dataset"], chosen["method"]
    contender = make_contender(entry, data.kind, data.labels, data.has_text)
    assert contender, "it has results on this data"
    params, rule = choose_settings(refit.results, refit.trials, chosen)
    decision = Decision.from_json(rule, len(data.labels)) if rule else None
    encoder, estimator = (
        Encoder(data.features, contender.form).fit(data.X, data.y),
        contender.build(refit.seed, params),
    )
    if entry.holds_objects:
        _check_names(estimator, entry.title)
    try:
        estimator.fit(encoder.transform(data.X), data.y.astype(np.int64))
    except (ValueError, MemoryError) as error:
        raise InputError(f"{method} cannot be refitted on all the rows: {error}") from None
    model = Model(
        entry.title,
        data.kind,
        data.labels,
        data.target,
        encoder,
        estimator,
        data.conventions,
        decision,
    )
    score = {chosen["metric"]: None if pd.isna(chosen["score"]) else chosen["score"]}
    save_model(model, path, {"dataset": dataset, "params": params, "score_in_run": score})
    return model


def _from_live_run(live: Live, dataset: str | None, method: str | None) -> _Refit:
    chosen = choose_method(live.leaderboard, dataset, method)
    entries = {entry.title: entry for entry in live.experiment.methods or ()}
    entry = entries.get(chosen["method"]) or MethodEntry(method=chosen["method"])
    if entry.holds_objects and content_of(entry) != live.contents[entry.title]:
        raise InputError(
            f"{entry.title} has changed since the run, or a variable that its code reads has, so "
            "the model would not be the one that was scored. Undo the change, or run it again."
        )
    data = live.datasets[chosen["dataset"]]
    return _Refit(chosen, entry, data, live.results, live.trials, live.experiment.seed)


def _from_folder(
    place: str | os.PathLike[str], dataset: str | None, method: str | None, trust_code: bool
) -> _Refit:
    try:
        folder = RunFolder(place)
        experiment = folder.manifest().get("experiment")
        tables = folder.tables("results", "plan", "datasets", "trials")
    except (RunFolderError, OSError) as error:
        raise InputError(str(error)) from None
    if experiment is None:
        raise InputError(
            f"{folder.location.shown}/manifest.json is damaged. Repeat the run to restore it: "
            "its stored work is reused."
        )
    results, plan, datasets, trials = (table.to_pandas() for table in tables.values())
    chosen = choose_method(leaderboard(results, plan, datasets), dataset, method)
    entries = {e.get("name") or e["method"]: e for e in experiment.get("methods", ())}
    stored = entries.get(chosen["method"], {"method": chosen["method"]})
    if OBJECTS in stored:
        raise InputError(
            f"{chosen['method']} was given as Python objects, which a run folder does not hold. "
            "Export it from the live Run that chainforest.run returns: chainforest.export(run, "
            "out). Running it again in the same folder reuses the stored results."
        )
    entry = MethodEntry(**stored)
    if ":" in entry.method and not trust_code:
        raise InputError(
            f"{entry.method} is not one of chainforest's methods, and refitting it runs its "
            "module's code. If you trust the run, pass --trust-code."
        )
    fingerprint = datasets.set_index("dataset").loc[chosen["dataset"], "fingerprint"]
    data = stored_dataset(folder, chosen["dataset"], fingerprint)
    return _Refit(chosen, entry, data, results, trials, experiment["seed"])


def _check_names(estimator: Any, title: str) -> None:
    """A model holds no code, only the names by which loading finds its functions and classes."""
    try:
        names = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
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
            stacklevel=3,
        )
