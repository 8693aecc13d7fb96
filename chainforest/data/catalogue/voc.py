"""PASCAL VOC 2007 as a table: each image's ResNet-18 features, and the objects that it shows."""

import io
import os
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import ElementTree
from tqdm import tqdm

from chainforest.data import catalogue, limits
from chainforest.data.spelling import quoted
from chainforest.errors import InputError
from chainforest.files import replacing

if TYPE_CHECKING:
    from chainforest.data.resnet import ResNet18

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_BATCH_IMAGES = 32

# Takes a path below VOCdevkit/VOC2007.
_Read = Callable[[str], bytes]


def features_file(entry: catalogue.Entry, folder: Path) -> Path:
    """The cached .npz of features and labels, which is made from the images on first use."""
    cached = folder / catalogue.VOC_FEATURES
    if os.path.isfile(cached):
        return cached
    # What is likeliest to fail comes before the large download and the minutes of work.
    network = _network()
    try:
        # An interrupted run must leave nothing that passes for the cache.
        with replacing(cached) as stream:
            sources = catalogue.fetch_voc_images(entry, folder)
            arrays = {"label_names": np.array(CLASSES)}
            for role, (image_set, source) in zip(("train", "test"), sources.items(), strict=True):
                with _opened(source) as read:
                    names = _image_names(read, source, image_set)
                    arrays[f"Y_{role}"] = np.array([_labels(read, source, name) for name in names])
                    arrays[f"X_{role}"] = _features(read, source, names, network)
            np.savez(stream, allow_pickle=False, **arrays)
    except OSError as error:
        raise InputError(
            f"{cached.parent} cannot be written to: {error.strerror}. "
            "Choose another folder with --data-dir."
        ) from None
    return cached


def _network() -> "ResNet18":
    try:
        from chainforest.data.resnet import ResNet18
    except ImportError as error:
        raise InputError(
            f"'voc2007' is computed from images, which needs the package {error.name}. "
            "Install the extra from chainforest's folder: pip install '.[voc]'."
        ) from None
    return ResNet18.pretrained()


@contextmanager
def _opened(source: Path) -> Iterator[_Read]:
    """An archive is read in place, so nothing in it is ever written to disk."""

    def require(name: str, size: int | None) -> None:
        if size is None:
            raise InputError(f"{source} lacks {name}. Copy or unpack the archives again.")
        if size > limits.MAX_VOC_MEMBER_BYTES:
            raise InputError(
                f"{source}: {name} is past the limit of {limits.MAX_VOC_MEMBER_BYTES >> 20} MiB."
            )

    def from_folder(name: str) -> bytes:
        path = source / name
        require(name, path.stat().st_size if path.is_file() else None)
        return path.read_bytes()

    def from_archive(name: str) -> bytes:
        member = members.get(PurePosixPath(catalogue.VOC_FOLDER, name))
        require(name, member.size if member else None)
        stream = member and archive.extractfile(member)
        return stream.read() if stream else b""

    try:
        if source.is_dir():
            yield from_folder
        else:
            with tarfile.open(source) as archive:
                members = _members(archive, source)
                yield from_archive
    except tarfile.TarError:
        raise InputError(f"{source} is cut short or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{error.filename or source} cannot be read: {error.strerror}.") from None


def _members(archive: tarfile.TarFile, source: Path) -> dict[PurePosixPath, tarfile.TarInfo]:
    members = {}
    for member in archive:
        path = PurePosixPath(member.name)
        is_inside = path.parts[:1] in ((), ("VOCdevkit",)) and ".." not in path.parts
        if not is_inside or not (member.isfile() or member.isdir()):
            raise InputError(
                f"{source} holds {quoted(member.name)}, which is a link or lies outside "
                "VOCdevkit. This is not the published archive: delete it."
            )
        members[path] = member
    return members


def _image_names(read: _Read, source: Path, image_set: str) -> list[str]:
    listing = catalogue.VOC_LISTING.format(image_set)
    names = []
    for line, text in enumerate(read(listing).decode("utf-8-sig", "replace").splitlines(), 1):
        if name := text.strip():
            # A name becomes part of a path, which must stay in its folder.
            if not name.replace("_", "").isalnum():
                raise InputError(
                    f"{source}: {listing}, line {line}: {quoted(name)} is not an image's name, "
                    "such as 000005."
                )
            names.append(name)
    if not names:
        raise InputError(f"{source}: {listing} lists no image. Unpack the archives again.")
    return names


def _labels(read: _Read, source: Path, name: str) -> np.ndarray:
    annotation = f"Annotations/{name}.xml"
    content = read(annotation)
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError):
        raise InputError(
            f"{source}: {annotation} is damaged, or declares XML entities. Copy it again."
        ) from None
    # Not every <name>: the photo's owner has one, and so have a person's head and hands.
    shown = {item.findtext("name", "").strip() for item in root.iterfind("object")}
    if unknown := sorted(shown - set(CLASSES)):
        raise InputError(f"{source}: {annotation} names {quoted(unknown[0])}, not a VOC class.")
    return np.array([label in shown for label in CLASSES], dtype=np.uint8)


def _features(read: _Read, source: Path, names: list[str], network: "ResNet18") -> np.ndarray:
    from PIL import Image  # part of the extra

    def pixels(name: str) -> np.ndarray:
        photo = f"JPEGImages/{name}.jpg"
        content = read(photo)
        try:
            with Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]) as image:
                return network.pixels(image)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            raise InputError(f"{source}: {photo} is cut short or damaged. Copy it again.") from None

    print(f"Computing the features of {len(names)} images in {source}", file=sys.stderr)
    batches = []
    with tqdm(total=len(names), unit="image", disable=not sys.stderr.isatty()) as progress:
        for start in range(0, len(names), _BATCH_IMAGES):
            batch = names[start : start + _BATCH_IMAGES]
            batches.append(network.features([pixels(name) for name in batch]))
            progress.update(len(batch))
    return np.concatenate(batches)
