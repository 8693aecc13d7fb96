"""Where a run writes: the default folder, and folders that a Ray job would lose."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from chainforest.data import Dataset
from chainforest.errors import InputError
from chainforest.experiment import Experiment
from cluster.session import inside_job
from reports.store.folder import RunFolder
from reports.store.location import Location, RunFolderError

REMEDY = "Give --out a URI such as s3://, or an absolute path on a disk that lasts."


def default_folder(experiment: Experiment, source: Any, say: Callable[[str], None]) -> str:
    """The folder of an earlier run on the same data, else the first that holds no run."""
    first = os.path.join("runs", re.sub(r"[^\w-]+", "-", experiment.name))
    folders = (f"{first}-{number}" if number > 1 else first for number in count(1))
    folder = next(folder for folder in folders if not _holds_other_data(folder, experiment, source))
    if folder != first:
        say(f"{first} holds a run on other data, so this run goes to {folder}.")
    return folder


def _holds_other_data(place: str, experiment: Experiment, source: Any) -> bool:
    """A file counts by its path, so that its run goes on in one folder as it is corrected."""
    try:
        folder = RunFolder(place)
        if isinstance(source, Dataset):
            stored = folder.tables("datasets")["datasets"]["fingerprint"].to_pylist()
            return bool(stored) and source.fingerprint not in stored
        before = [entry["source"] for entry in folder.manifest()["experiment"]["datasets"]]
    except (RunFolderError, OSError, KeyError):  # it is new, or the run will say what is wrong
        return False
    return set(map(_path, before)).isdisjoint(_path(entry.source) for entry in experiment.datasets)


def _path(source: str) -> str:
    return os.path.realpath(os.path.expanduser(source))


def job_warnings(out: str, location: Location) -> Iterator[str]:
    """Raises for a folder that is sure to be lost."""
    if not (location.local and inside_job()):
        return
    if "runtime_resources" in location.local.resolve().parts:
        raise InputError(
            f"{location.shown} is inside Ray's temporary copy of the working folder, which is "
            f"deleted after the job. {REMEDY}"
        )
    if "://" not in out and not os.path.isabs(out):
        yield (
            f"this job writes to {location.shown} on the disk of the node that runs it, which is "
            f"lost with that node. {REMEDY}"
        )
