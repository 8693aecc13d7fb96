"""What a data set holds, in the counts that `inspect` shows."""

from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Dataset, TextFeature
from chainforest.data.conventions import key_of


def columns_by_type(dataset: Dataset) -> dict[str, list[str]]:
    """The names of the user's columns. A duration is numeric, and parts are left out."""
    names: dict[str, list[str]] = {
        k: [] for k in ("numeric", "categorical", "text", "date", "tags")
    }
    conventions = dataset.conventions
    kinds = dict.fromkeys(conventions.dates, "date") | dict.fromkeys(conventions.tags, "tags")
    for index, feature in enumerate(conventions.without_parts(dataset.features)):
        if feature.categories is not None:
            kind = "text" if isinstance(feature, TextFeature) else "categorical"
        else:
            kind = kinds.get(key_of(feature.name, index), "numeric") if kinds else "numeric"
        names[kind].append(feature.name)
    return {
        kind: found for kind, found in names.items() if found or kind in ("numeric", "categorical")
    }


def _weights(dataset: Dataset) -> dict[str, float] | None:
    if (weights := dataset.weights) is None:
        return None
    lowest, highest = float(weights.min()), float(weights.max())
    return {"lowest": lowest, "highest": highest, "effective_rows": dataset.effective_rows}


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON. A class counts as a label of which each row has one."""
    types = {kind: len(names) for kind, names in columns_by_type(dataset).items()}
    rows, width = dataset.X.shape[0], sum(types.values())
    X, y = dataset.X if width == dataset.X.shape[1] else dataset.X[:, :width], dataset.y
    if dataset.kind == "multi-label":
        counts = y.sum(axis=0, dtype=np.int64)
        packed = np.packbits(y, axis=1)
        label_sets = len(np.unique(packed.view(f"V{packed.shape[1]}")))
    else:
        counts = np.bincount(y, minlength=len(dataset.labels))
        label_sets = int(np.count_nonzero(counts))
    positives, cut, folds = int(counts.sum()), dataset.train_rows, dataset.folds
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "rows": rows,
        "train_rows": cut,
        "test_rows": None if cut is None else rows - cut,
        "groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "weights": _weights(dataset),
        "folds": folds and dict(zip(folds.names, folds.is_test.sum(axis=1).tolist(), strict=True)),
        "features": width,
        "feature_types": types,
        "sparse": sparse.issparse(X),
        "missing_cells": int(np.isnan(X.data if sparse.issparse(X) else X).sum()),
        "target": dataset.target,
        "labels": len(dataset.labels),
        "positives": positives,
        "cardinality": positives / rows,
        "distinct_label_sets": label_sets,
        "label_counts": dict(zip(dataset.labels, counts.tolist(), strict=True)),
        "warnings": list(dataset.warnings),
    }
