"""Which methods an experiment runs on a data set, and which of them make up each ensemble."""

from chainforest.errors import InputError, suggestion
from chainforest.experiment import Experiment, MethodEntry
from chainforest.methods import EVERY_METHOD, Method, find_method
from chainforest.sources import Source


def asked_entries(experiment: Experiment, source: Source) -> list[MethodEntry] | None:
    """None where no method is named, so that the defaults run."""
    if source.entry.methods is None:
        return experiment.methods
    return [_entry(name, experiment, source) for name in source.entry.methods]


def entries_of(experiment: Experiment, source: Source) -> list[MethodEntry]:
    """With the members that the ensembles bring."""
    defaults = (m.name for m in EVERY_METHOD if m.default and m.kind == source.data.kind)
    if (asked := asked_entries(experiment, source)) is None:
        asked = [MethodEntry(method=name) for name in defaults]
    entries = {entry.title: entry for entry in asked}
    for names in memberships(asked, experiment, source).values():
        entries |= {name: _entry(name, experiment, source) for name in names if name not in entries}
    return list(entries.values())


def memberships(
    entries: list[MethodEntry], experiment: Experiment, source: Source
) -> dict[str, list[str]]:
    """Each ensemble's members by name: those of its key, or its own and all that were named."""
    named = asked_entries(experiment, source) or []
    joining = [e.title for e in named if e.method != "majority" and not _as_ensemble(e, source)]
    found = {}
    for entry in entries:
        if method := _as_ensemble(entry, source):
            if entry.space:
                raise InputError(f"Method '{entry.title}': tune an ensemble's members, not it.")
            names = entry.members or [*method.members, *joining]
            found[entry.title] = list(dict.fromkeys(names))
            for name in found[entry.title]:
                if _as_ensemble(_entry(name, experiment, source), source):
                    raise InputError(f"'{name}' is an ensemble, so it cannot be a member of one.")
        elif entry.members:
            raise InputError(f"Method '{entry.title}': only an ensemble has members.")
    return found


def _as_ensemble(entry: MethodEntry, source: Source) -> Method | None:
    method = find_method(entry.method, source.data.kind) if isinstance(entry.method, str) else None
    return method if method and method.members else None


def _entry(name: str, experiment: Experiment, source: Source) -> MethodEntry:
    known = {method.name: MethodEntry(method=method.name) for method in EVERY_METHOD}
    known |= {entry.title: entry for entry in experiment.methods or ()}
    if name not in known and ":" not in name:
        raise InputError(f"{source.data.name}: unknown method '{name}'. {suggestion(name, known)}")
    return known.get(name) or MethodEntry(method=name)
