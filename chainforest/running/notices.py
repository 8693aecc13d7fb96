"""What a run says about its plan: what is to do, what is skipped, and what is stale."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from chainforest.budget import Deadline
from chainforest.running.budgeting import Plan
from chainforest.running.format_1 import has_format_1_result
from chainforest.running.tasks import Skipped, Task
from chainforest.versions import library_versions
from reports.store.folder import RunFolder


def costly_skips(plan: Plan) -> Iterable[str]:
    costly = (task for task in plan if isinstance(task, Skipped) and task.costly)
    return dict.fromkeys(f"Skipped: {t.method} on {t.goal.data.name}: {t.reason}." for t in costly)


def late_skips(plan: Plan, deadline: Deadline) -> Iterator[str]:
    ran = {task.group for task in plan if isinstance(task, Task)}
    by_dataset: dict[str, dict[str, None]] = {}
    for row in (row for row in plan if isinstance(row, Skipped) and row.is_late):
        name, repeat = row.goal.data.name, f" of repeat {row.split.repeat}" * bool(row.split.repeat)
        what = f"split {row.split.name}{repeat}" if (name, row.method) in ran else row.method
        by_dataset.setdefault(name, {})[what] = None
    for name, left_out in by_dataset.items():
        yield (
            f"Skipped on {name}, to keep to {deadline}: {', '.join(left_out)}. "
            "Run again with more time to go on."
        )


def overview(folder: RunFolder, to_do: list[Task], done: list[dict[str, Any]]) -> Iterator[str]:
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
