"""Running a model with sentence-transformers. None of a model's own code is ever run."""

import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from chainforest.data.columns.embeddings.folders import is_hub_name, local_copies, repositories
from chainforest.errors import InputError

_FIRST_SAFE_VERSION = 6  # earlier ones run the code in a local folder, whatever they are told
_TEXTS_AT_ONCE = 256


def require_extra() -> None:
    try:
        is_installed = int(version("sentence-transformers").split(".")[0]) >= _FIRST_SAFE_VERSION
    except PackageNotFoundError:
        is_installed = False
    if not is_installed:
        raise InputError(
            f"Sentence embeddings need sentence-transformers {_FIRST_SAFE_VERSION} or later. "
            "Install the extra: pip install 'chainforest[embeddings]'"
        )


def fetched(source: str) -> Path:
    """The folder of a model that the user has named. It is downloaded if it is not here."""
    if folder := next(local_copies(source), None):
        return folder
    if is_hub_name(source):
        require_extra()
        print(f"Downloading {source} from Hugging Face.", file=sys.stderr)
        try:
            _network(source, local_files_only=False, device="cpu")
        except Exception as error:  # the hub lets its HTTP client's own errors through
            raise InputError(
                f"The embedding model {source} is no folder, is not in Hugging Face's cache, and "
                f"was not downloaded ({_first_line(error)}). Check its name and your access to "
                "huggingface.co, or give --embeddings a folder that holds the model."
            ) from error
    if folder := next(local_copies(source), None):
        return folder
    raise InputError(
        f"{source} holds no embedding model: its weights or its tokenizer are missing. Give "
        "--embeddings a folder that sentence-transformers saved, or a name on Hugging Face."
    )


def load(folder: Path) -> Any:
    """On a GPU where there is one."""
    require_extra()
    try:
        return _network(str(folder), local_files_only=True)
    except Exception as error:  # damage shows as almost any kind of error
        raise InputError(
            f"The embedding model in {folder} cannot be loaded ({_first_line(error)}). If it is "
            "damaged, delete it and fetch it again. One that needs code of its own is never run."
        ) from error


def run(network: Any, texts: Sequence[str], title: str, delay: float = 0) -> np.ndarray:
    """(texts, width), each row of length 1. Progress shows after `delay` seconds."""
    # Texts of like length waste little on padding, and the longest show at once if memory is short.
    order, blocks = np.argsort([-len(text) for text in texts], kind="stable"), []
    with tqdm(total=len(texts), desc=title, unit="text", delay=delay, mininterval=1) as progress:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chosen = [texts[place] for place in order[start : start + _TEXTS_AT_ONCE]]
            found = network.encode(chosen, normalize_embeddings=True, show_progress_bar=False)
            blocks.append(np.nan_to_num(np.asarray(found, np.float32)))
            progress.update(len(chosen))
    return np.concatenate(blocks)[np.argsort(order)]


def _network(source: str, **options: Any) -> Any:
    if not options["local_files_only"]:
        from huggingface_hub import file_exists

        # Without a network this fails at once, where loading retries each file for half a minute.
        file_exists(repositories(source)[0], "config.json")

    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    # Even one row's prediction would draw a bar for loading the weights.
    hides_bars = options["local_files_only"] and logging.is_progress_bar_enabled()
    if hides_bars:
        logging.disable_progress_bar()
    try:
        return SentenceTransformer(source, trust_remote_code=False, **options)
    finally:
        if hides_bars:
            logging.enable_progress_bar()


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"
