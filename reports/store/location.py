"""A folder on a local disk or behind a URI, whose files appear whole or not at all."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from chainforest.errors import InputError
from chainforest.files import UNFINISHED, replacing
from reports.store.object_stores import Retrying, content_type, with_defaults
from reports.store.uris import parse_uri, without_secrets

SPOOLED_BYTES = 2**26


class RunFolderError(InputError):
    """A folder that cannot be used as asked. The message says why."""


class Location:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        text, self._retrying = os.fspath(place), Retrying()
        if "://" in text:
            try:
                uri = parse_uri(text)
            except ValueError as error:
                raise RunFolderError(str(error)) from None
            self.shown, self.in_commands = uri.shown, uri.in_commands
            whole = with_defaults(uri.whole)
            try:
                self.files, self.root = Retrying()(fs.FileSystem.from_uri, whole)
            except (pa.ArrowException, OSError, ImportError, ValueError) as error:
                cause = self.shown.join(map(without_secrets, str(error).split(whole)))
                raise RunFolderError(f"{self.shown} cannot be opened: {cause}") from None
        else:
            self.files, self.root = fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text))
            self.shown = self.in_commands = self.root
        self.refusal: RunFolderError | None = None  # set once this process may no longer write
        self._copies: set[str] = set()
        self.root = self.root.rstrip("/")
        self.local = Path(self.root or "/") if isinstance(self.files, fs.LocalFileSystem) else None

    def exists(self, name: str = "") -> bool:
        return bool(self.info(name).type != fs.FileType.NotFound)

    def info(self, name: str = "") -> fs.FileInfo:
        return self._retrying(self.files.get_file_info, self._path(name))

    def names(self, folder: str = "") -> list[str]:
        selector = fs.FileSelector(self._path(folder), allow_not_found=True)
        try:
            found = self._retrying(self.files.get_file_info, selector)
        except FileNotFoundError:  # Arrow still raises if the folder is made while it looks
            return []
        return sorted(info.base_name for info in found if not info.base_name.endswith(UNFINISHED))

    def read(self, name: str) -> bytes:
        return self._retrying(self._download, self._path(name))

    def opened(self, name: str) -> pa.NativeFile:
        """An object is read from a copy, which is kept: the report opens one for each task."""
        if self.local:
            return self.files.open_input_file(self._path(name))
        copy = os.path.join(self._scratch, quote(name, safe=""))
        if name not in self._copies:
            self._retrying(fs.copy_files, self._path(name), copy, self.files, fs.LocalFileSystem())
            self._copies.add(name)
        return pa.OSFile(copy)

    def write(self, name: str, content: bytes | bytearray | str | pa.Buffer) -> None:
        with self.writing(name) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    @contextmanager
    def writing(self, name: str) -> Iterator[Any]:
        """A binary stream that becomes the file once the block ends without an error."""
        if self.refusal:
            raise self.refusal
        if self.local is None:
            # Closing an upload publishes it, even after an error, so write only what is whole.
            with tempfile.SpooledTemporaryFile(SPOOLED_BYTES) as whole:
                yield whole
                self._retrying(self._upload, self._path(name), whole)
            self._copies.discard(name)
            return
        with replacing(self.local / name) as stream:
            yield stream

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._retrying(self.files.delete_file, self._path(name))

    def _download(self, path: str) -> bytes:
        with self.files.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())

    @cached_property
    def _scratch(self) -> str:
        weakref.finalize(self, shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
        return folder

    def _upload(self, path: str, whole: Any) -> None:
        whole.seek(0)
        metadata = {"Content-Type": content_type(path)}
        with self.files.open_output_stream(path, compression=None, metadata=metadata) as stream:
            shutil.copyfileobj(whole, stream)

    def _path(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root or "/"
