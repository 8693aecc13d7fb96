"""The values that a data frame of the training file would hold for the classes."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data.columns.parsing.values import KnownWords
from chainforest.data.conventions import Conventions
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import tidy
from chainforest.data.table import Table, is_string

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def class_conventions(
    table: Table, column: int, classes: Sequence[str], options: ReadOptions
) -> dict[str, Any]:
    """The fields of Conventions that say how the classes were written."""
    kind, is_declared = table.cells(column).type, column in table.declared
    is_text = is_string(kind)
    # Frames, arrays and Parquet have types. In the other formats, the spelling decides.
    is_typed = not table.is_free_text and table.line_of is None and table.matrix is None
    spellings = _spellings(table, column, classes, options, is_typed) if is_text else {}
    if pa.types.is_boolean(kind):
        spellings = {name: name.title() for name in classes if name in ("false", "true")}
    written = [spellings.get(name, name) for name in classes]
    if is_typed and not is_text and not is_declared:
        types = [np.dtype(kind.to_pandas_dtype()).name]
    elif column in table.textual or (is_typed and (is_text or table.path)):
        types = []
    else:
        types = ["bool", "int64", "float64"]
    if (options.decimal or table.decimal) != "," and any("," in text for text in written):
        types = []
    class_type = next((t for t in types if typed_classes(written, t) is not None), None)
    return {
        "has_text_classes": class_type is None,
        "class_type": class_type,
        "class_spellings": spellings,
    }


def class_values(labels: Sequence[str], conventions: Conventions) -> tuple[np.ndarray, list[str]]:
    """The classes as the training column's values, and as its file spelled them."""
    written = [conventions.class_spellings.get(name, name) for name in labels]
    class_type = conventions.class_type
    if class_type is None and not conventions.has_text_classes:  # as in format 1
        if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in labels):
            class_type = "int64"
        elif tuple(labels) in (("false", "true"), ("False", "True")):
            class_type, written = "bool", ["False", "True"]
    values = typed_classes(written, class_type) if class_type else None
    return np.array(written) if values is None else values, written


def typed_classes(written: Sequence[str], class_type: str) -> np.ndarray | None:
    """None unless each text spells another value of this NumPy type."""
    texts = [text.lower().replace(",", ".") for text in written]
    # Codes too long for an integer would be rounded.
    if class_type == "float64" and any(len(text) > 18 and text.isdigit() for text in texts):
        return None
    if class_type == "bool":
        fits, cells = set(texts) <= {"false", "true"}, np.array(texts) == "true"
    else:
        fits, cells = all(map(_NUMBER.fullmatch, texts)), np.array(texts)
    with suppress(ValueError, OverflowError):
        if fits and len(np.unique(values := cells.astype(class_type))) == len(texts):
            return values
    return None


def _spellings(
    table: Table, column: int, classes: Sequence[str], options: ReadOptions, is_typed: bool
) -> dict[str, str]:
    """Each class's commonest spelling, where that is not its name."""
    counts: Counter[str] = Counter()
    for entry in pc.value_counts(table.cells(column)).to_pylist():
        counts[entry["values"] if is_typed else entry["values"].strip()] += entry["counts"]
    texts = sorted(counts, key=counts.__getitem__)
    positions = KnownWords(classes, options).positions([tidy(text) for text in texts])
    chosen = {classes[p]: text for p, text in zip(positions, texts, strict=True) if p >= 0}
    # A class that was renamed from 1 to yes keeps its new name.
    renamed = options.rename_classes.values() if isinstance(options.rename_classes, dict) else ()
    return {name: text for name, text in chosen.items() if name != text and name not in renamed}
