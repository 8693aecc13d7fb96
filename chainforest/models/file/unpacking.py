"""Refuse a model file that would unpack to far more than it weighs, before it is unpacked."""

import io
import zipfile
from pathlib import Path

from chainforest.errors import InputError

# A file may unpack to the larger of these. Real models unpack to a few times their size.
ALWAYS_ALLOWED_BYTES = 256 << 20
MOST_TIMES_ITS_SIZE = 100
ZIP_START = b"PK\x03\x04"


def unpacked_limit(path: Path) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MOST_TIMES_ITS_SIZE * path.stat().st_size)


def check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    """Count the zips within too: skops' file is one, and so are its sparse matrices and a .npz."""
    limit = unpacked_limit(path)
    if _unpacked_size(archive, limit) > limit:
        raise InputError(
            f"{path} unpacks to more than {limit >> 20:,} MiB, the limit for a model file of its "
            "size. If you trust the file, pass --trust-code (from Python, trust_code=True)."
        )


def read_member(archive: zipfile.ZipFile, member: str | zipfile.ZipInfo) -> bytes:
    """No more than the size that the zip declares, which `ZipFile.read` unpacks past."""
    info = archive.getinfo(member) if isinstance(member, str) else member
    with archive.open(info) as stream:
        return stream.read(info.file_size)


def _unpacked_size(archive: zipfile.ZipFile, limit: int) -> int:
    """Stops once past `limit`. A zip within counts as the larger of itself and what it holds."""
    members = archive.infolist()
    total = sum(member.file_size for member in members)
    for member in members:
        if total > limit:
            break
        # Python unpacks the other kinds without a bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is compressed in a way that no model is")
        with archive.open(member) as stream:
            is_zip = stream.read(len(ZIP_START)) == ZIP_START
        if is_zip or member.filename.endswith(".skops"):
            with zipfile.ZipFile(io.BytesIO(read_member(archive, member))) as inner:
                held = _unpacked_size(inner, limit - total + member.file_size)
            total += max(0, held - member.file_size)
    return total
