"""model.json: its fields, and the checksums that show an edit.

A new field is a line in `Description`, with a default that stands for the files before it.
"""

import json
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from chainforest.core.target import Kind
from chainforest.data import Conventions
from chainforest.data.columns.encoding.encoder import Form
from chainforest.data.columns.encoding.raw import RawColumn, RawForm
from chainforest.data.conventions import CALENDAR_PARTS, KEPT_OPTIONS, MINUTES_FIRST, key_of
from chainforest.data.dataset import Embedder
from chainforest.data.options import DATE_ORDERS, ReadOptions
from chainforest.errors import InputError
from chainforest.models.expected import Expected

CHECKSUMS = "checksums"
WITHOUT_CHECKSUM = (CHECKSUMS, "versions")
# Every format has these. One that is added later may be absent.
FIRST_CONVENTIONS = (
    *("options", "mark", "marks", "units"),
    *("headerless_width", "headerless_outcome", "has_text_classes"),
)


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"it has '{name}' {count} times")
    return names


Names = Annotated[tuple[str, ...], AfterValidator(_distinct)]
Features = tuple[tuple[str, Names | None], ...]


class DescriptionError(ValueError):
    """Says what is wrong with model.json."""


class Description(BaseModel, strict=True, frozen=True):
    format_version: int = Field(ge=1)
    method: str
    kind: Kind
    labels: Names = Field(min_length=1)
    target: str | None
    features: Features = Field(min_length=1)
    conventions: Conventions
    versions: dict[str, str | None]
    dataset: str | None = None
    params: dict[str, Any] = {}
    score_in_run: dict[str, float | None] = {}
    metric_settings: dict[str, Any] = {}
    expected: Expected | None = None
    reading: dict[str, Any] = {}
    fit_seconds: float | None = None
    positive: str | None = None
    decision: dict[str, Any] | None = None
    min_accuracy: float | None = Field(default=None, gt=0, lt=1)
    evidence: dict[str, Any] | None = None
    text_columns: tuple[NonNegativeInt, ...] = ()
    embeddings: Embedder | None = None
    form: Literal[Form, RawForm] = "dense"
    member_forms: tuple[Literal[Form, RawForm], ...] = ()
    raw_columns: tuple[RawColumn, ...] = ()
    encoding_revision: int = 1
    checksums: dict[str, int] | None = None

    @field_validator("positive")
    @classmethod
    def _one_of_two_classes(cls, positive: str | None, info: ValidationInfo) -> str | None:
        labels = info.data.get("labels", ())
        if positive is not None and (len(labels) != 2 or positive not in labels):
            raise ValueError("it is one of two classes")
        return positive

    @field_validator("features")
    @classmethod
    def _distinct_features(cls, features: Features) -> Features:
        _distinct(tuple(name for name, _ in features if name))
        return features

    @field_validator("conventions")
    @classmethod
    def _usable_conventions(cls, conventions: Conventions, info: ValidationInfo) -> Conventions:
        if unknown := conventions.options.keys() - set(KEPT_OPTIONS):
            raise ValueError(f"'{min(unknown)}' is not an option that a model keeps")
        try:
            TypeAdapter(ReadOptions).validate_json(json.dumps(conventions.options), strict=True)
        except (ValidationError, InputError):
            raise ValueError(f"{conventions.options} are not valid reading options") from None
        if not {conventions.mark, *conventions.marks.values()} <= {None, ".", ","}:
            raise ValueError("a decimal mark is '.' or ','")
        if not all(parts and {*parts} <= {*CALENDAR_PARTS} for parts in conventions.dates.values()):
            raise ValueError(f"a date's parts are among {', '.join(CALENDAR_PARTS)}")
        for key, order in conventions.date_orders.items():
            if order not in (DATE_ORDERS if key in conventions.dates else [MINUTES_FIRST]):
                raise ValueError(f"'{order}' is not an order for '{key}'")
        _require_converted_columns(conventions, info.data.get("features", ()))
        return conventions


def sealed(described: dict[str, Any], members: Mapping[str, bytes]) -> str:
    """The text of model.json, with a checksum of each field and of each other member."""
    checksums = _checksums(json.loads(json.dumps(described)), members)
    return json.dumps({**described, CHECKSUMS: checksums}, ensure_ascii=False)


def checked(described: dict[str, Any], members: Mapping[str, bytes]) -> Description:
    try:
        description = Description.model_validate_json(json.dumps(described))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise DescriptionError(f"'{place}' is missing") from None
        reason = first["msg"].removeprefix("Value error, ")
        raise DescriptionError(f"'{place}' is wrong: {reason[0].lower()}{reason[1:]}") from None
    given = described["conventions"].keys()
    if missing := set(FIRST_CONVENTIONS) - given:
        raise DescriptionError(f"'conventions.{min(missing)}' is missing")
    if unknown := given - {field.name for field in fields(Conventions)}:
        raise DescriptionError(f"'conventions.{min(unknown)}' is unknown")
    if description.checksums is not None:
        _compare(description.checksums, _checksums(described, members))
    elif description.format_version > 1:
        raise DescriptionError(f"'{CHECKSUMS}' is missing")
    return description


def _checksums(described: dict[str, Any], members: Mapping[str, bytes]) -> dict[str, int]:
    """Of values, not of their text, so that reformatting the file is no edit."""
    contents = {
        name: json.dumps(value, sort_keys=True).encode()
        for name, value in described.items()
        if name not in WITHOUT_CHECKSUM
    }
    return {name: zlib.crc32(content) for name, content in {**contents, **members}.items()}


def _compare(saved: dict[str, int], found: dict[str, int]) -> None:
    for name in saved | found:
        if name not in found:
            raise DescriptionError(f"'{name}' is missing")
        if saved.get(name) != found[name]:
            raise DescriptionError(f"'{name}' is not what was saved")


def _require_converted_columns(conventions: Conventions, features: Features) -> None:
    if both := conventions.dates.keys() & conventions.tags.keys():
        raise ValueError(f"'{min(both)}' cannot hold both dates and tags")
    quantities = {*conventions.parts, *conventions.durations, *conventions.offsets}
    if quantities or conventions.blanks:
        given = enumerate(conventions.without_parts(features))
        columns = {key_of(name, index): categories for index, (name, categories) in given}
        for key in sorted({*quantities, *conventions.blanks}):
            if key not in columns or (key in quantities and columns[key] is not None):
                raise ValueError(f"'features' has no column '{key}' that can be converted so")
