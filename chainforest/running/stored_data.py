"""The run folder's copy of each data set, from which `export` refits on any machine."""

import io
import json

import numpy as np
from scipy import sparse

from chainforest.data import Dataset, Feature
from chainforest.errors import InputError
from reports.folder import RunFolder


def store_dataset(folder: RunFolder, data: Dataset) -> None:
    if folder.location.exists(name := _name(data.fingerprint)):
        return
    described = [data.kind, data.X.shape, data.features, data.labels, data.target, data.train_rows]
    arrays = {"described": np.frombuffer(json.dumps(described).encode(), np.uint8), "y": data.y}
    if sparse.issparse(data.X):
        arrays |= {"values": data.X.data, "columns": data.X.indices, "starts": data.X.indptr}
    else:
        arrays["X"] = data.X
    if data.groups is not None:
        arrays["groups"] = data.groups
    with folder.location.writing(name) as stream:
        if not stream.seekable():
            np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
            stream.write(buffer.getbuffer())
        else:
            np.savez(stream, **arrays)  # type: ignore[arg-type]


def stored_dataset(folder: RunFolder, name: str, fingerprint: str) -> Dataset:
    try:
        with np.load(io.BytesIO(folder.location.read(_name(fingerprint)))) as file:
            arrays = dict(file)
    except Exception as error:  # NumPy and zipfile raise many kinds for a damaged file
        raise InputError(
            f"The run's copy of {name} cannot be read ({error}). Delete "
            f"{folder.location.shown}/{_name(fingerprint)} and repeat the run to restore it."
        ) from None
    kind, shape, features, labels, target, train_rows = json.loads(arrays["described"].tobytes())
    X = arrays.get("X")
    if X is None:
        X = sparse.csr_array((arrays["values"], arrays["columns"], arrays["starts"]), shape=shape)
    features = tuple(
        Feature(n, None if values is None else tuple(values)) for n, values in features
    )
    groups = arrays.get("groups")
    return Dataset(name, kind, X, arrays["y"], features, tuple(labels), target, groups, train_rows)


def _name(fingerprint: str) -> str:
    return f"store/data/{fingerprint[:32]}.npz"
