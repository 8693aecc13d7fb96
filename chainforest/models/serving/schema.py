"""The OpenAPI schemas of a model's rows and answers.

Viewers render a `description` as Markdown, so a user's names and categories never stand in one.
"""

from typing import Any

from chainforest.models.serving.answers import Answerer
from chainforest.models.serving.columns import Column

MOST_KNOWN = 20  # categories or tags that are shown for a column
MOST_COLUMNS = 2000  # of a model without names that are described one by one

DESCRIPTIONS = {
    "number": "A number, or a text as the training file spelled it.",
    "category": "A category. One that training did not see is a missing value.",
    "text": "Free text.",
    "date": "A date, best as year-month-day.",
    "duration": "A duration or a time of day.",
    "tags": "A list of tags.",
}
_TYPES = {
    "number": ["number", "string"],
    "category": ["string", "number", "boolean"],
    "tags": ["array", "string"],
}
_ANSWER_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def types_of(column: Column) -> list[str]:
    return [*_TYPES.get(column.kind, ["string"]), "null"]


def example_row(answerer: Answerer) -> Any:
    row = answerer.checker.example
    return _kept_example(answerer) | row if isinstance(row, dict) else row


def example_answer(answerer: Answerer) -> dict[str, Any]:
    return _kept_example(answerer) | answerer.example_answer


def _kept_example(answerer: Answerer) -> dict[str, Any]:
    examples = {column.name: column.example for column in answerer.checker.columns}
    return {name: examples.get(name, 1) for name in answerer.defaults.kept}


def request_content(answerer: Answerer) -> dict[str, Any]:
    columns = answerer.checker.columns
    if not answerer.checker.are_lists:
        properties: dict[str, Any] = {name: {} for name in answerer.defaults.kept}
        properties |= {column.name: _column_schema(column) for column in columns}
        row = {"type": "object", "properties": properties, "required": list(properties)}
        return _list_of(row, example_row(answerer))
    array = {"type": "array", "minItems": len(columns), "maxItems": len(columns)}
    if len(columns) > MOST_COLUMNS:
        return _list_of(array, None)
    return _list_of(array | {"prefixItems": [*map(_column_schema, columns)]}, example_row(answerer))


def answer_content(answerer: Answerer) -> dict[str, Any]:
    found = {name: _ANSWER_TYPES.get(type(v)) for name, v in answerer.example_answer.items()}
    properties = {name: {"type": [kind, "null"]} if kind else {} for name, kind in found.items()}
    return _list_of({"type": "object", "properties": properties}, example_answer(answerer))


def _column_schema(column: Column) -> dict[str, Any]:
    examples = column.known[:MOST_KNOWN] if column.kind == "category" else [column.example]
    description = DESCRIPTIONS[column.kind]
    return {"type": types_of(column), "description": description, "examples": list(examples)}


def _list_of(row: dict[str, Any], example: Any) -> dict[str, Any]:
    content: dict[str, Any] = {"schema": {"type": "array", "items": row}}
    return {"application/json": content | ({} if example is None else {"example": [example]})}
