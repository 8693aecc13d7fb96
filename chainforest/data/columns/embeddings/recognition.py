"""Finding again the model that embedded the training texts, by its files or by its vectors."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from chainforest.data.columns.embeddings import network
from chainforest.data.columns.embeddings.folders import digest_of, is_hub_name, local_copies
from chainforest.data.dataset import Embedder
from chainforest.errors import InputError


def network_of(embedder: Embedder) -> Any:
    """It is never downloaded for this."""
    network.require_extra()
    source, device = embedder.source, embedder.device
    copies = sorted(local_copies(source), key=lambda folder: folder.name != embedder.commit)
    # A download may have completed a folder since a model was trained on it without its modules.
    for bare in (False, True):
        for folder in copies:
            if digest_of(folder, bare) == embedder.digest:
                return _loaded(folder, embedder.digest, device, bare)
    for folder in copies if embedder.probe else ():
        if _gives_same_vectors(folder, digest := digest_of(folder), embedder):
            return _loaded(folder, digest, device, False)
    can_download = is_hub_name(source) and (embedder.commit or not copies)
    remedy = f"Pass --embeddings {source} to download it, or give" if can_download else "Give"
    if copies:
        raise InputError(
            f"This copy of {source} is not the embedding model that this model was trained with: "
            f"its {'vectors' if embedder.probe else 'files'} differ. {remedy} --embeddings a "
            "folder that holds that one."
        )
    raise InputError(
        f"This model embeds text with {source}, which is not on this machine. {remedy} "
        "--embeddings the folder that holds it."
    )


@lru_cache(16)
def _gives_same_vectors(folder: Path, digest: str, embedder: Embedder) -> bool:
    loaded = _loaded(folder, digest, embedder.device, False)
    vectors = network.probe(loaded, embedder.prompt)
    return vectors.shape[1] == embedder.width and network.agree(excerpt(vectors), embedder.probe)


def excerpt(vectors: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """As much of the probe's vectors as is kept. Any other model differs in nearly every number."""
    return tuple(map(tuple, vectors[:, :32].astype(float).round(6).tolist()))


@lru_cache(1)
def _loaded(folder: Path, digest: str, device: str, bare: bool) -> Any:
    return network.load(folder, device, bare)
