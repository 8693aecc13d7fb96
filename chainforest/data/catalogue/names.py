"""The one place that decides whether a name is a file, a recipe or a known data set."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chainforest.data.catalogue import CATALOGUE
from chainforest.data.catalogue.built_in import BUILT_IN
from chainforest.errors import InputError, suggestion

RECIPES = ("demo", "rbcc-paper", "stacking-paper")

Meaning = Literal["file", "experiment", "recipe", "built-in", "catalogue", "unknown"]


@dataclass(frozen=True)
class Named:
    """`name` is a path as it was given, or a known name as we spell it."""

    meaning: Meaning
    name: str

    @property
    def is_experiment(self) -> bool:
        return self.meaning in ("experiment", "recipe")

    def refuse_unless_data(self) -> None:
        if self.meaning == "unknown":
            advice = suggestion(self.name, _known())
            raise InputError(f"'{self.name}' is no file, recipe or data set. {advice}")
        if self.is_experiment:
            raise InputError(
                f"{self.name} is an experiment, not a data set. Give it to 'chainforest run', or "
                "name one of its data sets."
            )

    def refuse_reading_options(self, given: Iterable[str]) -> None:
        """For a source that is not read from a data file."""
        for option in given:
            raise InputError(
                f"--{option.replace('_', '-')} says how to read a data file, so it does not apply "
                f"to {self.name}."
            )


def resolve(source: str | os.PathLike[str], folder: Path = Path()) -> Named:
    """A file in `folder` wins over a known name, whose letter case does not matter."""
    text = os.fspath(source)
    path = folder / os.path.expanduser(text)
    if not os.path.isfile(path) and (meaning := _known().get(text.lower())):
        return Named(meaning, text.lower())
    if text.lower().endswith(".toml"):
        return Named("experiment", text)
    is_path = os.path.exists(path) or Path(text).suffix or os.sep in text
    return Named("file" if is_path else "unknown", text)


def _known() -> dict[str, Meaning]:
    tables: dict[Meaning, Iterable[str]] = {
        "recipe": RECIPES,
        "built-in": BUILT_IN,
        "catalogue": CATALOGUE,
    }
    return {name: meaning for meaning, names in tables.items() for name in names}
