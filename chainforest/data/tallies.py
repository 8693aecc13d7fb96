"""Warnings about a file that is read in blocks: each said once, with the whole file's counts."""

import re
from collections.abc import Callable, Iterable
from typing import Self

from chainforest.data.spelling import listed

MOST_NAMES = 10_000
_COLUMN = re.compile(r"In column (?:'.*?'|\d+), ")
_EXAMPLE = re.compile(r"'.*'|\d[\d,.]*")

# Takes how many rows it concerns, how many there are, and their values as a list in words.
Wording = Callable[[int, int, str], str]


class Tally(str):
    """A warning that keeps what it counted."""

    say: Wording
    concerned: int
    names: list[str]

    @classmethod
    def of(cls, say: Wording, concerned: int, rows: int, names: Iterable[str] = ()) -> Self:
        distinct = list(dict.fromkeys(names))
        shown = listed(distinct[:MOST_NAMES]) + " at least" * (len(distinct) > MOST_NAMES)
        tally = cls(say(concerned, rows, shown))
        tally.say, tally.concerned, tally.names = say, concerned, distinct[: MOST_NAMES + 1]
        return tally


class Tallies:
    """Of warnings that differ only in their example, the first stays."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], str] = {}

    def add(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            text = warning.say(0, 0, "") if isinstance(warning, Tally) else warning
            column = found[0] if (found := _COLUMN.match(text)) else ""
            key = (column, _EXAMPLE.sub("", text.removeprefix(column)))
            first = self._first.get(key)
            if isinstance(first, Tally) and isinstance(warning, Tally):
                concerned = first.concerned + warning.concerned
                self._first[key] = Tally.of(first.say, concerned, 0, first.names + warning.names)
            self._first.setdefault(key, warning)

    def said(self, rows: int) -> list[str]:
        return [
            str(Tally.of(w.say, w.concerned, rows, w.names)) if isinstance(w, Tally) else w
            for w in self._first.values()
        ]
