"""From `--costs`, a mapping or a matrix, to the costs that a run or a model stores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from chainforest.core.target import Target, class_number
from chainforest.errors import InputError, suggestion

ABSENT_PRESENT = ("0", "1")  # a label's two classes
MOST_COST = 1e15

_ENDING = re.compile(r"=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:[,;]\s*|$)")
_SIDES = {"no": "0", "false": "0", "yes": "1", "true": "1"}

Pair = tuple[int, int]  # the truth and the prediction


def plain_costs(given: Any) -> Any:
    """As an experiment file would hold them. A data frame has a row for each true class."""
    if hasattr(given, "to_dict"):
        given = given.to_dict("index") if hasattr(given, "columns") else given.to_dict()
    if not isinstance(given, Mapping):
        return given.tolist() if isinstance(given, np.ndarray | np.generic) else given
    plain: dict[str, Any] = {}
    for key, value in given.items():
        if isinstance(key, tuple) and len(key) == 2:
            key, value = key[0], {key[1]: value}
        value, before = plain_costs(value), plain.get(str(key))
        is_row = isinstance(before, dict) and isinstance(value, dict)
        plain[str(key)] = before | value if is_row else value
    return plain


def cost_classes(target: Target) -> Sequence[str]:
    return ABSENT_PRESENT if target.is_multi_label else target.labels


def read_costs(given: Any, target: Target, values: np.ndarray) -> list[list[Any]]:
    """A [truth, prediction, cost] for each cost that is not the usual one.

    A matrix follows the sorted `values` of the classes, as scikit-learn's confusion matrix does.
    """
    reader, costs = _Reader(target, values), dict[Pair, float]()
    for pair, cost in reader.entries(plain_costs(given)):
        if isinstance(cost, bool) or not isinstance(cost, Real) or not abs(float(cost)) < MOST_COST:
            raise InputError(f"--costs: {reader.shown(pair)} needs a finite number, not {cost!r}.")
        if costs.setdefault(pair, float(cost)) != cost:
            raise InputError(f"--costs gives {reader.shown(pair)} two costs. Keep one.")
    names = reader.classes
    entries = sorted([names[t], names[p], cost] for (t, p), cost in costs.items())
    entries = [entry for entry in entries if entry[2] != (entry[0] != entry[1])]
    matrix = cost_matrix(entries, target)
    regrets = matrix - matrix.diagonal()[:, None]
    for truth, said in np.argwhere(regrets < 0)[:1]:
        raise InputError(
            f"--costs: the mistake {reader.shown((truth, said))} costs {matrix[truth, said]:g}, "
            f"which is less than the right answer's {matrix[truth, truth]:g}. Give a gain as a "
            "negative cost of the right answer."
        )
    if not regrets.any():
        raise InputError("--costs: no mistake costs more than the right answer, so all are equal.")
    return entries


def cost_matrix(entries: Sequence[Sequence[Any]], target: Target) -> np.ndarray:
    """(truth, prediction). A class that `target` lacks can be neither."""
    places = {name: place for place, name in enumerate(cost_classes(target))}
    matrix = 1 - np.eye(len(places))
    for truth, said, cost in entries:
        if truth in places and said in places:
            matrix[places[truth], places[said]] = cost
    return matrix


class _Reader:
    def __init__(self, target: Target, values: np.ndarray) -> None:
        self.classes, self.is_of_labels = cost_classes(target), target.is_multi_label
        self.order = [0, 1] if self.is_of_labels else np.argsort(values).tolist()
        self.named: dict[str, Pair] = {}
        positive = 1 if self.is_of_labels else target.positive
        if positive is not None and len(self.classes) == 2:
            self.named = {"miss": (positive, 1 - positive), "false alarm": (1 - positive, positive)}

    def entries(self, given: Any) -> Iterator[tuple[Pair, Any]]:
        if isinstance(given, str):
            yield from self._written(given)
        elif isinstance(given, dict):
            for key, value in given.items():
                if isinstance(value, dict):
                    yield from (((self._class(key), self._class(p)), c) for p, c in value.items())
                else:
                    yield self._pair(key), value
        elif isinstance(given, list | tuple) and all(isinstance(text, str) for text in given):
            yield from (entry for text in given for entry in self._written(text))
        elif (cells := np.asarray(given, object)).shape == (len(self.order),) * 2:
            yield from (((self.order[t], self.order[p]), c) for (t, p), c in np.ndenumerate(cells))
        else:
            size = len(self.order)
            raise InputError(
                f"costs takes a text such as {self._example}, a mapping, or a {size} × {size} "
                "matrix with a row for each true class, in sorted order."
            )

    def shown(self, pair: Pair) -> str:
        if self.is_of_labels and pair[0] != pair[1]:
            return "'miss'" if pair[0] else "'false alarm'"
        return f"'{self.classes[pair[0]]} -> {self.classes[pair[1]]}'"

    @property
    def _example(self) -> str:
        if self.is_of_labels:
            return "'miss = 10, false alarm = 1'"
        truth, said = self.named.get("miss", (-1, 0))
        return f"'{self.classes[truth]} -> {self.classes[said]} = 10'"

    def _written(self, text: str) -> Iterator[tuple[Pair, float]]:
        """A name may hold any sign, so an entry ends at the first cost that follows known names."""
        start, errors = 0, []
        for ending in _ENDING.finditer(text):
            try:
                pair = self._pair(text[start : ending.start()])
            except InputError as error:
                errors.append(error)
                continue
            yield pair, float(ending[1])
            start, errors = ending.end(), []
        if errors:
            raise errors[0]
        if start < len(text) or not text:
            raise self._unreadable(text[start:])

    def _pair(self, text: str) -> Pair:
        if pair := self.named.get(re.sub(r"[\s_-]+", " ", text.casefold()).strip()):
            return pair
        errors = []
        for arrow in re.finditer("->", text):
            try:
                return self._class(text[: arrow.start()]), self._class(text[arrow.end() :])
            except InputError as error:
                errors.append(error)
        raise errors[0] if errors else self._unreadable(text)

    def _class(self, name: str) -> int:
        name = name.strip()
        asked = _SIDES.get(name.casefold(), name) if self.is_of_labels else name
        if (number := class_number(asked, self.classes)) is not None:
            return number
        if self.is_of_labels:
            raise self._unreadable(name)
        raise InputError(
            f"--costs names '{name}', which is no class. {suggestion(name, self.classes)}"
        )

    def _unreadable(self, text: str) -> InputError:
        form = (
            "is the same for all labels,"
            if self.is_of_labels
            else "takes TRUTH -> PREDICTION = COST,"
        )
        return InputError(
            f"--costs {form} as in {self._example}, and cannot read {text.strip()!r}."
        )
