"""An ARFF file's header, and the spelling of values, which its rows share."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from chainforest.data import limits
from chainforest.data.formats.text_file import TextFile
from chainforest.data.spelling import quoted
from chainforest.data.table import line_error

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
VALUE = rf"""{QUOTED}|[^\s,'"%{{}}][^,%{{}}\t]*+"""
_ATTRIBUTE = re.compile(rf"""@attribute\s+({QUOTED}|[^\s{{'"][^\s{{]*+)\s*(.*)""", re.IGNORECASE)
_FIELD = re.compile(rf"\s*+({VALUE}) *+(\s*+,|\t|$)")
_CODE = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%])*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


class Attribute(NamedTuple):
    name: str
    kind: Literal["numeric", "nominal", "text"]
    categories: tuple[str, ...] = ()
    date_format: str | None = None


def content_lines(file: TextFile) -> Lines:
    """Each line that holds more than a comment, with its number."""
    for line, text in enumerate(file.lines(), 1):
        if "%" in text and (code := _CODE.match(text)):
            text = code[0]
        if text := text.strip().rstrip("\x1a"):
            yield line, text


def read_header(path: Path, content: Lines) -> tuple[str, list[Attribute], int]:
    """The relation, the attributes and the line of @data. The rows stay in `content`."""
    line, relation = 1, ""
    attributes: dict[str, Attribute] = {}
    for line, text in content:
        keyword = text[:10].lower()
        if keyword.startswith("@relation"):
            relation = text[9:]
        elif keyword == "@attribute":
            attribute = _attribute(path, line, text, content)
            if attribute.name in attributes:
                raise line_error(
                    path, line, f"a second attribute is named {quoted(attribute.name)}. Rename it."
                )
            attributes[attribute.name] = attribute
            if len(attributes) > limits.MAX_SPARSE_COLUMNS:
                raise line_error(
                    path, line, f"the limit is {limits.MAX_SPARSE_COLUMNS:,} attributes."
                )
        elif keyword == "@data" and attributes:
            return relation, list(attributes.values()), line
        elif not keyword.startswith(("@inputs", "@outputs")):
            expected = "@attribute or @data" if attributes else "@relation or @attribute"
            raise line_error(
                path, line, f"expected {expected}, but found {quoted(text)}. Mend the ARFF header."
            )
    raise line_error(path, line, "the file ends before @data, so it is cut short. Copy it again.")


def _attribute(path: Path, line: int, text: str, content: Lines) -> Attribute:
    match = _ATTRIBUTE.fullmatch(text)
    name, kind = (unquoted(match[1]), match[2]) if match else ("", "")
    if not name or not kind:
        raise line_error(path, line, "an attribute needs a name and a type. Mend the line.")
    if kind.startswith("{"):
        pieces = [kind]
        while not pieces[-1].endswith("}") and not pieces[-1].startswith("@"):
            pieces.append(next(content, (0, "@"))[1])
        kind = " ".join(pieces)
        fields = split_values(kind[1:-1].strip()) if kind.endswith("}") else None
        if not fields:
            raise line_error(
                path, line, f"the values of {quoted(name)} are not a list such as {{a,b}}. Mend it."
            )
        return Attribute(name, "nominal", tuple(dict.fromkeys(map(unquoted, fields))))
    if re.match(r"(numeric|real|integer)\b", kind, re.IGNORECASE):
        return Attribute(name, "numeric")
    if found := re.match(r"string\b|date\b(.*)", kind, re.IGNORECASE):
        return Attribute(name, "text", date_format=found[1])
    raise line_error(
        path,
        line,
        f"{quoted(name)} has the type {quoted(kind)}. Use numeric, string, date or a list of "
        "values, and put a name with spaces in quotes.",
    )


def split_values(text: str) -> list[str] | None:
    """A comma-separated list's values, still in their quotes; None if it is malformed."""
    fields = []
    position = 0
    while position < len(text):
        if not (match := _FIELD.match(text, position)):
            return None
        fields.append(match[1].rstrip())
        position = match.end()
    return fields


def unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
