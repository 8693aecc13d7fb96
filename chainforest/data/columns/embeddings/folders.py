"""Finding an embedding model's files on this machine, and telling models apart by them."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from chainforest.errors import InputError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_SETTINGS = ("config.json", "tokenizer_config.json")
MODULE_SETTINGS = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
# A folder may hold the same thing in several ways. The first that is there is the one loaded.
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_TOKENIZERS = ("tokenizer.json", "vocab.*", "*.model")


def settled(source: str) -> str:
    """A folder's full path, or else a name on Hugging Face. Saved models hold it."""
    if (folder := Path(source).expanduser()).is_dir():
        folder, home = folder.resolve(), Path(os.path.expanduser("~")).resolve()
        # A home folder's name is its user's, and a model is passed on.
        is_at_home = home.name and folder.parent.is_relative_to(home)
        return str("~" / folder.relative_to(home) if is_at_home else folder)
    if not is_hub_name(source) or folder.exists():
        raise InputError(
            f"--embeddings takes a model's folder, or its name on Hugging Face such as "
            f"sentence-transformers/all-MiniLM-L6-v2. '{source}' is neither."
        )
    return source


def is_hub_name(source: str) -> bool:
    return bool(_HUB_NAME.fullmatch(source))


def repositories(name: str) -> list[str]:
    """What sentence-transformers may take a name to mean."""
    return [name] if "/" in name else [f"sentence-transformers/{name}", name]


def local_copies(source: str) -> Iterator[Path]:
    """The folders that hold this model's weights and tokenizer, the current revision first."""
    for folder in _cached_revisions(source) if is_hub_name(source) else [Path(source).expanduser()]:
        if all(_first_match(parts_of(folder), kind) for kind in (_WEIGHTS, _TOKENIZERS)):
            yield folder


def digest_of(folder: Path, bare: bool = False) -> str:
    """SHA-256 of the files that decide the embeddings, wherever they lie. Saved models hold it.

    `bare` leaves out the files that only sentence-transformers reads.
    """
    parts, names = (
        ([folder], _SETTINGS) if bare else (parts_of(folder), _SETTINGS + MODULE_SETTINGS)
    )
    settings = [part / name for part in parts for name in names]
    files = [*settings, *_first_match(parts, _WEIGHTS), *_first_match(parts, _TOKENIZERS)]
    digest = hashlib.sha256()
    try:
        for file in sorted(filter(Path.is_file, files)):
            digest.update(file.relative_to(folder).as_posix().encode())
            digest.update(_file_digest(file, (stat := file.stat()).st_size, stat.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return digest.hexdigest()


@lru_cache(64)
def _file_digest(file: Path, size: int, changed: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def parts_of(folder: Path) -> list[Path]:
    """sentence-transformers numbers its modules' folders, as in 1_Pooling."""
    return [folder, *filter(Path.is_dir, folder.glob("*[0-9]_*"))]


def _first_match(parts: list[Path], patterns: tuple[str, ...]) -> list[Path]:
    matches = ([list(part.glob(pattern)) for pattern in patterns] for part in parts)
    return [file for found in matches for file in next(filter(None, found), [])]


def _cached_revisions(name: str) -> list[Path]:
    try:
        from huggingface_hub import constants, try_to_load_from_cache
        from huggingface_hub.file_download import repo_folder_name
    except ImportError:
        return []
    folders = []
    for repository in repositories(name):
        try:
            cached = repo_folder_name(repo_id=repository, repo_type="model")
            current = try_to_load_from_cache(repository, "config.json", constants.HF_HUB_CACHE)
        except ValueError:  # the hub allows no such name
            continue
        folders += [Path(current).parent] if isinstance(current, str) else []
        folders += sorted(Path(constants.HF_HUB_CACHE, cached).glob("snapshots/*"))
    return list(dict.fromkeys(folders))
