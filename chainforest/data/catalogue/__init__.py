"""Standard data sets by name, downloaded on first use and checked against their checksum."""

import hashlib
import os
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from chainforest.core.target import Kind
from chainforest.errors import InputError, suggestion

__all__ = ["CATALOGUE", "Entry", "is_present"]

VOC = "voc2007"
VOC_FEATURES = "voc2007/resnet18.a1_in1k-features.npz"
VOC_FOLDER = "VOCdevkit/VOC2007"
VOC_LISTING = "ImageSets/Main/{}.txt"

_TIMEOUT_SECONDS = 30
_CHECKSUMS = {"sha256": "SHA-256", "md5": "MD5"}

_Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class RemoteFile:
    path: str
    url: str
    checksum: str
    algorithm: str = "sha256"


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
    is_binary: bool = False
    mended: Mapping[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[RemoteFile]:
        return [file for file in (self.train, self.test, self.xml) if file]


def _read_catalogue() -> dict[str, Entry]:
    text = resources.files(__package__).joinpath("catalogue.toml").read_text(encoding="utf-8")
    table = tomllib.loads(text)
    files = {
        f"{group['folder']}/{name}": RemoteFile(
            f"{group['folder']}/{name}", f"{group['url']}/{name}", checksum, algorithm
        )
        for group in table["downloads"]
        for algorithm in _CHECKSUMS
        for name, checksum in group.get(algorithm, {}).items()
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
    """Whether the data set loads without a download. For VOC, the network's weights aside."""
    if name not in CATALOGUE:
        raise InputError(f"The catalogue has no data set '{name}'. {suggestion(name, CATALOGUE)}")
    folder = cache_folder(data_dir)
    if name == VOC:
        has_images = all(_voc_images(CATALOGUE[name], folder).values())
        return has_images or os.path.isfile(folder / VOC_FEATURES)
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


def fetch_voc_images(entry: Entry, folder: Path) -> dict[str, Path]:
    """An unpacked folder or a checked archive for 'trainval', and one for 'test'."""
    sources = {}
    found = _voc_images(entry, folder)
    for (image_set, source), file in zip(found.items(), entry.files, strict=True):
        if source is None:
            _download(entry, file, folder)
        elif not source.is_dir():
            _check(file, source)
        sources[image_set] = source or folder / file.path
    return sources


def _voc_images(entry: Entry, folder: Path) -> dict[str, Path | None]:
    """Other tools keep VOC straight in their data folder, so it is looked for there too."""
    homes = (folder / VOC, folder)
    found = {}
    for image_set, file in zip(("trainval", "test"), entry.files, strict=True):
        listing = VOC_LISTING.format(image_set)
        unpacked = [h / VOC_FOLDER for h in homes if os.path.isfile(h / VOC_FOLDER / listing)]
        archives = filter(os.path.isfile, (home / Path(file.path).name for home in homes))
        found[image_set] = next(iter([*unpacked, *archives]), None)
    return found


def _check(file: RemoteFile, path: Path) -> None:
    try:
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, file.algorithm).hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    # The file may be the user's own, so it is never replaced unasked.
    if found != file.checksum:
        other_way = (
            "unpack it there" if path.suffix == ".tar" else "give its path in place of the name"
        )
        raise InputError(
            f"{path} is not the published file: its {_CHECKSUMS[file.algorithm]} differs. Delete "
            f"it to download it again, or {other_way} to read it as it is."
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
        checksum = f"{file.algorithm}:{file.checksum}"
        pooch.retrieve(file.url, checksum, path.name, path.parent, None, downloader)
    except requests.HTTPError as error:
        cause = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the download was cut short"
    except requests.RequestException:
        cause = "the server cannot be reached"
    except ValueError:
        cause = f"what arrived does not have the published {_CHECKSUMS[file.algorithm]}"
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
