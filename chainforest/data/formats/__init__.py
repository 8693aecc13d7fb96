"""From a file or a Python object to a Table. A file's content picks its reader before its name."""

import os
import re
from pathlib import Path
from typing import Any

from chainforest.data import limits
from chainforest.data.formats.arff import looks_like_arff, read_arff
from chainforest.data.formats.binary_file import binary_format, plain_name
from chainforest.data.formats.delimited import delimited_blocks, read_delimited
from chainforest.data.formats.json_records import looks_like_json, read_json
from chainforest.data.formats.libsvm import looks_like_libsvm, read_libsvm
from chainforest.data.formats.npz import read_npz
from chainforest.data.formats.objects import read_object
from chainforest.data.formats.parquet import parquet_blocks, read_columnar
from chainforest.data.formats.text_file import TextFile, open_text
from chainforest.data.options import ReadOptions
from chainforest.data.table import Blocks, Request, Table
from chainforest.errors import InputError, suggestion


def read_table(source: Any, options: ReadOptions, called: str, request: Request) -> Table:
    if isinstance(source, Table):
        return source
    request = _with_named(request, options)
    if not isinstance(source, str | os.PathLike):
        return read_object(source, called, request, options.decimal)
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        raise InputError(_absence(path))
    with limits.within_memory(str(path)):
        table = read_file(path, options, request)
    if request.features and table.test is not None:
        raise InputError(
            f"{path} holds both training and test rows, so it is unclear which are meant. "
            "Save those as X and y in a file of their own."
        )
    return table


def read_file(path: Path, options: ReadOptions, request: Request) -> Table:
    match binary_format(path):
        case "Parquet" | "Feather" as kind:
            return read_columnar(path, kind, request, options.decimal)
        case "xlsx":
            from chainforest.data.formats.xlsx import read_xlsx  # openpyxl is slow to import

            return read_xlsx(path, options, request)
        case "npz":
            return read_npz(path)
    file = open_text(path, options.encoding)
    match _text_format(file, options):
        case "JSON":
            return read_json(file, options, request)
        case "ARFF":
            return read_arff(file)
        case "LIBSVM":
            return read_libsvm(file, request.features)
    return read_delimited(file, options, request)


def read_blocks(path: Path, options: ReadOptions, request: Request, size: int) -> Blocks | None:
    """A large Parquet or delimited file, `size` rows at a time. None for any other."""
    if not os.path.isfile(path := Path(os.path.expanduser(path))):
        return None
    request = _with_named(request, options)
    if kind := binary_format(path):
        return parquet_blocks(path, request, options.decimal, size) if kind == "Parquet" else None
    file = open_text(path, options.encoding)
    if file.size <= limits.STREAMED_FROM_BYTES or _text_format(file, options):
        return None
    return delimited_blocks(file, options, request, size)


def _with_named(request: Request, options: ReadOptions) -> Request:
    named = (*request.named, *(options.categorical or ()), *(options.text or ()))
    return request._replace(named=named)


def _text_format(file: TextFile, options: ReadOptions) -> str | None:
    """None for a delimited table."""
    if looks_like_json(file, options):
        return "JSON"
    if looks_like_arff(file) or plain_name(file.path).lower().endswith(".arff"):
        return "ARFF"
    return "LIBSVM" if options.delimiter is None and looks_like_libsvm(file) else None


def _absence(path: Path) -> str:
    # An address may hold a secret, so it is not repeated. Path has folded its '//'.
    if address := re.match(r"([a-z][a-z0-9+.-]+):[/\\]", str(path), re.IGNORECASE):
        return f"Data is not read from {address[1]}:// addresses. Copy it to a file, and name that."
    if os.path.isdir(path):
        return f"{path} is a folder. Name a data file in it."
    if os.path.exists(path):
        return f"{path} is a pipe or a device, which cannot be read twice. Save it to a file."
    try:
        advice = suggestion(path.name, sorted(os.listdir(path.parent)))
    except (OSError, ValueError):
        advice = ""
    return f"{path} does not exist. {advice if advice.endswith('?') else 'Check the path.'}"
