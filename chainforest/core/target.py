"""The kinds of task, and what a data set asks to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["multi-label", "multi-class"]


@dataclass(frozen=True)
class Target:
    """One of the `labels` for each row or, if it `is_multi_label`, any set of them.

    Where their names are not known, `labels` is a range. Of two classes, `positive` is the number
    of the positive one.
    """

    labels: Sequence[Any]
    is_multi_label: bool
    positive: int | None = None

    @property
    def size(self) -> int:
        return len(self.labels)


def kind_name(kind: str, *sizes: int) -> str:
    """What a person reads for tasks of this kind, with these numbers of classes or labels."""
    if kind == "multi-label":
        return kind
    return " and ".join(sorted({"binary" if size == 2 else kind for size in sizes}))
