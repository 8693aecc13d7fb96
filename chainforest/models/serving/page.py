"""The page at /docs. Swagger UI would be fetched from another host; this needs only the server."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from chainforest.models.serving.answers import Answerer, Options
from chainforest.models.serving.columns import Column
from chainforest.models.serving.schema import (
    MOST_COLUMNS,
    MOST_KNOWN,
    example_answer,
    example_row,
    types_of,
)

_SCRIPT = """
const field = (id) => document.getElementById(id);
field("send").onclick = async () => {
  try {
    const request = {method: "POST", body: field("rows").value};
    const reply = await fetch("predict?" + field("query").value, request);
    field("answer").textContent = reply.status + " " + await reply.text();
  } catch (error) {
    field("answer").textContent = error;
  }
};
"""
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    f"script-src 'sha256-{_DIGEST}'"
)


def page(answerer: Answerer, limit: str) -> str:
    checker, defaults = answerer.checker, answerer.defaults.model_dump()
    shown = checker.columns[:MOST_COLUMNS] if checker.are_lists else checker.columns
    options = Options.model_fields.items()
    return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        method=escape(answerer.model.method),
        limit=limit,
        shape=(
            f"a list of {len(checker.columns):,} values, in this order"
            if checker.are_lists
            else "an object with every one of these keys; other keys are ignored"
        ),
        columns=_rows((c.name, c.kind, ", ".join(types_of(c)), _values(c)) for c in shown),
        options=_rows((n, _json(defaults[n]), field.description or "") for n, field in options),
        rows=escape(_json([example_row(answerer)] if shown == checker.columns else [], 1)),
        answer=escape(_json([example_answer(answerer)], 1)),
        script=_SCRIPT,
    )


def _values(column: Column) -> str:
    more = ", …" if len(column.known) > MOST_KNOWN else ""
    return ", ".join(map(_json, column.known[:MOST_KNOWN] or [column.example])) + more


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _rows(rows: Iterable[Sequence[str]]) -> str:
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return "\n".join(f"<tr>{row}</tr>" for row in cells)
