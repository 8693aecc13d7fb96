"""What a data set holds, in the counts that `inspect` shows."""

from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Dataset


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON. A class counts as a label of which each row has one."""
    X, y = dataset.X, dataset.y
    rows, width = X.shape
    if dataset.kind == "multi-label":
        counts = y.sum(axis=0, dtype=np.int64)
        packed = np.packbits(y, axis=1)
        label_sets = len(np.unique(packed.view(f"V{packed.shape[1]}")))
    else:
        counts = np.bincount(y, minlength=len(dataset.labels))
        label_sets = int(np.count_nonzero(counts))
    categorical = sum(feature.categories is not None for feature in dataset.features)
    positives, cut = int(counts.sum()), dataset.train_rows
    return {
        "name": dataset.name,
        "kind": dataset.kind,
        "rows": rows,
        "train_rows": cut,
        "test_rows": None if cut is None else rows - cut,
        "groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "features": width,
        "feature_types": {"numeric": width - categorical, "categorical": categorical},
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
