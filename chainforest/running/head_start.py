"""Start Ray and its first workers before the plan is known, where there will surely be work."""

import os
from pathlib import Path

from chainforest.experiment import Experiment
from chainforest.methods import METHODS
from cluster.access import Access

WORKER_IMPORTS = ("chainforest.running.execute.shipped_rows",)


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
