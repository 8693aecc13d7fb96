"""What a run is about to displace in a folder that holds an earlier one."""

from collections.abc import Iterator
from typing import Any

from chainforest.experiment import OBJECTS, Experiment
from chainforest.running.members import entries_of
from chainforest.sources import Source
from reports.store.folder import RunFolder
from reports.store.location import RunFolderError

_SETTINGS = ("name", "params", "space", "paper", "members", OBJECTS)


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
    if replaced := [name for name, own in prints.items() if own not in now]:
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
