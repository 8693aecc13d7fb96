"""A dataclass of arrays, such as an ensemble's combination, in one file and back."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def packed(whole: Any) -> bytes:
    arrays: dict[str, Any] = dict(arrays_of(whole))
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def unpacked(kind: Any, content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        return _built(kind, file, "")


def arrays_of(whole: Any, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of a dataclass and of those within it, by their dotted names."""
    for field in fields(whole):
        if is_dataclass(part := getattr(whole, field.name)):
            yield from arrays_of(part, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, part


def _built(kind: Any, arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if kind is np.ndarray:
        return arrays[name.removesuffix(".")]
    return kind(*(_built(field.type, arrays, f"{name}{field.name}.") for field in fields(kind)))
