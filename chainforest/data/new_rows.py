"""Reading rows to predict as the training rows were read."""

import os
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.markers import with_split_markers
from chainforest.data.conventions import Conventions, ReadingWarning
from chainforest.data.dataset import ConvertedFeature, Feature, TextFeature
from chainforest.data.formats import read_table
from chainforest.data.formats.objects import as_rows
from chainforest.data.limits import within_memory
from chainforest.data.options import ReadOptions, read_options
from chainforest.data.spelling import quoted
from chainforest.data.table import Table
from chainforest.data.tables import headerless, text_columns

_PATH = re.compile(
    r"(?:[/~]|\.\.?/|[a-z]:\\)\S*"
    r"|.*\.(?:[ct]sv|txt|dat|jsonl?|ndjson|xls[xm]?|parquet|pq|feather|arrow|arff|npz|gz|bz2|xz|zip)",
    re.IGNORECASE,
)


def read_features(
    source: Any, features: Sequence[Feature], conventions: Conventions | None = None, **options: Any
) -> Any:
    """New rows as X for known features: by name, or by position where there are no names.

    Other columns are ignored, and a category that is not among a feature's is a missing value.
    `conventions` are the training data's, and `options` override those among them. Each guess
    is a ReadingWarning. New texts have no place in known features: `read_rows` keeps them.
    """
    X, extended = RowReader(features, conventions).read(source, options)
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
    return RowReader(features, conventions).read(source, options)


class RowReader:
    """`read_rows`, prepared once for a model that is asked many times."""

    def __init__(self, features: Sequence[Feature], conventions: Conventions | None) -> None:
        carried = (f.conventions for f in features if isinstance(f, ConvertedFeature))
        self.trained = conventions or next(carried, Conventions())
        self.matcher = Matcher(features, self.trained)
        self.names = self.matcher.names

    def read(self, source: Any, options: dict[str, Any]) -> tuple[Any, tuple[Feature, ...]]:
        with within_memory():
            table, reading = self.table(source, options)
            X, extended = self.matrix(table, reading)
        warn_of_guesses(table)
        return X, extended

    def table(
        self, source: Any, options: dict[str, Any], others: Sequence[str] = ()
    ) -> tuple[Table, ReadOptions]:
        """`others` names further columns whose spelling counts."""
        given = {name: value for name, value in options.items() if value is not None}
        reading = read_options(self.trained.options | given)
        if isinstance(source, str) and self._is_the_text(source):
            source = [{self.names[0]: source}]
        elif not isinstance(source, str | os.PathLike):
            source = as_rows(source, self.names)
        request = text_columns.request_for(self.matcher, others)._replace(keeps_blank_rows=True)
        table = read_table(source, reading, "X", request)
        return table, with_split_markers(reading, table)

    def _is_the_text(self, source: str) -> bool:
        """For a model of one text, a string is that text, unless it is or looks like a path."""
        if len(self.names) != 1 or not isinstance(self.matcher.features[0], TextFeature):
            return False
        return not (_PATH.fullmatch(source) or os.path.isfile(os.path.expanduser(source)))

    def matrix(self, table: Table, reading: ReadOptions) -> tuple[Any, tuple[Feature, ...]]:
        if table.headerless_width and self.trained.headerless_width:
            columns: Sequence[int] = headerless.columns_in(table, self.names, self.trained)
        else:
            columns = self.matcher.columns(table, "the model")
        return self.matcher.matrix(table, columns, reading)


def warn_of_guesses(table: Table) -> None:
    for warning in dict.fromkeys(table.warnings):
        warnings.warn(warning, ReadingWarning, stacklevel=4)
