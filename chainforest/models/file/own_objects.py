"""Read a skops file that holds only our own classes and plain data, without importing skops.

Importing skops imports every package of scikit-learn, which takes longer than reading a model.
"""

import io
import json
import zipfile
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.models.file.trust import OURS
from chainforest.models.file.unpacking import read_member

SCHEMA = "schema.json"
PROTOCOL = 2  # the version of skops' format that this reads
_KEY_TYPES = {"builtins.str": str, "builtins.int": int}


class OtherObjectError(Exception):
    """The file holds something else too, and is for skops to judge and to read."""


def read_own_objects(content: bytes) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = json.loads(read_member(archive, SCHEMA))
        if schema.get("protocol") != PROTOCOL:
            raise OtherObjectError
        return _Builder(archive).built(schema)


class _Builder:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.by_id: dict[int, Any] = {}  # what was one object stays one

    def built(self, node: dict[str, Any]) -> Any:
        if node["__id__"] not in self.by_id:
            self.by_id[node["__id__"]] = self._new(node)
        return self.by_id[node["__id__"]]

    def _new(self, node: dict[str, Any]) -> Any:
        module, name, content = node["__module__"], node["__class__"], node.get("content", ())
        match node["__loader__"], f"{module}.{name}", node.get("type"):
            case "JsonNode", _, _:
                return json.loads(content)
            case "ListNode", "builtins.list", _:
                return list(map(self.built, content))
            case "TupleNode", "builtins.tuple", _:
                return tuple(map(self.built, content))
            case "DictNode", "builtins.dict", _:
                entries = zip(self.built(node["key_types"]), content.items(), strict=True)
                return {kind(key): self.built(value) for kind, (key, value) in entries}
            case "TypeNode", kind, _ if kind in _KEY_TYPES:
                return _KEY_TYPES[kind]
            case "NdArrayNode", "numpy.ndarray", "numpy":
                return np.load(self._file(node), allow_pickle=False)
            case "NdArrayNode", "numpy.ndarray", "json" if len(self.built(node["shape"])) == 1:
                return np.fromiter(map(self.built, content), object)
            case "SparseMatrixNode", "scipy.sparse._csr.csr_array", "scipy":
                return sparse.load_npz(self._file(node))
            case "ObjectNode", _, _ if name in OURS.get(module, ()) and content:
                return _with_state(getattr(import_module(module), name), self.built(content))
        raise OtherObjectError

    def _file(self, node: dict[str, Any]) -> io.BytesIO:
        return io.BytesIO(read_member(self.archive, node["file"]))


def _with_state(kind: Any, state: dict[str, Any] | None) -> Any:
    instance = kind.__new__(kind)
    if state is not None:
        getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance
