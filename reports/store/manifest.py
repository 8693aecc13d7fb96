"""`manifest.json`: what marks a folder as a run's, and says what it was last asked to do."""

import json
from collections.abc import Mapping
from typing import Any

from reports.store.location import Location, RunFolderError
from reports.store.schemas import FORMAT_VERSION

MANIFEST = "manifest.json"
FORMAT = "chainforest run"


class NotARunError(RunFolderError):
    pass


def read_manifest(location: Location) -> dict[str, Any]:
    """A damaged manifest gives one without `experiment`, since the tables and store still serve."""
    try:
        manifest = json.loads(location.read(MANIFEST))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        manifest = None
    except OSError as error:
        raise RunFolderError(f"{location.shown} cannot be read: {error}") from None
    is_ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
    version = manifest.get("format_version") if is_ours else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RunFolderError(
            f"{location.shown} has format {version}, but this chainforest reads up "
            f"to {FORMAT_VERSION}. Upgrade chainforest."
        )
    if isinstance(version, int) and "gathered" in manifest:
        return dict(manifest)
    if not all(location.exists(f"{name}.parquet") for name in ("plan", "datasets", "published")):
        raise NotARunError(
            f"{location.shown} is not a run folder: it has no chainforest {MANIFEST}."
        )
    # The store is never behind the plan, which the tables may be.
    return {"gathered": not location.exists("store")}


def manifest_text(content: Mapping[str, Any]) -> str:
    manifest = {"format": FORMAT, **content, "format_version": FORMAT_VERSION}
    return json.dumps(manifest, indent=1, ensure_ascii=False) + "\n"


def method_entry(experiment: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    """A method of a manifest's experiment, by its name in the tables. Defaults have no entry."""
    entries = {e.get("name") or e["method"]: e for e in experiment.get("methods") or ()}
    return entries.get(name, {"method": name})
