"""How the training file was written, which test rows and rows to predict are read by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

ClassType = Literal[
    "bool", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "float32", "float64"
]  # fmt: skip
_Feature = TypeVar("_Feature")

KEPT_OPTIONS = ("missing", "decimal", "letter_case", "date_order")
CALENDAR_PARTS = ("year", "month", "day", "weekday", "hour")
# The order in which 4:30 is four and a half minutes, and not hours.
MINUTES_FIRST = "m:s"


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
    # The rest go by `key_of` a column. For dates, the calendar parts that end X, in this order.
    dates: dict[str, list[str]] = field(default_factory=dict)
    # Times of day are among these.
    durations: list[str] = field(default_factory=list)
    # The order of a date's numbers, or MINUTES_FIRST; absent where the training cells showed none.
    date_orders: dict[str, str] = field(default_factory=dict)
    # The separators of the dates that showed the order.
    date_separators: dict[str, str] = field(default_factory=dict)
    # 'h:m' where all the cells with colons were like 4:30, and 'h:m:s' where no cell was.
    duration_forms: dict[str, str] = field(default_factory=dict)
    # For dates that name their zone, whether all were in UTC.
    in_utc: dict[str, bool] = field(default_factory=dict)
    # What is subtracted from a column, and what stands in X for the gaps of a tick-or-blank one.
    offsets: dict[str, float] = field(default_factory=dict)
    blanks: dict[str, float] = field(default_factory=dict)

    def with_defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return self.options | {name: value for name, value in options.items() if value is not None}

    def mark_of(self, feature: str) -> str | None:
        return self.marks.get(feature, self.mark)

    def without_parts(self, features: Sequence[_Feature]) -> Sequence[_Feature]:
        """The features that are columns of the user's table, and not calendar parts."""
        return features[: len(features) - sum(map(len, self.dates.values()))]

    def source_columns(self, names: Sequence[str]) -> list[int]:
        """For each of the features' `names`, its own place, or for a calendar part its date's."""
        own = list(self.without_parts(range(len(names))))
        places = {key_of(names[index], index): index for index in own} if self.dates else {}
        return own + [places[key] for key, parts in self.dates.items() for _ in parts]


def key_of(name: str, index: int) -> str:
    """A feature's name, or for one of an array its place in X."""
    return name or f"column {index + 1}"
