"""Opening a text file: its encoding, and whether it is text at all."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name, identify_sig_or_bom

from chainforest.data import limits
from chainforest.data.formats.binary_file import READ_ERRORS, decompressed, require_size
from chainforest.data.table import line_error
from chainforest.errors import InputError

_BLOCK_BYTES = 1 << 20
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive of several files, and no workbook or .npz file",
    b"PK\x05\x06": "an empty zip archive",
    b"\xd0\xcf\x11\xe0": "an old or a password-protected Excel workbook",
    b"FEA1\x00": "a Feather file of version 1",
    b"%PDF-": "a PDF file",
    b"\x93NUMPY": "a single NumPy array",
}
_SAVE_AS = "Give the table as CSV, JSON, xlsx, Parquet, Feather, ARFF, LIBSVM or .npz."
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*(\[[\s\0]*)?\{[\s\0]*\"")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    head: str
    size: int
    warnings: tuple[str, ...]

    @property
    def is_all_in_head(self) -> bool:
        return self.size <= _BLOCK_BYTES

    def lines(self) -> Iterator[str]:
        with _text(self.path, self.encoding) as text:
            yield from text

    def utf8_segments(self, size: int) -> Iterator[bytes]:
        """The file in pieces of about `size` bytes that end with a line."""
        with _text(self.path, self.encoding) as text:
            stream: Any = text.buffer if self.encoding == "utf-8-sig" else text
            while segment := stream.read(size) + stream.readline():
                yield segment.encode() if stream is text else segment


def open_text(path: Path, given: str | None) -> TextFile:
    """A byte-order mark comes before the `given` encoding, which may be meant for another file."""
    blocks = _blocks(path)
    first = next(blocks, b"")
    marked = identify_sig_or_bom(first)[0]
    known = marked if marked in ("utf_8", "utf_16", "utf_32") else given
    # Any even number of bytes can pass for UTF-16, but a table in it is full of zeros.
    if not known and first[:4096].count(0) > len(first[:4096]) / 4:
        known = _detected(first[: len(first) // 2 * 2], ["utf_16_le", "utf_16_be"], judged=512)
    _refuse_binary(path, first[:8192], known or "utf_8")
    size, non_ascii = 0, b""
    for block in chain([first], blocks):
        size += len(block)
        require_size(path, max(size, path.stat().st_size), limits.MAX_FILE_BYTES)
        non_ascii = non_ascii or (b"" if block.isascii() else block)
    encoding = known or _detected(non_ascii, ["utf_8", "cp1252"], judged=0)
    if iana_name(encoding, strict=False) == "utf_8":
        encoding = "utf-8-sig"
    with _text(path, encoding) as text:
        head = text.read(_BLOCK_BYTES)
    if size <= _BLOCK_BYTES and not head.strip():
        raise line_error(path, 1, "the file is empty. Export it again.")
    guess = (
        f"{path.name} is not UTF-8, so it was read as Windows-1252. "
        "If names look wrong, give its --encoding."
    )
    is_guess = not known and encoding == "cp1252"
    return TextFile(path, encoding, head, size, (guess,) if is_guess else ())


def _detected(block: bytes, candidates: list[str], judged: int) -> str:
    """The best candidate. If none fits, the last, so that reading stops at the faulty line.

    `judged` is how many characters are scored as prose. That tells the byte order of UTF-16, but
    it takes some short tables in valid UTF-8 for Windows-1252.
    """
    best = from_bytes(
        block,
        steps=1,
        chunk_size=judged,
        threshold=math.inf,
        cp_isolation=candidates,
        preemptive_behaviour=False,  # a cell may hold "charset=…"
    ).best()
    return best.encoding if best else candidates[-1]


def _blocks(path: Path) -> Iterator[bytes]:
    """The file in whole lines, so that no letter is cut in two."""
    rest = b""
    with _text(path, "latin-1") as text:
        stream: Any = text.buffer
        # A whole JSON file may be one line.
        ends = b"\n\r," if _JSON_START.match(stream.peek(64)) else b"\n\r"
        while block := rest + stream.read(_BLOCK_BYTES):
            end = max(map(block.rfind, ends)) + 1 if stream.peek(1) else len(block)
            if len(rest := block[end:]) >= limits.MAX_LINE_BYTES:
                raise line_error(
                    path,
                    _unreadable_line(path, "latin-1"),
                    f"the line is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB. "
                    "A table has one row on each line.",
                )
            if end:
                yield block[:end]


@contextmanager
def _text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with decompressed(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text
    except READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        problem = "the compressed file is cut short or damaged. Copy it again."
        raise line_error(path, _unreadable_line(path, encoding), problem) from None
    except UnicodeError:
        raise line_error(
            path,
            _unreadable_line(path, encoding),
            f"this is not {encoding.removesuffix('-sig').replace('_', '-')} text. The file is "
            "binary or cut short, or needs another --encoding.",
        ) from None


def _unreadable_line(path: Path, encoding: str) -> int:
    """The first line that is too long, does not decode or is cut off."""
    line, most = 1, limits.MAX_LINE_BYTES
    with suppress(UnicodeError, *READ_ERRORS), decompressed(path) as stream:
        text = io.TextIOWrapper(stream, encoding, "replace", newline="")
        while 0 < len(content := text.readline(most)) < most and "\ufffd" not in content:
            line += 1
    return line


def _refuse_binary(path: Path, start: bytes, encoding: str) -> None:
    for signature, description in _SIGNATURES.items():
        if start.startswith(signature):
            raise line_error(path, 1, f"this is {description}. {_SAVE_AS}")
    text = start.decode(encoding, "replace")
    controls = [match.start() for match in _CONTROL.finditer(text)]
    # Fixed-width exports pad a few values with NUL, so a few are no proof.
    if len(controls) > len(text) / 25:
        line = text.count("\n", 0, controls[0]) + 1
        raise line_error(path, line, f"this is binary data. {_SAVE_AS}")
