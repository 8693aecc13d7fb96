"""Search spaces as plain values: a list of choices, or a range as {low, high, log}."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)


class Space:
    """Translates between parameters and Optuna's points, in which a choice is its position."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self.entries = dict(sorted(entries.items()))
        self.distributions = {name: _distribution(name, e) for name, e in self.entries.items()}

    def parameters(self, point: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: entry[point[name]] if isinstance(entry, list) else point[name]
            for name, entry in self.entries.items()
        }

    def point(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Leaves out parameters that are outside the space, as an estimator's defaults may be."""
        point: dict[str, Any] = {}
        for name, entry in self.entries.items():
            value: Any = parameters.get(name)
            if isinstance(entry, list) and value in entry:
                point[name] = entry.index(value)
            elif (
                isinstance(entry, dict)
                and _is_number(value)
                and entry["low"] <= value <= entry["high"]
            ):
                is_whole = isinstance(self.distributions[name], IntDistribution)
                point[name] = round(value) if is_whole else value
        return point

    def values(self, name: str) -> list[Any] | None:
        """Every value that a parameter can take, or None for a range of real numbers."""
        entry = self.entries[name]
        if isinstance(self.distributions[name], IntDistribution):
            return list(range(entry["low"], entry["high"] + 1))
        return entry if isinstance(entry, list) else None


def _distribution(name: str, entry: Any) -> BaseDistribution:
    if isinstance(entry, list) and entry:
        return CategoricalDistribution(range(len(entry)))
    if not (isinstance(entry, dict) and {"low", "high"} <= set(entry) <= {"low", "high", "log"}):
        raise ValueError(
            f"the space of '{name}' must be a list of choices or a table of low, high and "
            f"optionally log, not {entry!r}"
        )
    low, high, log = entry["low"], entry["high"], bool(entry.get("log"))
    if not (_is_number(low) and _is_number(high) and low <= high) or (log and low <= 0):
        raise ValueError(f"the range of '{name}' needs numbers with low ≤ high, above 0 for log")
    is_whole = isinstance(low, int) and isinstance(high, int)
    return (IntDistribution if is_whole else FloatDistribution)(low, high, log=log)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
