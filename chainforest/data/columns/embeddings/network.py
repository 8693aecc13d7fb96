"""Running a model with sentence-transformers. None of a model's own code is ever run."""

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from chainforest.data.columns.embeddings.folders import MODULE_SETTINGS
from chainforest.devices import choose_device
from chainforest.errors import InputError

_FIRST_SAFE_VERSION = 6  # earlier ones run the code in a local folder, whatever they are told
_TEXTS_AT_ONCE = 256
# Saved models hold these texts' vectors, so they must never change. They show a model's pooling,
# its handling of letter case and of other scripts, and where it cuts a long text.
_PROBE = (
    "The PARCEL came on 3 May, but the lamp in it is broken!",
    "Où est ma facture ? Где мой счёт? 我的发票在哪里？",
    " ".join(word for word in ("river", "invoice", "violin", "fever", "goal") for _ in range(220)),
)
_ROUNDING = 0.02  # as a share of a vector's length; bfloat16 moves e5-small-v2's by 0.013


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


def load(folder: Path, device: str = "auto", bare: bool = False) -> Any:
    """`bare` loads it as if it had none of the files that only sentence-transformers reads."""
    require_extra()
    if bare:
        with TemporaryDirectory() as links:
            for file in folder.iterdir():
                if file.name not in MODULE_SETTINGS:
                    Path(links, file.name).symlink_to(file.resolve())
            return load(Path(links), device)
    import torch

    options = {"local_files_only": True, "device": choose_device(device)}
    try:
        before = torch.get_rng_state()
        network = open_network(str(folder), **options)
        # transformers draws the weights that a file lacks at random. Some, a pooler's, do no harm.
        is_repeatable = torch.equal(before, torch.get_rng_state()) or agree(
            probe(network), probe(open_network(str(folder), **options))
        )
    except Exception as error:  # damage shows as almost any kind of error
        raise InputError(
            f"The embedding model in {folder} cannot be loaded ({first_line(error)}). If it is "
            "damaged, delete it and fetch it again. One that needs code of its own is never run."
        ) from error
    if not is_repeatable:
        raise InputError(
            f"The embedding model in {folder} lacks weights that its network needs, so each load "
            "gives other vectors. It may need code of its own, which is never run. Train with "
            "another model."
        )
    return network


def probe(network: Any, prompt: str | None = None) -> np.ndarray:
    """The vectors of some fixed texts, by which a model is recognised."""
    # One at a time, or the short ones would be padded to the long one.
    return np.concatenate([_encode(network, [text], prompt) for text in _PROBE])


def agree(found: Any, expected: Any) -> bool:
    """Whether two sets of vectors differ by no more than rounding."""
    if np.shape(found) != np.shape(expected):
        return False
    distances = np.linalg.norm(np.subtract(found, expected), axis=1)
    return bool((distances <= _ROUNDING * np.linalg.norm(expected, axis=1)).all())


def run(
    network: Any, texts: Sequence[str], prompt: str | None, title: str, delay: float = 0
) -> np.ndarray:
    """(texts, width), each row of length 1. Progress shows after `delay` seconds."""
    # Texts of like length waste little on padding, and the longest show at once if memory is short.
    order, blocks = np.argsort([-len(text) for text in texts], kind="stable"), []
    with tqdm(total=len(texts), desc=title, unit="text", delay=delay, mininterval=1) as progress:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            chosen = [texts[place] for place in order[start : start + _TEXTS_AT_ONCE]]
            blocks.append(_encode(network, chosen, prompt))
            progress.update(len(chosen))
    return np.concatenate(blocks)[np.argsort(order)]


def _encode(network: Any, texts: list[str], prompt: str | None) -> np.ndarray:
    found = network.encode(texts, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
    return np.nan_to_num(np.asarray(found, np.float32))


def open_network(source: str, **options: Any) -> Any:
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


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"
