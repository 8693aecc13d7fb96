"""The run folder's copy of each data set, from which `export` refits on any machine."""

import hashlib
import io
import json
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Conventions, Dataset
from chainforest.data.conventions import key_of
from chainforest.data.dataset import (
    ConvertedFeature,
    EmbeddedFeature,
    Embedder,
    UserFolds,
    embedder_of,
    features_from,
)
from chainforest.data.raw_table import RawCells, from_raw_arrays, raw_arrays, raw_cells, raw_table
from chainforest.errors import InputError
from reports.store.folder import RunFolder

_BY_ROW = ("groups", "times", "weights")


def store_dataset(folder: RunFolder, data: Dataset, with_raw: bool = False) -> None:
    digest = raw_table(data).digest if with_raw else ""
    if digest and not folder.location.exists(_name(digest)):
        with folder.location.writing(_name(digest)) as stream:
            np.savez(stream, **raw_arrays(*raw_cells(raw_table(data))))  # type: ignore[arg-type]
    if (folds := data.folds) and not folder.location.exists(_name(folds.digest)):
        with folder.location.writing(_name(folds.digest)) as stream:
            np.savez_compressed(stream, is_train=folds.is_train, is_test=folds.is_test)
    _store_notes(folder, data, digest)
    if folder.location.exists(name := _name(data.fingerprint)):
        return
    arrays = {"described": np.frombuffer(data.described(), np.uint8), "y": data.y}
    if sparse.issparse(data.X):
        arrays |= {"values": data.X.data, "columns": data.X.indices, "starts": data.X.indptr}
    else:
        arrays["X"] = data.X
    arrays |= {key: values for key in _BY_ROW if (values := getattr(data, key)) is not None}
    for column, feature in enumerate(data.features):
        if isinstance(feature, EmbeddedFeature):
            arrays[f"vectors.{column}"] = feature.vectors
    with folder.location.writing(name) as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]


def _arrays(folder: RunFolder, name: str, fingerprint: str) -> dict[str, Any]:
    try:
        with np.load(io.BytesIO(folder.location.read(_name(fingerprint)))) as file:
            return dict(file)
    except Exception as error:  # NumPy and zipfile raise many kinds for a damaged file
        raise InputError(
            f"The run's copy of {name} cannot be read ({error}). Delete "
            f"{folder.location.shown}/{_name(fingerprint)} and repeat the run to restore it."
        ) from None


def stored_dataset(folder: RunFolder, name: str, fingerprint: str) -> Dataset:
    arrays = _arrays(folder, name, fingerprint)
    kind, shape, features, labels, train_rows = json.loads(arrays["described"].tobytes())
    X = arrays.get("X")
    if X is None:
        X = sparse.csr_array((arrays["values"], arrays["columns"], arrays["starts"]), shape=shape)
    by_row: dict[str, Any] = {key: arrays.get(key) for key in _BY_ROW}
    named, conventions, origin = _stored_notes(folder, name)
    known = list(features_from(features))
    for column, plain in enumerate(features):
        if (vectors := arrays.get(f"vectors.{column}")) is not None:
            digest, *prompt = plain[3:]
            embedder = Embedder("", digest, vectors.shape[1], *prompt)._replace(**origin)
            known[column] = EmbeddedFeature.of(known[column], embedder, vectors)
        elif key_of(known[column].name, column) in conventions.dates:
            known[column] = ConvertedFeature.of(known[column], conventions)  # for the encoder
    others = {"train_rows": train_rows, "conventions": conventions, **named, **by_row}
    return Dataset(name, kind, X, arrays["y"], tuple(known), tuple(labels), **others)


def _stored_raw(folder: RunFolder, digest: str, data: Dataset) -> RawCells:
    return from_raw_arrays(_arrays(folder, data.name, digest))


def _store_notes(folder: RunFolder, data: Dataset, raw: str) -> None:
    """What is outside the fingerprint, and so may differ between data sets that share a copy."""
    content: dict[str, Any] = {"target": data.target, "conventions": asdict(data.conventions)}
    if data.weights_column:
        content["weights_column"] = data.weights_column
    if folds := data.folds:
        content["folds"] = {"origin": folds.origin, "names": folds.names, "digest": folds.digest}
    if raw:
        content["raw"] = raw
    if embedder := embedder_of(data.features):
        content |= {
            "embeddings": embedder.source,
            "commit": embedder.commit,
            "probe": embedder.probe,
        }
    notes = json.dumps({**content, "checksum": _checksum(content)}).encode()
    name = _notes_name(data.name)
    if not folder.location.exists(name) or folder.location.read(name) != notes:
        folder.location.write(name, notes)


def _stored_notes(
    folder: RunFolder, dataset: str
) -> tuple[dict[str, Any], Conventions, dict[str, Any]]:
    try:
        notes = json.loads(folder.location.read(_notes_name(dataset)))
        if notes.pop("checksum", None) not in (None, _checksum(notes)):  # format 1 has none
            raise ValueError("their checksum differs")
        origin = {"source": notes.get("embeddings", ""), "commit": notes.get("commit")}
        origin["probe"] = tuple(map(tuple, notes.get("probe", ())))
        named = {"target": notes["target"], "weights_column": notes.get("weights_column")}
        if "raw" in notes:
            named["raw"] = partial(_stored_raw, folder, notes["raw"])
        if folds := notes.get("folds"):
            masks = _arrays(folder, dataset, folds["digest"])
            named["folds"] = UserFolds(folds["origin"], tuple(folds["names"]), **masks)
        return named, Conventions(**notes["conventions"]), origin
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The run's notes on how {dataset} was read are missing or damaged ({error}). "
            "Repeat the run to restore them."
        ) from None


def _checksum(notes: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(notes).encode()).hexdigest()


def _notes_name(dataset: str) -> str:
    return f"store/data/{hashlib.sha256(dataset.encode()).hexdigest()[:32]}.json"


def _name(fingerprint: str) -> str:
    return f"store/data/{fingerprint[:32]}.npz"
