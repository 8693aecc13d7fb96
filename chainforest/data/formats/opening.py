"""A file's bytes, decompressed and within the limit."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chainforest.errors import InputError

COMPRESSION_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


@contextmanager
def decompressed(path: Path) -> Iterator[Any]:
    """By content, since browsers unpack a download and leave its name."""
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw


def require_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{path} holds more than the limit of {most >> 30} GiB. Use a sample.")
