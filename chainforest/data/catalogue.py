"""Standard data sets by name, downloaded on first use and checked against their SHA-256."""

import hashlib
import os
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from chainforest.data.dataset import Kind
from chainforest.errors import InputError, suggestion

__all__ = ["CATALOGUE", "Entry", "is_present"]

_TIMEOUT_SECONDS = 30

_Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class RemoteFile:
    path: str
    url: str
    sha256: str


@dataclass(frozen=True)
class Entry:
    """A data set's files, and how to read them. `mended` corrects misspelt classes."""

    name: str
    kind: Kind
    credit: str
    description: str
    train: RemoteFile
    test: RemoteFile | None = None
    xml: RemoteFile | None = None
    labels: str | None = None
    target: str | None = None
    drop: tuple[str, ...] = ()
    train_rows: int | None = None
    mended: Mapping[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[RemoteFile]:
        return [file for file in (self.train, self.test, self.xml) if file]


def _read_catalogue() -> dict[str, Entry]:
    text = resources.files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8")
    table = tomllib.loads(text)
    files = {
        f"{group['folder']}/{name}": RemoteFile(
            f"{group['folder']}/{name}", f"{group['url']}/{name}", sha256
        )
        for group in table["downloads"]
        for name, sha256 in group["sha256"].items()
    }
    entries = {}
    for name, fields in table["sets"].items():
        resolved: dict[str, Any] = {
            role: files[fields[role]] for role in ("train", "test", "xml") if role in fields
        }
        resolved["drop"] = tuple(fields.get("drop", ()))
        entries[name] = Entry(name=name, **(fields | resolved))
    return entries


CATALOGUE: dict[str, Entry] = _read_catalogue()


def is_present(name: str, data_dir: _Folder = None) -> bool:
    """Whether the data set loads without a download."""
    if name not in CATALOGUE:
        raise InputError(f"The catalogue has no data set '{name}'. {suggestion(name, CATALOGUE)}")
    folder = cache_folder(data_dir)
    return all(os.path.isfile(folder / file.path) for file in CATALOGUE[name].files)


def cache_folder(data_dir: _Folder = None) -> Path:
    if chosen := data_dir or os.environ.get("CHAINFOREST_DATA"):
        return Path(os.path.expanduser(chosen))
    import pooch  # slow to import, and not needed in workers

    return Path(pooch.os_cache("chainforest"))


def fetch(entry: Entry, data_dir: _Folder = None) -> list[Path]:
    """The checked paths of the entry's files, downloading those that are not in the cache."""
    folder = cache_folder(data_dir)
    for file in entry.files:
        path = folder / file.path
        if os.path.isfile(path):
            _check(file, path)
        else:
            _download(entry, file, folder)
    return [folder / file.path for file in entry.files]


def _check(file: RemoteFile, path: Path) -> None:
    try:
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    # The file may be the user's own, so it is never replaced unasked.
    if found != file.sha256:
        raise InputError(
            f"{path} is not the published file: its SHA-256 differs. Delete it to download it "
            "again, or give its path in place of the catalogue name to read it as it is."
        )


def _download(entry: Entry, file: RemoteFile, folder: Path) -> None:
    import pooch  # slow to import, and not needed in workers
    import requests

    path = folder / file.path
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    print(f"Downloading {file.path} to {folder}", file=sys.stderr)
    try:
        pooch.retrieve(file.url, f"sha256:{file.sha256}", path.name, path.parent, None, downloader)
    except requests.HTTPError as error:
        cause = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the download was cut short"
    except requests.RequestException:
        cause = "the server cannot be reached"
    except ValueError:
        cause = "what arrived does not have the published SHA-256"
    except OSError:
        raise InputError(
            f"{path.parent} cannot be written to. Choose another folder with --data-dir."
        ) from None
    else:
        return
    finally:
        logger.setLevel(level)
    absent = [other for other in entry.files if not os.path.isfile(folder / other.path)]
    steps = "".join(f"\n  {other.url}\n    as {folder / other.path}" for other in absent)
    raise InputError(
        f"'{entry.name}' could not be downloaded: {cause}. Try again, or point --data-dir at a "
        f"folder that has it, or save{steps}"
    )
