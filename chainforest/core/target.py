"""The kinds of task, what a data set asks to predict, and how a class is named."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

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


def rarer_class(y: np.ndarray) -> int:
    """Of two. It is the positive one unless another is named."""
    return int(np.mean(y) <= 0.5)


def class_number(asked: Any, classes: Sequence[str]) -> int | None:
    """By its name or, failing that, as typed in another way: `TRUE` for `true`, `1.0` for `1`."""
    for reading in (str, _loosely):
        found = [n for n, name in enumerate(classes) if reading(name) == reading(asked)]
        if len(found) == 1:
            return found[0]
    return None


def _loosely(name: Any) -> float | str:
    with suppress(ValueError):
        return float(str(name))
    return str(name).strip().casefold()
