"""How the training file was written, which test rows and rows to predict are read by."""

from collections.abc import Sequence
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
    # For dates that give their offset, whether it was 0 in all.
    in_utc: dict[str, bool] = field(default_factory=dict)
    # What is subtracted from a column, and what stands in X for the gaps of a tick-or-blank one.
    offsets: dict[str, float] = field(default_factory=dict)
    blanks: dict[str, float] = field(default_factory=dict)
    # The time zone of dates, where it is known: 'Europe/London', 'UTC' or '+09:00'.
    zones: dict[str, str] = field(default_factory=dict)
    # The category that a gap stands for: one such as 'None', in a column that had no gaps.
    gaps: dict[str, str] = field(default_factory=dict)
    # Categories that were text such as '1.1', so that '1.10' is another one.
    spelled: list[str] = field(default_factory=list)
    # Columns without a value, which are ignored.
    empty: list[str] = field(default_factory=list)
    # Names such as 't' beside 'T', for which no other spelling may stand in.
    twins: list[str] = field(default_factory=list)
    # Columns with decimal commas that never reached 1000, so that '12.125' is not 12125.
    under_thousand: list[str] = field(default_factory=list)
    # The 'kg' of '56 kg'; and where any cell had a multiplier such as 'B', the commonest or ''.
    suffixes: dict[str, str] = field(default_factory=dict)
    multipliers: dict[str, str] = field(default_factory=dict)
    # For lists of tags, those whose 0/1 columns follow the calendar parts, in this order.
    tags: dict[str, list[str]] = field(default_factory=dict)
    tag_separators: dict[str, str] = field(default_factory=dict)

    def mark_of(self, feature: str) -> str | None:
        return self.marks.get(feature, self.mark)

    @property
    def parts(self) -> dict[str, list[str]]:
        """What follows the user's columns in X: the calendar parts, and then the tags."""
        return self.dates | self.tags

    def without_parts(self, features: Sequence[_Feature]) -> Sequence[_Feature]:
        """The features that are columns of the user's table, and not calendar parts or tags."""
        return features[: len(features) - sum(map(len, self.parts.values()))]

    def source_columns(self, names: Sequence[str]) -> list[int]:
        """For each of the features' `names`, its place, or for a part that of its column."""
        columns, parts = list(self.without_parts(range(len(names)))), self.parts
        places = {key_of(names[index], index): index for index in columns} if parts else {}
        return columns + [places[key] for key, added in parts.items() for _ in added]


def key_of(name: str, index: int) -> str:
    """A feature's name, or for one of an array its place in X."""
    return name or f"column {index + 1}"
