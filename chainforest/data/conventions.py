"""How the training file was written, which test rows and rows to predict are read by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

KEPT_OPTIONS = ("missing", "decimal", "letter_case")
ClassType = Literal[
    "bool", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "float32", "float64"
]  # fmt: skip


class ReadingWarning(UserWarning):
    """A guess that was made in reading rows to predict, or something odd about them."""


@dataclass(frozen=True)
class Conventions:
    """Every field is plain JSON, because a run and a saved model store them."""

    # Those of KEPT_OPTIONS that were given.
    options: dict[str, Any] = field(default_factory=dict)
    # The file's decimal mark; and by feature name, other marks, and units such as '%'.
    mark: str | None = None
    marks: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    # Of a file without a header: its width, and the names of the columns that are predicted.
    headerless_width: int | None = None
    headerless_outcome: list[str] = field(default_factory=list)
    # Whether a class such as '1' or 'true' is text, and not the value that it spells.
    has_text_classes: bool = False
    # If they are not text, their NumPy type; and how they were written, where not as their names.
    class_type: ClassType | None = None
    class_spellings: dict[str, str] = field(default_factory=dict)

    def with_defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return self.options | {name: value for name, value in options.items() if value is not None}

    def mark_of(self, feature: str) -> str | None:
        return self.marks.get(feature, self.mark)
