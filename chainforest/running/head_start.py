"""Start Ray and its first workers before the plan is known, where there will surely be work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

from chainforest.data.catalogue.names import resolve
from chainforest.experiment import Experiment
from chainforest.methods import METHODS
from cluster.access import Access

WORKER_IMPORTS = ("chainforest.running.execute.shipped_rows",)
REPORT_IMPORTS = ("reports.contents", "reports.tables.files", "reports.html.page")
QUICKLY_READ_BYTES = 2**22


def is_worth_starting_unread(experiment: Experiment) -> bool:
    """Reading shows bad input, so it comes first unless it is slow and its files are there."""
    named = [resolve(entry.source) for entry in experiment.datasets]
    if all(source.meaning == "built-in" for source in named):  # which import scikit-learn
        return True
    given = [entry.test for entry in experiment.datasets if entry.test]
    given += [source.name for source in named if source.meaning in ("file", "unknown")]
    paths = [os.path.expanduser(path) for path in given]
    return all(map(os.path.exists, paths)) and sum(map(os.path.getsize, paths)) > QUICKLY_READ_BYTES


def start_early(access: Access, experiment: Experiment, out: str) -> None:
    """Only for a new folder on this disk: one with content may be refused, or need no Ray."""
    named = [entry.method for entry in experiment.methods or () if isinstance(entry.method, str)]
    if "://" in out or not _is_new(Path(os.path.expanduser(out)).absolute()):
        return
    if any(":" in name for name in named):  # its module may set paths and variables for workers
        return
    # Of the default methods, it is not known yet whether a network is among them.
    has_network = any(method.neural and method.name in named for method in METHODS)
    access.start_early([*WORKER_IMPORTS, *["torch"] * has_network])


def _is_new(folder: Path) -> bool:
    """Whether it is empty or can be made."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    is_open = nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK)
    return is_open and (nearest != folder or not any(folder.iterdir()))


@contextmanager
def report_loading() -> Iterator[None]:
    """Imports the report's libraries while the driver waits for its workers."""

    def load() -> None:
        with suppress(Exception):  # it fails again when the report is due, and is shown then
            for module in REPORT_IMPORTS:
                import_module(module)

    (loader := Thread(target=load)).start()
    try:
        yield
    finally:
        loader.join()
