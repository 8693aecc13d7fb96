"""Turn a run's SOURCE and flags into an experiment, and load its data sets."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from chainforest.core.measures.cost_reading import plain_costs
from chainforest.data import Dataset, catalogue, load_dataset
from chainforest.data.catalogue.built_in import BUILT_IN
from chainforest.data.catalogue.names import Named, resolve
from chainforest.data.options import as_list, read_options
from chainforest.data.splitter import Splitter
from chainforest.data.user_folds import is_splitter_or_pairs, with_splitter
from chainforest.devices import allowing_gpu
from chainforest.errors import InputError
from chainforest.estimator_objects import method_tables
from chainforest.experiment import ROLES, DatasetEntry, Experiment, Splits, parse_experiment
from chainforest.methods import ENSEMBLES

DATA_OPTIONS = ("test", "labels", "target", "drop", *ROLES)
_SUFFIXES = re.compile(r"(?i)(?<=.)\.[a-z]\w*?(\.(gz|bz2|xz|zip))?$")
SECTION_OF = {
    "trials": "tuning",
    "workers": "resources",
    "time_limit": "resources",
    "budget": "resources",
    "wait_for_workers": "resources",
}


@dataclass(frozen=True)
class Source:
    entry: DatasetEntry
    data: Dataset
    credit: str | None = None

    def splitting(self, experiment: Experiment) -> Splits:
        return self.entry.splits or experiment.splits

    def splitter(self, experiment: Experiment) -> Splitter:
        asked = self.splitting(experiment)
        return Splitter.of(self.data, ordered=asked.ordered, split_copies=asked.split_copies)

    def with_folds(self, folds: Any, seed: int) -> "Source":
        """Unchanged unless `folds` is a splitter or pairs."""
        return replace(self, data=with_splitter(self.data, folds, seed))


def resolve_experiment(source: Any, options: Mapping[str, Any]) -> Experiment:
    """`options` that are not None override what an experiment file or a recipe says."""
    plain = {name: _plain(name, value) for name, value in options.items() if value is not None}
    given = {name: v for name, v in plain.items() if v or not isinstance(v, list | dict)}
    reading = {name: given.pop(name) for name in (*DATA_OPTIONS, "read") if name in given}
    named = Named("built-in", source.name) if isinstance(source, Dataset) else resolve(source)
    if named.is_experiment or named.meaning == "built-in":
        named.refuse_reading_options(reading.get("read", reading))
    text = named.name
    content: dict[str, Any]
    if not named.is_experiment:
        name = text if isinstance(source, Dataset) else _SUFFIXES.sub("", Path(text).name)
        content = {"name": name, "datasets": [{"source": text, **reading}]}
    else:
        content = _read_experiment(named)
        parse_experiment(content, text)  # so that the file's faults are blamed on the file
        for entry in content["datasets"]:
            if isinstance(entry.get("methods"), str):
                entry["methods"] = content["method_sets"][entry["methods"]]
    try:
        return parse_experiment(_overridden(content, given), "")
    except InputError as error:  # the file is sound by now, so a flag is at fault
        message = re.sub(r"^(\w+\.)?(\w+): must", _as_flag, str(error))
        raise InputError(message.removeprefix("splits: ")) from None


def _as_flag(key: re.Match[str]) -> str:
    return f"--{key[2].replace('_', '-')} must"


def load_sources(experiment: Experiment, source: Any, data_dir: Any) -> list[Source]:
    if isinstance(source, Dataset):
        return [Source(experiment.datasets[0], source)]
    all_refuse_gpu = experiment.methods and all(e.gpu is False for e in experiment.methods)
    with allowing_gpu(not all_refuse_gpu and experiment.resources.gpus_per_trial != 0):
        sources = list(_load_all(experiment, data_dir))
    if not sources:
        raise InputError("Every data set of this experiment is optional, and none is present.")
    names = [loaded.data.name for loaded in sources]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two data sets are called '{name}'. Give each its own name.")
    return sources


def _load_all(experiment: Experiment, data_dir: Any) -> Iterator[Source]:
    may_take_raw = _may_take_raw(experiment)
    for entry in experiment.datasets:
        named = resolve(entry.source)
        options = entry.model_dump(include=set(DATA_OPTIONS), exclude_none=True)
        read_options(entry.read)
        if entry.optional and not _is_present(named, data_dir):
            print(f"Leaving out {named.name}: its files are not present.", file=sys.stderr)
            continue
        data = load_dataset(named.name, name=entry.name, data_dir=data_dir, **options, **entry.read)
        yield Source(entry, data if may_take_raw else replace(data, raw=None), _credit(named))


def _may_take_raw(experiment: Experiment) -> bool:
    """Where no method does, a table's own cells need not stay in memory beside X."""
    entries = experiment.methods or ()
    names = [name for entry in entries for name in (entry.method, *(entry.members or ()))]
    names += [name for entry in experiment.datasets for name in entry.methods or ()]
    is_users = any(not isinstance(name, str) or ":" in name for name in names)
    return is_users or any(entry.input for entry in entries)


