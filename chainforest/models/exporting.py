"""Refit one of a run's methods on all the rows of its data set."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from chainforest.data import Encoder
from chainforest.errors import InputError, suggestion
from chainforest.experiment import MethodEntry
from chainforest.models.archive import refuse_other_file, save_model
from chainforest.models.model import Model
from chainforest.running.contenders import make_contender
from chainforest.running.stored_data import stored_dataset
from reports.analysis.leaderboard import leaderboard
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError
from reports.store.schemas import LOWER_IS_BETTER


def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str | None = None,
    dataset: str | None = None,
    trust_code: bool = False,
) -> Model:
    """Refit `method`, by default the run's best, and save it to `out`. Ray is not needed.

    It learns from all the rows, test rows included. A tuned method takes the settings that
    gained most in validation. A method of your own needs `trust_code`, as the run names a module.
    """
    if "://" in os.fspath(out):
        raise InputError("A model is saved to a local file. Copy it to its URI afterwards.")
    refuse_other_file(path := Path(out).expanduser())
    try:
        folder = RunFolder(run)
        experiment = folder.manifest()["experiment"]
        tables = folder.tables("results", "plan", "datasets", "trials")
    except (RunFolderError, OSError) as error:
        raise InputError(str(error)) from None
    results, plan, datasets, trials = (table.to_pandas() for table in tables.values())
    chosen = _choose(leaderboard(results, plan, datasets), dataset, method)
    dataset, method = chosen["dataset"], chosen["method"]
    entries = (MethodEntry(**entry) for entry in experiment.get("methods", ()))
    entry = next((e for e in entries if e.title == method), MethodEntry(method=str(method)))
    if ":" in entry.method and not trust_code:
        raise InputError(
            f"{entry.method} is not one of chainforest's methods, and refitting it runs its "
            "module's code. If you trust the run, pass --trust-code."
        )
    fingerprint = datasets.set_index("dataset").loc[dataset, "fingerprint"]
    data = stored_dataset(folder, str(dataset), fingerprint)
    contender = make_contender(entry, data.kind, data.labels)
    assert contender, "it has results on this data"
    params = _tuned_parameters(trials, chosen)
    encoder, estimator = (
        Encoder(data.features).fit(data.X),
        contender.build(experiment["seed"], params),
    )
    try:
        estimator.fit(encoder.transform(data.X), data.y.astype(np.int64))
    except (ValueError, MemoryError) as error:
        raise InputError(f"{method} cannot be refitted on all the rows: {error}") from None
    model = Model(
        entry.title, data.kind, data.labels, data.target, encoder, estimator, data.conventions
    )
    score = {chosen["metric"]: chosen["score"]}
    save_model(model, path, {"dataset": dataset, "params": params, "score_in_run": score})
    return model


def _choose(board: pd.DataFrame, dataset: str | None, method: str | None) -> dict[str, Any]:
    names = list(board["dataset"].unique())
    if dataset is None and len(names) > 1:
        raise InputError(f"The run has several data sets. Give --dataset: {', '.join(names)}.")
    if dataset is not None and dataset not in names:
        raise InputError(f"The run has no data set '{dataset}'. {suggestion(dataset, names)}")
    board = board[board["dataset"] == (dataset or names[0])]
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


def _tuned_parameters(trials: pd.DataFrame, chosen: dict[str, Any]) -> dict[str, Any]:
    """Each split's search has a winner. Take the one furthest above its own search's defaults."""
    own = trials[(trials["dataset"] == chosen["dataset"]) & (trials["method"] == chosen["method"])]
    own = own[own["status"] == "ok"].sort_values("trial", kind="stable")
    if own.empty:
        return {}
    scores = own["score"] * (-1 if chosen["metric"] in LOWER_IS_BETTER else 1)
    gains = scores - scores.groupby([own["split"], own["repeat"]]).transform("first")
    return dict(json.loads(own.loc[gains.idxmax(), "params"]))
