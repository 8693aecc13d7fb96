"""The embeddings of a data set's texts, computed once, and those of new texts."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from chainforest.data.columns.embeddings import network
from chainforest.data.columns.embeddings.folders import (
    digest_of,
    is_hub_name,
    local_copies,
    settled,
)
from chainforest.data.dataset import EmbeddedFeature, Embedder, Feature, TextFeature
from chainforest.errors import InputError


def with_embeddings(features: Sequence[Feature], source: str, kept_in: Path) -> tuple[Feature, ...]:
    """The features, each text with its vectors. These are kept in the folder `kept_in`."""
    if not any(isinstance(feature, TextFeature) for feature in features):
        raise InputError(
            "--embeddings needs a column of text, and none was found. Name it with --text."
        )
    digest = digest_of(folder := network.fetched(source := settled(source)))
    loaded = cache(lambda: network.load(folder))

    def embedded(feature: Feature) -> Feature:
        texts = feature.categories or ()
        key = hashlib.sha256(json.dumps([digest, texts]).encode()).hexdigest()
        if (vectors := _recalled(file := kept_in / f"{key[:32]}.npz")) is None:
            # Even a column of blanks must learn the model's width.
            vectors = network.run(loaded(), texts or [""], f"Embedding {feature.name}")
            _keep(file, vectors := vectors[: len(texts)])
        embedder = Embedder(source, digest, vectors.shape[1])
        return EmbeddedFeature.of(feature, embedder, vectors)

    try:
        return tuple(embedded(f) if isinstance(f, TextFeature) else f for f in features)
    finally:
        loaded.cache_clear()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()  # the workers are about to want the GPU


def embed(embedder: Embedder, texts: Sequence[str]) -> np.ndarray:
    """By the very model that embedded the training texts, which is never downloaded for this."""
    if not texts:
        return np.empty((0, embedder.width), np.float32)
    loaded = _loaded(_folder_of(embedder), embedder.digest)
    return network.run(loaded, texts, "Embedding", delay=2)


def moved(embedder: Embedder, source: str) -> Embedder:
    """The same model, at a place that the user has named. So it may be downloaded."""
    network.fetched(source := settled(source))
    return embedder._replace(source=source)


def _folder_of(embedder: Embedder) -> Path:
    network.require_extra()
    source, copies = embedder.source, list(local_copies(embedder.source))
    for folder in copies:
        if digest_of(folder) == embedder.digest:
            return folder
    if copies:
        raise InputError(
            f"{source} is not the embedding model that this model was trained with: its files "
            "differ. Give --embeddings a folder that holds that one."
        )
    remedy = (
        f"Pass --embeddings {source} to download it, or give" if is_hub_name(source) else "Give"
    )
    raise InputError(
        f"This model embeds text with {source}, which is not on this machine. {remedy} "
        "--embeddings the folder that holds it."
    )


@lru_cache(1)
def _loaded(folder: Path, digest: str) -> Any:
    return network.load(folder)


def _recalled(file: Path) -> np.ndarray | None:
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return arrays["vectors"]
    except Exception:  # absent, or damaged in any of many ways
        return None


def _keep(file: Path, vectors: np.ndarray) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            np.savez(whole := Path(folder, file.name), vectors=vectors)
            os.replace(whole, file)
    except OSError as error:
        print(
            f"Warning: The embeddings cannot be kept in {file.parent} ({error.strerror}), so the "
            "next run computes them again. Choose another folder with --data-dir.",
            file=sys.stderr,
        )
