"""Carry out a plan in a run folder: whatever is missing or failed, then the tables."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from chainforest.errors import InputError
from chainforest.experiment import Experiment
from chainforest.running.driver import Driver
from chainforest.running.format_1 import has_format_1_result
from chainforest.running.plan_tables import description, planned_tables
from chainforest.running.settling import settle, with_stored_costly
from chainforest.running.stored_data import store_dataset
from chainforest.running.tasks import Skipped, Task
from chainforest.sources import Source
from chainforest.versions import library_versions
from cluster.session import connected, is_temporary_in_job
from reports.store.folder import RunFolder


def execute(
    experiment: Experiment,
    sources: list[Source],
    plan: list[Task | Skipped],
    folder: RunFolder,
    address: str | None,
    quiet: bool,
) -> None:
    """The caller holds the folder. Ray starts only if there is work for it."""
    plan = with_stored_costly(folder, plan)
    distinct = {task.key: task for task in plan if isinstance(task, Task)}
    settled = {key: facts for key, task in distinct.items() if (facts := settle(folder, task))}
    to_do = [task for key, task in distinct.items() if key not in settled]
    for line in [] if quiet else [*_skips(plan), *_overview(folder, to_do, list(settled.values()))]:
        print(line, file=sys.stderr)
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


def _skips(plan: list[Task | Skipped]) -> Iterable[str]:
    costly = (task for task in plan if isinstance(task, Skipped) and task.costly)
    return dict.fromkeys(f"Skipped: {t.method} on {t.goal.data.name}: {t.reason}." for t in costly)


def _overview(folder: RunFolder, to_do: list[Task], done: list[dict[str, Any]]) -> Iterator[str]:
    yield f"{len(to_do)} tasks to run" + f", {len(done)} done before" * bool(done)
    if refits := [t for t in to_do if t.needs_ranking and has_format_1_result(folder, t)]:
        names = ", ".join(dict.fromkeys(task.contender.name for task in refits))
        yield (
            f"Note: refitting {names}. The stored results are of run folder format 1, which kept "
            f"no probabilities, and {refits[0].goal.metric.name} needs them."
            + " With --no-decision-rules they stay as they are."
            * bool(refits[0].rule)
        )
    if folder.damaged:
        yield (
            f"Warning: {len(folder.damaged)} of the stored pieces, such as {min(folder.damaged)}, "
            "are damaged. They are made again."
        )
    yield from _other_versions({facts["libraries"] for facts in done})


def _other_versions(stored: Iterable[str | None]) -> Iterator[str]:
    versions = library_versions()
    used = {pair for text in filter(None, stored) for pair in json.loads(text).items() if pair[1]}
    for library, before in sorted(used):
        if versions.get(library) not in (None, before):
            yield (
                f"Warning: stored results come from {library} {before}, and this is "
                f"{versions[library]}. Use a new --out to compute them all again."
            )
