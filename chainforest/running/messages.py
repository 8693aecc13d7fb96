"""What a run says: its warnings, what it will do or skip, and what it displaces in its folder."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from chainforest.budget import Deadline
from chainforest.core.measures.choice import settings_in_words
from chainforest.experiment import OBJECTS, Experiment
from chainforest.running.estimators.input_forms import has_unscaled_columns, is_scale_sensitive
from chainforest.running.plan.members import entries_of
from chainforest.running.plan.tasks import Plan, Skipped, Task
from chainforest.running.storage.format_1 import has_format_1_result
from chainforest.running.storage.tables import data_warnings, doubts
from chainforest.sources import Source
from chainforest.versions import library_versions
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError
from reports.wording.notes import unweighted_note

_SETTINGS = ("name", "params", "space", "paper", "members", OBJECTS)


def plan_warnings(experiment: Experiment, sources: list[Source], plan: Plan) -> Iterator[str]:
    for source in sources:
        notes = (*data_warnings(source.data), *doubts(source.data, plan))
        yield from (f"{source.data.name}: {note}" for note in notes)
    for goal in dict.fromkeys(task.goal for task in plan):
        yield from (f"{goal.data.name}: {advice}" for advice in goal.advice())
    if experiment.tuning.trials == 1:
        yield "the first trial is each method's defaults, so one trial tunes nothing."
    tasks = [task for task in plan if isinstance(task, Task)]
    with_input = {entry.title for entry in experiment.methods or () if entry.input}
    for task in {task.group: task for task in tasks}.values():
        data, name = task.rows.data, task.contender.name
        if task.excess:
            yield f"{data.name}: {name} runs as asked, but {task.excess}."
        if task.ignores_weights({}):
            yield f"{data.name}: {unweighted_note([name])}"
        is_exposed = name not in with_input and is_scale_sensitive(task.contender.estimator)
        if is_exposed and has_unscaled_columns(data):
            yield (
                f"{data.name}: {name} is sensitive to the columns' scales, and gets them unscaled. "
                'For a fair comparison, give its entry input = "scaled", or use a pipeline.'
            )
    yield from dict.fromkeys(filter(None, map(_task_warning, tasks)))


def _task_warning(task: Task) -> str | None:
    contender, metric = task.contender, task.goal.metric
    if not task.can_have_metric:
        return f"{contender.name} gives no probabilities, so it has no {metric.title}."
    if task.tuning.trials < 2 or task.trials:
        return None
    if contender.space.entries:
        return (
            f"{task.goal.data.name}: {metric.title} is undefined on a split's validation rows, so "
            "no method is tuned on that split. Raise tuning.validation."
        )
    is_users = ":" in contender.method.name
    return f"{contender.name} has no search space, so it is not tuned." if is_users else None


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
    for goal in dict.fromkeys(task.goal for task in to_do):
        yield from settings_in_words(goal.metric, goal.data.kind == "multi-label")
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


def folder_warnings(
    folder: RunFolder, experiment: Experiment, sources: list[Source]
) -> Iterator[str]:
    try:
        before = folder.manifest()["experiment"]
        tables = folder.tables("datasets", "results")
    except (RunFolderError, KeyError):  # it is new, or this run will mend it
        return
    shown, results = folder.location.shown, tables["results"].to_pandas()
    finished = results[results["status"] == "ok"]
    prints = {row["dataset"]: row["fingerprint"] for row in tables["datasets"].to_pylist()}
    now = {source.data.fingerprint: source for source in sources}
    if replaced := [name for name, fingerprint in prints.items() if fingerprint not in now]:
        files = [entry["source"] for entry in before["datasets"]]
        called = files if len(files) == len(replaced) else replaced
        yield (
            f"{shown} holds a run on other data ({', '.join(called)}), and this run replaces its "
            "tables and report. Its results stay stored: repeat that run to get them back, and "
            "give each its own --out to keep both."
        )
    kept: dict[str, None] = {}
    dropped: dict[str, None] = {}
    for name in (name for name in prints if name not in replaced):
        wanted = [entry.title for entry in entries_of(experiment, now[prints[name]])]
        earlier = finished.loc[finished["dataset"] == name, "method"]
        kept |= dict.fromkeys(wanted)
        dropped |= dict.fromkeys(method for method in earlier if method not in wanted)
    if dropped:
        yield (
            f"this run leaves {', '.join(dropped)} out of the tables and the report in {shown}. "
            f"The results stay stored: to get them back without refitting, "
            f"{_remedy(before, experiment, list(dropped | kept))}."
        )


def _remedy(before: dict[str, Any], experiment: Experiment, names: list[str]) -> str:
    """A flag can name only a method that has no settings, or one of an experiment file."""
    entries = [*before.get("methods", ()), *(e.model_dump() for e in experiment.methods or ())]
    if any(e.get(key) for e in entries for key in _SETTINGS):
        return f"repeat the earlier run with all of {', '.join(names)}, each given as before"
    return f"repeat the earlier command with --methods {','.join(names)}"
