"""Write a model's predictions or importances to a file or to standard output, and its warnings."""

import io
import json
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from chainforest.data import ReadingWarning
from chainforest.data.formats.cells import cell_text
from chainforest.data.given import storable
from chainforest.data.spelling import quoted
from chainforest.errors import InputError
from chainforest.files import replacing
from chainforest.models.archive import VersionWarning
from chainforest.models.explaining import ExplanationWarning
from chainforest.models.output import KEPT, SPELLINGS

TABLES = (".csv", ".tsv", ".parquet")
CELLS_AT_ONCE = 100_000
FORMULA_START = r" *[=+\-@\t\r]"
# An ID such as -Xk3_a, @name or Base64 can call nothing, and is of use only as it is.
IDENTIFIER = r"[-+@][\w.-]+|\+[A-Za-z0-9+/]{10,}={0,2}"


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
    if any(_is_same_file(out, given) for given in inputs):
        raise InputError(f"{flag} would overwrite the input, {out}. Choose another name.")


def _is_same_file(*names: str) -> bool:
    try:
        return os.path.samefile(*map(os.path.expanduser, names))
    except OSError:  # one is absent, or is a text that is too long for a name
        return False


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each warning as one line on standard error, without Python's file and line."""
    with warnings.catch_warnings():
        for category in (ReadingWarning, VersionWarning, ExplanationWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        yield


def write_table(table: pd.DataFrame, out: str | None) -> None:
    write_tables([table], out)


def write_tables(tables: Iterable[pd.DataFrame], out: str | None) -> None:
    """As one table. A file appears only once the last has been written."""
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # as in a file that --out names
        sys.stdout.writelines(_as_csv(tables, ","))
        return
    suffix = Path(out).suffix.lower()
    with writing_to(out) as stream:
        if suffix == ".parquet":
            _write_parquet(tables, stream)
        else:
            stream.writelines(map(str.encode, _as_csv(tables, "\t" if suffix == ".tsv" else ",")))


@contextmanager
def writing_to(out: str) -> Iterator[Any]:
    try:
        with replacing(Path(out).expanduser()) as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None


def _write_parquet(tables: Iterable[pd.DataFrame], stream: Any) -> None:
    blocks = (
        pa.table([_stored(cells) for _, cells in table.items()], list(table)) for table in tables
    )
    with parquet.ParquetWriter(stream, (first := next(blocks)).schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _stored(cells: pd.Series) -> Any:
    """A block without any label has the type of one with some. Mixed cells become text."""
    try:
        stored = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(map(_text, cells), pa.large_string())
    return stored.cast(pa.list_(pa.string())) if stored.type == pa.list_(pa.null()) else stored


def _as_csv(tables: Iterable[pd.DataFrame], delimiter: str) -> Iterator[str]:
    changed: Counter[str] = Counter()
    for number, table in enumerate(tables):
        texts, step = _as_text(table, changed), CELLS_AT_ONCE // table.shape[1] + 1
        for start in range(0, len(texts) or 1, step):
            yield _lines(texts.iloc[start : start + step], delimiter, not (number or start))
    for name, count in (+changed).items():
        warnings.warn(
            f"In column {quoted(name)}, {count:,} cell{'s' * (count > 1)} got a leading "
            "apostrophe, or a spreadsheet would run a formula. A .parquet file adds none.",
            ReadingWarning,
            stacklevel=1,
        )


def _lines(table: pd.DataFrame, delimiter: str, has_header: bool) -> str:
    """A lone \\r in a cell would start a row, and is quoted only if the lines end in one too."""
    text = table.to_csv(index=False, header=has_header, sep=delimiter, lineterminator="\r\n")
    pieces = text.split('"')
    pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
    return '"'.join(pieces)


def _as_text(table: pd.DataFrame, changed: Counter[str]) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running a name such as =1+1 as a formula.

    `changed` counts those in the kept columns.
    """
    n_kept, spellings = table.attrs.get(KEPT, 0), table.attrs.get(SPELLINGS)
    guarded = table.rename(columns=_guarded)
    for place, (name, cells) in enumerate(table.items()):
        if spellings and place == n_kept:
            cells = cells.map({v: spellings.get(str(v), str(v)) for v in cells.unique()})
        elif cells.dtype == pd.ArrowDtype(pa.float32()):  # or 0.1 would be 0.10000000149
            cells = cells.astype(np.float32)
        elif cells.dtype.kind not in "biufmM":
            if not isinstance(cells.dtype, pd.StringDtype):
                cells = pd.Series(map(_text, cells.tolist()), cells.index, dtype="str")
            found = cells[cells.str.match(FORMULA_START, na=False)]
            if place < n_kept:
                found = found[~found.str.fullmatch(IDENTIFIER)]
            if len(found):
                cells = cells.mask(cells.isin(found), cells.map({v: _guarded(v) for v in {*found}}))
                changed[name] += sum(cells[found.index] != found) if place < n_kept else 0
        guarded.isetitem(place, cells)
    return guarded


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=_for_json)
    return (text := cell_text(cell)) and storable(text)


def _for_json(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else cell_text(value)


def _guarded(name: str) -> str:
    is_formula = len(name) > 1 and re.match(FORMULA_START, name)
    return f"'{name}" if is_formula and pd.isna(pd.to_numeric(name, errors="coerce")) else name
