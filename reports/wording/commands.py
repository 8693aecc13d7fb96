"""The commands that the report suggests, which can be pasted whatever the names in them."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reports.analysis.study import Study
from reports.store.manifest import method_entry

HERE = "."


@dataclass(frozen=True)
class Commands:
    """`place` is the run's folder, and `experiment` is its manifest's.

    No two commands save different models under one name.
    """

    place: str
    experiment: Mapping[str, Any]
    datasets: Sequence[str]

    def export(self, study: Study, method: str, threshold: str = "") -> str:
        options = {"dataset": study.name} if len(self.datasets) > 1 else {}
        options["method"] = method
        model = self._model(study, method, threshold)
        # Only a live Run holds Python objects.
        if any("objects" in entry for entry in self._entries(study, method)):
            keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
            keywords += f", threshold={threshold}" * bool(threshold)
            return f"chainforest.export(run, {model!r}, {keywords})"
        words = ["chainforest", "export", self.place]
        options |= {"threshold": threshold} if threshold else {}
        for name, value in (options | {"out": model}).items():
            words += [f"--{name}", value]
        return shlex.join(words) + self._trust(study, method)

    def predict(self, study: Study, method: str, threshold: str) -> str:
        model = self._model(study, method, threshold)
        command = f"chainforest predict {model} FILE --threshold {threshold}"
        return command + self._trust(study, method)

    def note(self, command: str) -> str:
        """Where to run an export, if the command does not name the run's folder."""
        if self.place != HERE or not command.startswith("chainforest export"):
            return ""
        has_module = command.endswith("--trust-code")
        return f"Run it in the run's folder{', with your module on PYTHONPATH' * has_module}."

    def _entries(self, study: Study, method: str) -> list[Mapping[str, Any]]:
        return [method_entry(self.experiment, name) for name in _refitted(study, method)]

    def _trust(self, study: Study, method: str) -> str:
        entries = self._entries(study, method)
        return " --trust-code" * any("objects" in e or ":" in e["method"] for e in entries)

    def _model(self, study: Study, method: str, threshold: str) -> str:
        stem = _stem(study.name) or "best"
        stems = [_stem(name).casefold() for name in self.datasets]
        if stems.count(_stem(study.name).casefold()) > 1:
            stem = f"{self.datasets.index(study.name) + 1}-{stem}"
        if method != study.comparison.leader:
            stem += f"-{_stem(method)}"
        return f"{stem}{'-cut' * bool(threshold)}.model"


def _refitted(study: Study, method: str) -> list[str]:
    exported = study.exported(method)
    if exported is None or not isinstance(exported["ensemble"], str):
        return [method]
    return [member["method"] for member in json.loads(exported["ensemble"])["members"]]


def _stem(name: str) -> str:
    return "-".join(re.findall(r"\w+", name))[:40]
