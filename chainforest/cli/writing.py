"""Write a model's predictions or importances to a file or to standard output, and its warnings."""

import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from chainforest.data import ReadingWarning
from chainforest.errors import InputError
from chainforest.files import replacing
from chainforest.models.archive import VersionWarning
from chainforest.models.explaining import ExplanationWarning
from chainforest.models.model import SPELLINGS

TABLES = (".csv", ".tsv", ".parquet")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def refuse_unwritable(
    out: str | None, *inputs: str, flag: str = "--out", suffixes: Sequence[str] = TABLES
) -> None:
    if out is None:
        return
    if "://" in out:  # which may hold a secret, and so is not repeated
        raise InputError(f"{flag} must be a local file. Copy it to its URI afterwards.")
    if Path(out).suffix.lower() not in suffixes:
        *others, last = suffixes
        raise InputError(f"{flag} must end in {', '.join(others)} or {last}, unlike {out}.")
    if Path(out).exists() and any(Path(i).exists() and Path(out).samefile(i) for i in inputs):
        raise InputError(f"{flag} would overwrite the input, {out}. Choose another name.")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning as one line on standard error, without Python's file and line."""
    with warnings.catch_warnings():
        for category in (ReadingWarning, VersionWarning, ExplanationWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        yield


def write_table(table: pd.DataFrame, out: str | None) -> None:
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # as in a file that --out names
        _as_text(table).to_csv(sys.stdout, index=False)
        return
    suffix = Path(out).suffix.lower()
    with writing_to(out) as stream:
        if suffix == ".parquet":
            table.to_parquet(stream, index=False)
        else:
            _as_text(table).to_csv(stream, index=False, sep="\t" if suffix == ".tsv" else ",")


@contextmanager
def writing_to(out: str) -> Iterator[Any]:
    try:
        with replacing(Path(out).expanduser()) as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running a name such as =1+1 as a formula."""
    guarded = table.rename(columns=_guarded)
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = guarded[column].map({v: _guarded(v) for v in guarded[column].unique()})
    if spellings := table.attrs.get(SPELLINGS):
        classes = guarded.iloc[:, 0]
        return classes.map({v: spellings.get(str(v), str(v)) for v in classes.unique()}).to_frame()
    return guarded


def _guarded(name: str) -> str:
    is_formula = len(name) > 1 and name.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{name}" if is_formula and pd.isna(pd.to_numeric(name, errors="coerce")) else name
