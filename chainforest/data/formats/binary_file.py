"""Opening a file's bytes, compressed or not, and telling a binary format from its content."""

import bz2
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from chainforest.data import limits
from chainforest.data.spelling import quoted
from chainforest.errors import InputError

Format = Literal["Parquet", "Feather", "xlsx", "npz"]

# gzip and bz2 report damage as an OSError.
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_BLOCK_BYTES = 1 << 20


@contextmanager
def decompressed(path: Path) -> Iterator[Any]:
    """By content, since browsers unpack a download and leave its name."""
    with path.open("rb") as raw:
        start = raw.peek(10)
        opened = (read(raw) for sign, read in _OPENERS.items() if re.match(sign, start))
        yield _only_member(path, raw) if start[:4] == b"PK\x03\x04" else next(opened, raw)


def _only_member(path: Path, raw: IO[bytes]) -> IO[bytes]:
    """The file in a zip archive of one. Workbooks and .npz files are archives that stay whole."""
    if not path.name.lower().endswith((".xlsx", ".xlsm", ".npz")):
        archive = zipfile.ZipFile(raw)
        # macOS adds hidden files.
        members = [name for name in archive.namelist() if not re.search(r"(^|/)\.[^./]|/$", name)]
        if len(members) == 1 and not members[0].endswith(".npy"):
            try:
                return archive.open(members[0])
            except RuntimeError as error:  # a password, or a method such as Deflate64
                raise InputError(
                    f"{path} cannot be unpacked ({str(error).replace(repr(members[0]), 'in it')}). "
                    "Unpack it, and name the file in it."
                ) from None
    raw.seek(0)
    return raw


def plain_name(path: Path) -> str:
    """The file's name without the suffix of its compression."""
    return re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", path.name)


def require_size(path: Path, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{path} holds more than the limit of {most >> 30} GiB. Use a sample.")


def binary_format(path: Path) -> Format | None:
    """None for text, and for whatever `open_text` has a better message for."""
    try:
        with decompressed(path) as stream:
            start = stream.read(8)
    except READ_ERRORS:
        return None
    name = plain_name(path).lower()
    # A CSV's first column may be called PAR1.
    if start[:5] == b"PAR1\x15" or (start[:4] == b"PAR1" and name.endswith((".parquet", ".pq"))):
        return "Parquet"
    if start == b"ARROW1\x00\x00":
        return "Feather"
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
    try:
        with decompressed(path) as stream:
            if isinstance(stream, io.BufferedReader):
                require_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
                yield stream
                return
            # These formats are read from their end, and unpacking goes back by starting again.
            with tempfile.TemporaryFile() as copy:
                while block := stream.read(_BLOCK_BYTES):
                    copy.write(block)
                    require_size(path, copy.tell(), limits.MAX_FILE_BYTES)
                copy.seek(0)
                yield copy
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # damage surfaces in these libraries as errors of every type
        raise InputError(
            f"{path}: the {noun} is cut short or damaged ({quoted(str(error) or repr(error))}). "
            "Copy or export it again."
        ) from error


def require_unpacked_size(path: Path, stream: IO[bytes], most: int) -> None:
    """zipfile never gives more than the size that a member declares, so this stops a zip bomb."""
    with zipfile.ZipFile(stream) as archive:
        require_size(path, sum(member.file_size for member in archive.infolist()), most)
    stream.seek(0)
