"""Carry out a plan in a run folder: whatever is missing or failed, then the tables."""

import sys
from contextlib import ExitStack

from chainforest.errors import InputError
from chainforest.experiment import Experiment
from chainforest.running.driver import Driver
from chainforest.running.plan import Skipped, Task
from chainforest.running.records import description, planned_tables
from chainforest.running.stored_data import store_dataset
from chainforest.sources import Source
from cluster.session import connected, is_temporary_in_job
from reports.store.folder import RunFolder
from reports.store.gathering import trial_key


def execute(
    experiment: Experiment,
    sources: list[Source],
    plan: list[Task | Skipped],
    folder: RunFolder,
    address: str | None,
    quiet: bool,
) -> None:
    """The caller holds the folder. Ray starts only if there is work for it."""
    distinct = {task.key: task for task in plan if isinstance(task, Task)}
    to_do = [task for task in distinct.values() if not _succeeded(folder, task)]
    if not quiet:
        stored = len(distinct) - len(to_do)
        print(
            f"{len(to_do)} tasks to run" + f", {stored} done before" * bool(stored), file=sys.stderr
        )
        if stored:
            _warn_of_other_versions(folder, description(experiment)["versions"])
    with ExitStack() as stack:
        driver = None
        if to_do:
            stack.enter_context(connected(address, experiment.resources.workers))
            driver = Driver(to_do, folder, experiment.resources, quiet)
        # Only now, so that a request that the cluster refuses leaves earlier tables as they were.
        folder.begin(description(experiment), planned_tables(experiment, sources, plan))
        try:
            for source in sources:
                store_dataset(folder, source.data)
            if driver:
                driver.run()
        finally:
            folder.gather()


def refuse_temporary_folder(folder: RunFolder) -> None:
    if folder.location.local and is_temporary_in_job(folder.location.local):
        raise InputError(
            f"{folder.location.shown} is inside Ray's temporary copy of the working folder, which "
            "is deleted after the job. Give --out an absolute path or a URI such as s3://."
        )


def _succeeded(folder: RunFolder, task: Task) -> bool:
    """A search with a failed trial might have chosen otherwise, so it is taken up again."""
    record = folder.get("tasks", task.key)
    if record is None or record["status"][0].as_py() != "ok":
        return False
    trials = (folder.get("trials", trial_key(str(task.search_key), n)) for n in range(task.trials))
    return all(trial is None or trial["status"][0].as_py() != "failed" for trial in trials)


def _warn_of_other_versions(folder: RunFolder, versions: dict[str, str | None]) -> None:
    for library, before in folder.manifest()["versions"].items():
        if before and versions.get(library) and before != versions[library]:
            print(
                f"Warning: stored results come from {library} {before}, and this is "
                f"{versions[library]}. Use a new --out to compute them all again.",
                file=sys.stderr,
            )
