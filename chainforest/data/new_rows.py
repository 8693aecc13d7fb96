"""Reading rows to predict as the training rows were read."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.columns.markers import with_split_markers
from chainforest.data.columns.matching import feature_columns, match_features
from chainforest.data.conventions import Conventions, ReadingWarning
from chainforest.data.dataset import ConvertedFeature, Feature
from chainforest.data.formats import read_table
from chainforest.data.formats.objects import as_rows
from chainforest.data.options import read_options
from chainforest.data.spelling import quoted
from chainforest.data.table import Request
from chainforest.data.tables import headerless, text_columns


def read_features(
    source: Any, features: Sequence[Feature], conventions: Conventions | None = None, **options: Any
) -> Any:
    """New rows as X for known features: by name, or by position where there are no names.

    Other columns are ignored, and a category that is not among a feature's is a missing value.
    `conventions` are the training data's, and `options` override those among them. Each guess
    is a ReadingWarning. New texts have no place in known features: `read_rows` keeps them.
    """
    X, extended = _read(source, features, conventions, options)
    for index, (known, feature) in enumerate(zip(features, extended, strict=True)):
        if len(feature.categories or ()) > (count := len(known.categories or ())):
            cells = X.data if sparse.issparse(X) else X[:, index]
            in_column = X.indices == index if sparse.issparse(X) else True
            cells[in_column & (cells >= count)] = np.nan
            warnings.warn(
                f"Column {quoted(known.name or str(index + 1))} holds texts that no training row "
                "has. They are read as missing values; read_rows keeps them.",
                ReadingWarning,
                stacklevel=2,
            )
    return X


def read_rows(
    source: Any, features: Sequence[Feature], conventions: Conventions | None = None, **options: Any
) -> tuple[Any, tuple[Feature, ...]]:
    """As `read_features`, with the features that go with X: new texts follow the known ones."""
    return _read(source, features, conventions, options)


def _read(
    source: Any, features: Sequence[Feature], conventions: Conventions | None, options: Any
) -> tuple[Any, tuple[Feature, ...]]:
    carried = (f.conventions for f in features if isinstance(f, ConvertedFeature))
    trained = conventions or next(carried, Conventions())
    reading = read_options(trained.with_defaults(options))
    known = tuple(features)
    names = [feature.name for feature in trained.without_parts(known)]
    if not isinstance(source, str | os.PathLike):
        source = as_rows(source, names)
    texts = partial(text_columns.in_new_rows, features=known, trained=trained)
    table = read_table(source, reading, "X", Request(names, texts, keeps_blank_rows=True))
    reading = with_split_markers(reading, table)
    if table.headerless_width and trained.headerless_width:
        columns: Sequence[int] = headerless.columns_in(table, names, trained)
    else:
        columns = feature_columns(table, known, trained, "the model")
    X, extended = match_features(table, columns, known, reading, trained, extend=False)
    for warning in dict.fromkeys(table.warnings):
        warnings.warn(warning, ReadingWarning, stacklevel=3)
    return X, extended
