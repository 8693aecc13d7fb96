"""Writing a bundle's folder whole or not at all, and never over anything of the user's."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chainforest.errors import InputError
from chainforest.files import UNFINISHED
from chainforest.shadowing import BUNDLE_LIST


def refuse_other_folder(out: Path) -> None:
    """Only an empty folder may be replaced, or a bundle that is as it was written."""
    if not out.exists():
        return
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError("--out is the current folder, or holds it. Choose another.")
    if out.is_dir() and not any(out.iterdir()):
        return
    try:
        written = dict(json.loads((out / BUNDLE_LIST).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{out} exists and is not a bundle. Choose another --out.") from None
    for name, file in _files(out):
        if name not in written or file.is_symlink() or written[name] != _digest(file):
            raise InputError(
                f"{out} is a bundle, but {name} was added or changed, and would be lost. Move "
                "that away, or choose another --out."
            )


@contextmanager
def replacing_folder(out: Path) -> Iterator[Path]:
    """An empty folder that becomes `out` once the block ends without an error."""
    out = out.resolve()
    draft, old = (out.with_name(f".{uuid.uuid4().hex}{UNFINISHED}") for _ in range(2))
    try:
        draft.mkdir(parents=True)
        yield draft
        listed = {name: _digest(file) for name, file in _files(draft)}
        (draft / BUNDLE_LIST).write_text(json.dumps(listed, indent=1))
        refuse_other_folder(out)
        if out.exists():
            out.rename(old)
        draft.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for folder in (draft, old):
            shutil.rmtree(folder, ignore_errors=True)


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        is_cache = file.parent.name == "__pycache__"
        if (file.is_symlink() or not file.is_dir()) and not is_cache and name != BUNDLE_LIST:
            yield name, file


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
