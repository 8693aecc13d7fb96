"""The embeddings of a data set's texts, computed once, and those of new texts."""

import hashlib
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from chainforest.data.columns.embeddings import network
from chainforest.data.columns.embeddings.folders import (
    digest_of,
    is_hub_name,
    parts_of,
    repositories,
    settled,
)
from chainforest.data.columns.embeddings.hub import fetched
from chainforest.data.columns.embeddings.recognition import excerpt, network_of
from chainforest.data.columns.embeddings.settings import prompt_for, refuse_custom_code
from chainforest.data.dataset import EmbeddedFeature, Embedder, Feature, TextFeature
from chainforest.errors import InputError
from chainforest.files import replacing


def with_embeddings(
    features: Sequence[Feature], source: str, cache_folder: Path, prompt: str | None = None
) -> tuple[Feature, ...]:
    """The features, each text with its vectors. These are kept in the folder `cache_folder`."""
    if not any(isinstance(feature, TextFeature) for feature in features):
        raise InputError(
            "--embeddings needs a column of text, and none was found. Name it with --text."
        )
    folder = fetched(source := settled(source))
    refuse_custom_code(source, parts_of(folder))
    digest, asked, prompt = digest_of(folder), prompt, prompt_for(folder, prompt)
    if prompt and asked is None:
        print(
            f"{source} gets {prompt!r} before each text. --embedding-prompt changes that.",
            file=sys.stderr,
        )
    commit = folder.name if is_hub_name(source) else None
    loaded = cache(lambda: network.load(folder))
    probe = cache(lambda: network.probe(loaded(), prompt))

    def embedded(feature: Feature) -> Feature:
        texts = feature.categories or ()
        key = hashlib.sha256(json.dumps([digest, prompt, texts]).encode()).hexdigest()
        if (arrays := _read_cache(file := cache_folder / f"{key[:32]}.npz")) is None:
            vectors = network.run(loaded(), texts or [""], prompt, f"Embedding {feature.name}")
            _write_cache(file, arrays := {"vectors": vectors[: len(texts)], "probe": probe()})
        width = arrays["probe"].shape[1]
        embedder = Embedder(source, digest, width, prompt, commit, excerpt(arrays["probe"]))
        return EmbeddedFeature.of(feature, embedder, arrays["vectors"])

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
    return network.run(network_of(embedder), texts, embedder.prompt, "Embedding", delay=2)


def moved(embedder: Embedder, source: str, prompt: str | None = None) -> Embedder:
    """The same model, at a place that the user has named. So it may be downloaded."""
    if prompt is not None and prompt != (embedder.prompt or ""):
        raise InputError("A model keeps the prompt of its training. Leave out --embedding-prompt.")
    source = settled(source)
    is_same_repository = set(repositories(source)) & set(repositories(embedder.source))
    embedder = embedder._replace(
        source=source, commit=embedder.commit if is_same_repository else None
    )
    with suppress(InputError):
        network_of(embedder)
        return embedder
    fetched(source, embedder.commit)
    return embedder


def _read_cache(file: Path) -> dict[str, np.ndarray] | None:
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return {name: arrays[name] for name in ("vectors", "probe")}
    except Exception:  # absent, or damaged in any of many ways
        return None


def _write_cache(file: Path, arrays: dict[str, np.ndarray]) -> None:
    try:
        with replacing(file) as stream:
            np.savez(stream, allow_pickle=False, **arrays)
    except OSError as error:
        print(
            f"Warning: The embeddings cannot be kept in {file.parent} ({error.strerror}), so the "
            "next run computes them again. Choose another folder with --data-dir.",
            file=sys.stderr,
        )
