"""A model's own columns, as a request gives them."""

from typing import Any, Literal, NamedTuple

import numpy as np

from chainforest.data import TextFeature
from chainforest.data.columns.encoding.rare_categories import is_placeholder
from chainforest.data.conventions import key_of
from chainforest.models.predictor import Predictor

Kind = Literal["number", "category", "text", "date", "duration", "tags"]
_DAY = 86400


class Column(NamedTuple):
    """`known` has its categories or tags. A column that was empty in training `is_ignored`."""

    name: str
    kind: Kind
    example: Any
    known: tuple[str, ...] = ()
    is_ignored: bool = False


def columns_of(model: Predictor) -> list[Column]:
    trained, empty, middles = model.conventions, set(model.conventions.empty), _middles(model)
    usual = {
        raw.column.source: raw.column.usual
        for raw in model.encoder.raw
        if raw.column.offset is None or raw.column.dtype.lower().startswith(("int", "uint"))
    }
    columns = []
    for index, feature in enumerate(trained.without_parts(model.encoder.features)):
        name = key_of(feature.name, index)
        middle = middles.get(index, 0) + trained.offsets.get(name, 0)
        if isinstance(feature, TextFeature):
            column = Column(name, "text", "some text")
        elif feature.categories is not None:
            known = tuple(word for word in feature.categories if not is_placeholder(word))
            column = Column(name, "category", known[0] if known else None, known)
        elif name in trained.tags:
            column = Column(name, "tags", trained.tags[name][:2], tuple(trained.tags[name]))
        elif name in trained.dates:
            column = Column(name, "date", str(np.datetime64(int(middle // _DAY), "D")))
        elif name in trained.durations:
            column = Column(name, "duration", "0:07:30")
        else:
            column = Column(name, "number", round(middle) if abs(middle) >= 10 else middle)
        if value := usual.get(index):  # a user's pipeline may take no other spelling or code
            column = column._replace(
                example=int(value) if value.isdecimal() and column.kind == "number" else value
            )
        columns.append(column._replace(is_ignored=name in empty))
    return columns


def _middles(model: Predictor) -> dict[int, float]:
    """Of the training ranges, so that an example is plausible and yet no training row."""
    if (ranges := model.ranges) is None:
        return {}
    middles = (float(f"{middle:.3g}") for middle in ranges.low / 2 + ranges.high / 2)
    return dict(zip(ranges.columns.tolist(), middles, strict=True))
