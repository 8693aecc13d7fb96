"""Fetching a model that the user has named from Hugging Face."""

import sys
from contextlib import suppress
from pathlib import Path

from chainforest.data.columns.embeddings import network
from chainforest.data.columns.embeddings.folders import is_hub_name, local_copies, repositories
from chainforest.data.columns.embeddings.settings import read_json
from chainforest.errors import InputError


def fetched(source: str, commit: str | None = None) -> Path:
    """The model's folder. What the cache lacks of a hub's model, at `commit`, is downloaded."""
    folder = _local_copy(source, commit)
    if is_hub_name(source) and not (folder and _is_whole(folder)):
        network.require_extra()
        print(f"Downloading {source} from Hugging Face.", file=sys.stderr)
        try:
            folder = _download(source, folder.name if folder else commit)
        except Exception as error:  # the hub lets its HTTP client's own errors through
            lack = (
                "may lack its pooling and other settings in Hugging Face's cache"
                if folder
                else "is no folder, is not in Hugging Face's cache"
            )
            raise InputError(
                f"The embedding model {source}{f' at commit {commit}' if commit else ''} {lack}, "
                f"and was not downloaded ({network.first_line(error)}). Check its name and your "
                "access to huggingface.co, or give --embeddings a folder that holds the model."
            ) from error
    if folder is None:
        raise InputError(
            f"{source} holds no embedding model: its weights or its tokenizer are missing. Give "
            "--embeddings a folder that sentence-transformers saved, or a name on Hugging Face."
        )
    return folder


def _local_copy(source: str, commit: str | None) -> Path | None:
    return next((f for f in local_copies(source) if commit in (None, f.name)), None)


def _download(source: str, commit: str | None) -> Path | None:
    from huggingface_hub import constants

    # Without a network this fails at once, where loading retries each file for half a minute.
    has_modules = _is_on_hub(source, "modules.json", commit)
    if not (has_modules or _is_on_hub(source, "config.json", commit)):
        raise LookupError("the hub has no such model, or it is private")
    if has_modules or not (commit and _local_copy(source, commit)):
        place = {"revision": commit, "cache_folder": constants.HF_HUB_CACHE}
        network.open_network(source, local_files_only=False, device="cpu", **place)
    folder = _local_copy(source, commit)
    if folder and not has_modules:
        with suppress(OSError):  # the hub is then asked again
            (mark := _mark_of_no_modules(folder)).parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    elif folder and not _is_whole(folder):  # the library takes a lost connection for no file
        raise ConnectionError("some of its files did not arrive")
    return folder


def _is_on_hub(source: str, file: str, commit: str | None) -> bool:
    from huggingface_hub import errors, file_exists

    for repository in repositories(source):
        try:
            if file_exists(repository, file, revision=commit):
                return True
        except errors.HfHubHTTPError as error:
            if error.response.status_code != 404:  # a mirror's, which lacks the hub's error code
                raise
    return False


def _is_whole(snapshot: Path) -> bool:
    """`AutoModel` fetches no modules, and without them the pooling would be a guess."""
    if not (modules := read_json(snapshot / "modules.json", [])):
        return _mark_of_no_modules(snapshot).exists()
    with_files = (module for module in modules if not module["type"].endswith("Normalize"))
    return all((snapshot / module["path"]).is_dir() for module in with_files)


def _mark_of_no_modules(snapshot: Path) -> Path:
    """Where the cache notes a file that a commit does not have. Not every mirror makes it do so."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / "modules.json"
