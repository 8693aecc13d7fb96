"""The options that settle what a file leaves ambiguous."""

# ruff: noqa: RUF009
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from chainforest.errors import InputError, suggestion

_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "point": ".",
    "semicolon": ";",
    "pipe": "|",
}
_CHOICES = {
    "unlabelled": ("drop", "refuse"),
    "decimal": (".", ","),
    "letter_case": ("merge", "keep"),
}
# The options that say what columns hold.
KINDS = ("categorical", "text", "dates", "numeric")
DATE_ORDERS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


def _flag(text: str) -> Any:
    return field(default=None, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means that the file decides. Each field is also a flag."""

    delimiter: str | None = _flag("The character between fields, or 'tab' or 'space'.")
    decimal: str | None = _flag("The decimal mark: '.' or ','.")
    encoding: str | None = _flag("The text encoding, such as utf-8 or cp1251.")
    sheet: str | None = _flag("The workbook's sheet, by name.")
    header_row: int | None = _flag("The line that names the columns, from 1; 0 if none does.")
    data_row: int | None = _flag("The line on which the data starts, from 1.")
    categorical: list[str] | None = _flag("Columns that hold categories, not quantities.")
    # A text such as '-99,9' stays whole until the table shows whether it is one value or two.
    missing: list[str] | str | None = _flag("The values that stand for a missing value.")
    tag_separator: str | None = _flag("What separates the tags in a column of tags.")
    letter_case: str | None = _flag("'merge' or 'keep' values that differ only in letter case.")
    rename_classes: dict[str, str] | str | None = _flag("Classes or tags: 'OLD -> NEW, …'.")
    unlabelled: str | None = _flag("'drop' or 'refuse' rows whose class or labels are missing.")
    embeddings: str | None = _flag("A sentence-transformers model for text: its name or folder.")
    text: list[str] | None = _flag("Columns that hold free text.")
    dates: list[str] | None = _flag("Columns that hold dates, times or durations.")
    numeric: list[str] | None = _flag("Columns that hold quantities.")
    date_order: str | None = _flag("'day-first', 'month-first' or 'year-first', as in 01/02/03.")
    embedding_prompt: str | None = _flag("What --embeddings puts before each text, or '' for none.")

    def __post_init__(self) -> None:
        for name in ("delimiter", "decimal", "tag_separator"):
            value = getattr(self, name)
            object.__setattr__(self, name, _SEPARATOR_NAMES.get(value, value))
        for name in KINDS:
            object.__setattr__(self, name, as_list(getattr(self, name)) or None)
        if self.date_order is not None:
            object.__setattr__(self, "date_order", _date_order(str(self.date_order)))
        if not (isinstance(self.missing, str) and re.search(r"\d,\d", self.missing)):
            object.__setattr__(self, "missing", as_list(self.missing) or None)
        object.__setattr__(self, "rename_classes", _as_renames(self.rename_classes))
        for name, (first, second) in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, first, second):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} takes {first!r} or {second!r}, not {value!r}.")
        if isinstance(self.embeddings, os.PathLike):
            object.__setattr__(self, "embeddings", os.fspath(self.embeddings))
        if not isinstance(self.embeddings, str | None) or self.embeddings == "":
            raise InputError(
                "--embeddings takes a model's folder or its name, such as "
                f"sentence-transformers/all-MiniLM-L6-v2, not {self.embeddings!r}."
            )
        if not isinstance(self.embedding_prompt, str | None):
            raise InputError(
                f"--embedding-prompt takes a text such as 'query: ', not {self.embedding_prompt!r}."
            )
        if self.embedding_prompt is not None and self.embeddings is None:
            raise InputError("--embedding-prompt is for the model of --embeddings. Give that too.")
        if self.sheet is not None:
            object.__setattr__(self, "sheet", str(self.sheet))
        delimiter = self.delimiter
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'
        ):
            raise InputError(f"--delimiter takes one character, or 'tab', not {delimiter!r}.")
        if self.tag_separator == "":
            raise InputError("--tag-separator is empty. Give a character, or 'space'.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row takes a line number from 1, or 0 for no header.")
        if self.data_row is not None and self.data_row <= (self.header_row or 0):
            raise InputError("--data-row takes a line number from 1, below the header's.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is not a text encoding. Try utf-8 or cp1252."
            ) from None


def _date_order(given: str) -> str:
    letters = re.sub("[^a-z]", "", given.lower())
    for order, name in DATE_ORDERS.items():
        if letters in (order, name.replace("-", ""), name.removesuffix("-first")):
            return order
    raise InputError(
        f"--date-order takes 'day-first', 'month-first' or 'year-first', not {given!r}."
    )


def read_options(keywords: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    for name in keywords:
        if name not in known:
            raise InputError(f"'{name}' is not a reading option. {suggestion(name, known)}")
    return ReadOptions(**keywords)


def stated_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Those that are not None, checked and in their usual form."""
    return {name: v for name, v in asdict(read_options(keywords)).items() if v is not None}


def all_but(arguments: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """With `locals()` on its first line, a function hands its arguments on without a list."""
    return {name: value for name, value in arguments.items() if name not in names}


def _as_renames(given: Any) -> dict[str, str] | None:
    if given is None or isinstance(given, Mapping):
        return {str(old): str(new) for old, new in (given or {}).items()} or None
    text = str(given)
    changes = text.split(";" if ";" in text else ",") if text.count("->") > 1 else [text]
    pairs = [[name.strip() for name in change.split("->")] for change in changes]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(
            f"--rename-classes takes pairs such as 'cats -> cat, dogs -> dog', not {given!r}. "
            "Where a name holds a comma, put semicolons between the pairs."
        )
    return dict(pairs)


def as_list(values: Any) -> list[str]:
    """A comma-separated string, or any collection, as a list of strings."""
    if values is None:
        return []
    if isinstance(values, str):
        return [value.strip() for value in values.split(",")]
    return [str(value) for value in values] if isinstance(values, Iterable) else [str(values)]
