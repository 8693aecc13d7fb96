"""`run`: the command line's main job, from Python."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from chainforest.budget import STARTED, Deadline
from chainforest.data import Dataset
from chainforest.data.options import all_but, stated_options
from chainforest.data.tables.weights import given_weights
from chainforest.errors import InputError
from chainforest.experiment import Experiment, MethodEntry, Splits
from chainforest.running import head_start
from chainforest.running.storage.folders import default_folder, job_warnings
from chainforest.shadowing import refuse_shadowed_packages
from chainforest.sources import load_sources, resolve_experiment
from cluster.access import Access
from cluster.environment import collector_paused
from cluster.session import WAIT_SECONDS, ClusterError, refuse_unreachable, terminate_as_ctrl_c
from reports.analysis.leaderboard import leaderboard
from reports.report import Report, write_report
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError

Place = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run: where it is, its results, each data set's ranking, and its trials."""

    path: str
    results: pd.DataFrame
    leaderboard: pd.DataFrame
    trials: pd.DataFrame

    @property
    def report(self) -> str:
        return f"{self.path}/report.html"


@dataclass(frozen=True, eq=False)
class Live:
    """What a run's caller holds beside its folder, which a later run may have taken over.

    `place` opens the folder. `Run.path` is shown, so it lacks a URI's options and credentials.
    """

    place: str
    experiment: Experiment
    datasets: dict[str, Dataset]
    splits: dict[str, Splits]
    contents: dict[str, str]
    report: Report
    leaderboard: pd.DataFrame
    results: pd.DataFrame
    trials: pd.DataFrame


# Kept beside each Run, so that a Run stays plain data that can be pickled.
LIVE: WeakKeyDictionary[Run, Live] = WeakKeyDictionary()


def content_of(entry: MethodEntry) -> str:
    from chainforest.running.estimators.identity import content_key

    return content_key(entry.method, entry.params, entry.space)


def run(
    source: Place | Dataset,
    out: Place | None = None,
    *,
    test: Place | None = None,
    labels: Place | Iterable[Any] | None = None,
    target: str | None = None,
    drop: str | Iterable[Any] | None = None,
    groups: str | None = None,
    time: str | None = None,
    weights: str | None = None,
    fold_column: str | None = None,
    methods: Any = None,
    folds: Any = None,
    holdout: float | None = None,
    ordered: bool | None = None,
    split_copies: bool | None = None,
    repeats: int | None = None,
    trials: int | None = None,
    metric: Any = None,
    costs: Any = None,
    positive: Any = None,
    min_accuracy: float | str | None = None,
    decision_rules: bool | None = None,
    seed: int | None = None,
    workers: int | None = None,
    time_limit: float | None = None,
    budget: str | float | timedelta | None = None,
    address: str | None = None,
    wait_for_workers: str | float | timedelta | None = None,
    data_dir: Place | None = None,
    quiet: bool = False,
    **reading: Any,
) -> Run:
    """Compare methods on data, and store the results in `out` (by default `runs/NAME`).

    `source` is an experiment file, a recipe, a catalogue name, a data file, or what `load_dataset`
    returns. The other arguments are the flags of `chainforest run`. `methods` is one method or a
    sequence of them: a name, an estimator, a pipeline, a class, or a table as in an experiment
    file, such as `{"method": "rbcc", "params": {"epochs": 20}}`. `folds` is a count, a
    scikit-learn splitter, or (train, test) pairs of row numbers. `metric` may also be a function
    of `(y_true, y_pred)` or a scorer, and `costs` a mapping or a matrix.

    Bad input raises `InputError` before any fit. A task that fails is a row of the results.
    """
    options = all_but(locals(), "source", "out", "address", "data_dir", "quiet", "reading")
    started = STARTED.get(monotonic())
    if not isinstance(source, str | os.PathLike | Dataset):
        raise InputError("To run on arrays or a data frame, pass load_dataset(X, y) as the source.")
    # Values for the rows get a clear refusal under that name.
    options["weights"] = given_weights(weights, reading.pop("sample_weight", None))
    options["read"] = stated_options(reading)
    refuse_shadowed_packages(on_workers=True)
    experiment = resolve_experiment(source, options)
    asked = experiment.resources
    deadline = Deadline(asked.budget, started + asked.budget) if asked.budget else None
    wait = asked.wait_for_workers or WAIT_SECONDS
    say = (lambda _: None) if quiet else partial(print, file=sys.stderr)
    out = os.fspath(out or default_folder(experiment, source, say))
    with (
        terminate_as_ctrl_c(),
        Access(address, asked.workers, asked.gpus_per_trial, wait) as access,
    ):
        sources = load_sources(experiment, source, data_dir)
        sources = [loaded.with_folds(folds, experiment.seed) for loaded in sources]
        with as_input_errors(), collector_paused():
            head_start.start_early(access, experiment, out)
        with collector_paused():  # these imports take seconds, for which bad input need not wait
            from chainforest.running.messages import folder_warnings, plan_warnings
            from chainforest.running.plan.planning import plan_tasks

            with as_input_errors():
                plan = plan_tasks(experiment, sources, has_gpu=access.has_gpu)
            from chainforest.running.execution import execute, steady_environment

        contents = {e.title: content_of(e) for e in experiment.methods or () if e.holds_objects}
        _warn([] if quiet else plan_warnings(experiment, sources, plan))
        with as_input_errors():
            folder = RunFolder(out)
            _warn(job_warnings(out, folder.location))
            refuse_unreachable(address)
            with steady_environment(folder.location, access), folder.claimed(say):
                _warn([] if quiet else folder_warnings(folder, experiment, sources))
                execute(experiment, sources, plan, folder, access, quiet, deadline)
                report = write_report(folder)
    trials = folder.tables("trials")["trials"].to_pandas()
    tables = [table.to_pandas() for table in folder.tables("results", "plan", "datasets").values()]
    finished = Run(folder.location.shown, tables[0], leaderboard(*tables), trials)
    datasets = {source.data.name: source.data for source in sources}
    splits = {source.data.name: source.splitting(experiment) for source in sources}
    kept = (frame.copy() for frame in (finished.leaderboard, finished.results, finished.trials))
    place = finished.path if folder.location.local else out
    LIVE[finished] = Live(place, experiment, datasets, splits, contents, report, *kept)
    return finished


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except (RunFolderError, ClusterError) as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(
            f"The run cannot go on: {error}. Finished work is stored: mend that and run it again."
        ) from error


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
