"""Opening a text file: gzip, the encoding, and whether it is text at all."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chainforest.data import limits
from chainforest.errors import InputError

_BLOCK_BYTES = 1 << 20
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, and no workbook or .npz file",
    b"PK\x05\x06": "an empty zip archive",
    b"\xd0\xcf\x11\xe0": "an old or a password-protected Excel workbook",
    b"ARROW1\x00": "an Arrow or Feather file",
    b"%PDF-": "a PDF file",
    b"\x93NUMPY": "a single NumPy array",
}
_SAVE_AS = "Give the table as CSV, xlsx, Parquet, ARFF, LIBSVM or .npz."
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class TextFile:
    """A file that is known to decode from end to end."""

    path: Path
    compressed: bool
    encoding: str
    head: str
    tail: str
    is_all_in_head: bool
    has_quotes: bool
    warnings: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        with self._open_text() as text:
            yield from text

    def utf8_segments(self, size: int) -> Iterator[bytes]:
        """The file in pieces of about `size` bytes that end with a line."""
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            with _open(self.path, self.compressed) as stream:
                while segment := stream.read(size) + stream.readline():
                    yield segment
        else:
            with self._open_text() as text:
                while segment := (text.read(size) + text.readline()).encode():
                    yield segment

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(_open(self.path, self.compressed), self.encoding, newline="")


def open_text(path: Path, encoding: str | None) -> TextFile:
    """Check the whole file once, so that no parser meets a decoding error halfway."""
    try:
        with path.open("rb") as raw:
            compressed = raw.read(2) == b"\x1f\x8b"
        with _open(path, compressed) as stream:
            start = stream.read(4096)
        for signature, description in _SIGNATURES.items():
            if start.startswith(signature):
                raise InputError(f"{path}, line 1: this is {description}. {_SAVE_AS}")
        candidates = _encodings(start, encoding)
        for candidate in candidates[:-1]:
            try:
                return _scan(path, compressed, candidate, ())
            except _UndecodableError:
                continue
        guessed = (
            f"{path.name} is not UTF-8, so it was read as Windows-1252. "
            "If names look wrong, give its --encoding.",
        )
        return _scan(path, compressed, candidates[-1], guessed if len(candidates) > 1 else ())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    except (EOFError, zlib.error):
        raise _broken_gzip(path, 1) from None


class _UndecodableError(InputError):
    pass


def _open(path: Path, compressed: bool) -> Any:
    return gzip.open(path) if compressed else path.open("rb")


def _encodings(start: bytes, given: str | None) -> list[str]:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return [encoding]
    if given:
        return [given]
    # UTF-16 without a mark: the high byte of most characters is zero.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return ["utf-16-be" if even > odd else "utf-16-le"]
    return ["utf-8", "cp1252"]


def _scan(path: Path, compressed: bool, encoding: str, warnings: tuple[str, ...]) -> TextFile:
    too_large = InputError(
        f"{path} holds more than the limit of {limits.MAX_FILE_BYTES >> 30} GiB. Use a sample."
    )
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise too_large
    decoder = codecs.getincrementaldecoder(encoding)()
    head = tail = ""
    size = unbroken = 0
    has_quotes = False

    def line(offset: int) -> int:
        return _line_at(path, compressed, encoding, offset)

    with _open(path, compressed) as stream:
        try:
            while block := stream.read(_BLOCK_BYTES):
                if not size:
                    _refuse_binary(path, block[:8192].decode(encoding, "replace"))
                text = decoder.decode(block)
                head = head or text
                size += len(block)
                unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(block)
                if unbroken >= limits.MAX_LINE_BYTES:
                    raise InputError(
                        f"{path}, line {line(size)}: the line is longer than the limit of "
                        f"{limits.MAX_LINE_BYTES >> 20} MiB. A table has one row on each line."
                    )
                if size > limits.MAX_FILE_BYTES:
                    raise too_large
                has_quotes = has_quotes or '"' in text
                tail = text if len(text) > 4096 else tail[-4096:] + text
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise _UndecodableError(
                f"{path}, line {line(size + getattr(error, 'start', 0))}: this is not {encoding} "
                "text. The file is binary or cut short, or needs another --encoding."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise _broken_gzip(path, line(size + _BLOCK_BYTES)) from None
    if size <= _BLOCK_BYTES and not head.strip():
        raise InputError(f"{path}, line 1: the file is empty. Export it again.")
    return TextFile(
        path, compressed, encoding, head, tail, size <= _BLOCK_BYTES, has_quotes, warnings
    )


def _refuse_binary(path: Path, start: str) -> None:
    controls = [match.start() for match in _CONTROL.finditer(start)]
    # Fixed-width exports pad a few values with NUL, so a few are no proof.
    if len(controls) > len(start) / 25:
        line = start.count("\n", 0, controls[0]) + 1
        raise InputError(f"{path}, line {line}: this is binary data. {_SAVE_AS}")


def _line_at(path: Path, compressed: bool, encoding: str, offset: int) -> int:
    """The line that holds a byte, or the last line that can be read."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    line = 1
    with _open(path, compressed) as stream:
        try:
            while offset > 0 and (block := stream.read1(min(offset, _BLOCK_BYTES))):
                line += decoder.decode(block).count("\n")
                offset -= len(block)
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
            return line
    return line


def _broken_gzip(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: the gzip file is cut short or damaged. Copy it again.")
