"""Opening a binary file, gzipped or not, and telling its format from its content."""

import gzip
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from chainforest.data import limits
from chainforest.data.spelling import quoted
from chainforest.errors import InputError

Format = Literal["parquet", "xlsx", "npz"]

_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20


def binary_format(path: Path) -> Format | None:
    """None for text, and for whatever `open_text` has a better message for."""
    try:
        with _decompressed(path) as stream:
            start = stream.read(5)
    except (OSError, EOFError, zlib.error):
        return None
    name = path.name.lower().removesuffix(".gz")
    # A CSV's first column may be called PAR1.
    if start == b"PAR1\x15" or (start[:4] == b"PAR1" and name.endswith((".parquet", ".pq"))):
        return "parquet"
    if start[:4] not in (b"PK\x03\x04", b"PK\x05\x06"):
        return None
    if name.endswith((".xlsx", ".xlsm")):
        return "xlsx"
    if name.endswith(".npz"):
        return "npz"
    with open_binary(path, "zip archive") as stream, zipfile.ZipFile(stream) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        return "xlsx"
    return "npz" if members and all(member.endswith(".npy") for member in members) else None


@contextmanager
def open_binary(path: Path, noun: str) -> Iterator[IO[bytes]]:
    """A stream that can seek. Whatever goes wrong while it is read is blamed on the file."""
    with _failures_named(path, noun), _decompressed(path) as stream:
        if not isinstance(stream, gzip.GzipFile):
            _require_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
            yield stream
            return
        # These formats are read from their end, and gzip can only go back by starting again.
        with tempfile.TemporaryFile() as copy:
            while block := stream.read(_BLOCK_BYTES):
                copy.write(block)
                _require_size(path, copy.tell(), limits.MAX_FILE_BYTES)
            copy.seek(0)
            yield copy


@contextmanager
def _failures_named(path: Path, noun: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it skips, which hold no data.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except (InputError, ImportError):
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except MemoryError:
        raise InputError(f"{path} holds, or claims to hold, more than fits in memory.") from None
    except Exception as error:  # damage surfaces in these libraries as errors of every type
        raise InputError(
            f"{path}: the {noun} is cut short or damaged ({quoted(str(error) or repr(error))}). "
            "Copy or export it again."
        ) from error


def require_unpacked_size(path: Path, stream: IO[bytes], most: int) -> None:
    """zipfile never gives more than the size that a member declares, so this stops a zip bomb."""
    with zipfile.ZipFile(stream) as archive:
        _require_size(path, sum(member.file_size for member in archive.infolist()), most)
    stream.seek(0)


def _require_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{path} holds more than the limit of {most >> 30} GiB. Use a sample.")


@contextmanager
def _decompressed(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP else raw  # type: ignore[misc]