def _is_present(named: Named, data_dir: Any) -> bool:
    if named.meaning == "catalogue":
        return catalogue.is_present(named.name, data_dir)
    return named.meaning == "built-in" or os.path.exists(os.path.expanduser(named.name))


def _credit(named: Named) -> str | None:
    if named.meaning == "built-in":
        return BUILT_IN[named.name].credit
    return catalogue.CATALOGUE[named.name].credit if named.meaning == "catalogue" else None


def _read_experiment(named: Named) -> dict[str, Any]:
    source, is_recipe = named.name, named.meaning == "recipe"
    file = (
        resources.files("chainforest") / "recipes" / f"{source}.toml"
        if is_recipe
        else Path(source).expanduser()
    )
    try:
        content = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{source} is not UTF-8 text, as TOML must be. Save it as UTF-8."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from None
    if "budget" in content and isinstance(content.setdefault("resources", {}), dict):
        content["resources"]["budget"] = content.pop("budget")
    if isinstance(content.get("datasets"), list):
        content["datasets"] = [
            _beside(Path(source).expanduser().parent, entry) for entry in content["datasets"]
        ]
    return {"name": Path(source).stem, **content}


def _beside(folder: Path, entry: Any) -> Any:
    """Paths in an experiment file start from that file's folder."""
    entry = {"source": entry} if isinstance(entry, str) else entry
    for key in ("source", "test", "labels") if isinstance(entry, dict) else ():
        value = entry.get(key)
        if not isinstance(value, str):
            continue
        is_xml = value.lower().endswith(".xml")
        if is_xml if key == "labels" else resolve(value, folder).meaning == "file":
            entry[key] = str(folder / os.path.expanduser(value))
    reading = entry.get("read") if isinstance(entry, dict) else None
    if isinstance(reading, dict) and (folder / str(reading.get("embeddings"))).is_dir():
        reading["embeddings"] = str(folder / reading["embeddings"])
    return entry


def _overridden(content: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    splits = {name: given.pop(name) for name in Splits.model_fields if name in given}
    owners = [content, *(entry for entry in content["datasets"] if "splits" in entry)]
    for owner in owners:
        replaced = ("folds", "holdout") if {"folds", "holdout"} & set(splits) else ()
        kept = {key: v for key, v in owner.get("splits", {}).items() if key not in replaced}
        owner["splits"] = kept | splits
    for entry in content["datasets"]:
        if "time" in entry:
            entry["splits"] = entry.get("splits", content["splits"]) | {"ordered": True}
    for entry in content["datasets"] if "positive" in given else ():
        entry.pop("positive", None)
    if "costs" in given or given.get("metric", "cost") != "cost":  # each replaces the other too
        for owner in (content, *content["datasets"]):
            owner.pop("costs", None)
        content.pop("metric", None)
    if "methods" in given:
        _select_methods(content, given.pop("methods"))
    for name, value in given.items():
        section = content.setdefault(SECTION_OF[name], {}) if name in SECTION_OF else content
        section[name] = value
    return content


def _select_methods(content: dict[str, Any], wanted: Any) -> None:
    """A name picks the experiment's own entry if there is one, and otherwise adds a method."""
    entries = [e if isinstance(e, dict) else {"method": e} for e in content.get("methods", ())]
    defined = {entry.get("name", entry["method"]): entry for entry in entries}
    wanted = [name for name in as_list(wanted) if name] if isinstance(wanted, str) else wanted
    content["methods"] = [defined.get(m, m) if isinstance(m, str) else m for m in wanted]
    members = [name for entry in content["methods"] for name in _members(entry)]
    content["methods"] += [e for n, e in defined.items() if n in members and n not in wanted]
    names = [m if isinstance(m, str) else m.get("name", m.get("method")) for m in wanted]
    for entry in content["datasets"]:
        if "methods" in entry:
            entry["methods"] = [n for n in names if n in entry["methods"] or n not in defined]


def _members(entry: Any) -> list[Any]:
    """The names that an ensemble's entry may bring, whose own entries must then stay."""
    entry = entry if isinstance(entry, dict) else {"method": entry}
    if isinstance(given := entry.get("members"), list):
        return given
    return [name for row in ENSEMBLES if row.name == entry.get("method") for name in row.members]


def _plain(option: str, value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if option == "costs":
        return plain_costs(value)
    if option == "methods":
        return method_tables(value)
    if option == "folds" and is_splitter_or_pairs(value):
        return None  # they go with the data, and replace a file's folds or holdout
    if option in ("labels", "drop"):
        return as_list(value)
    if option in ("groups", "weights") and isinstance(value, Iterable):
        keyword = "sample_weight" if option == "weights" else option
        raise InputError(
            f"Here {option}= takes a column's name. To give a value for each row, use "
            f"load_dataset(…, {keyword}=values) as the source."
        )
    return value
