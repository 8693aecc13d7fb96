"""Reading rows to predict as the training rows were read."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainforest.data.columns.encoding.raw import MADE_UP, RawColumn, RawFeature
from chainforest.data.columns.matching import Matcher
from chainforest.data.columns.parsing.markers import with_split_markers
from chainforest.data.columns.raw_cells import RawReader, read_raw
from chainforest.data.columns.survey import Survey
from chainforest.data.conventions import Conventions, ReadingWarning
from chainforest.data.dataset import ConvertedFeature, Feature, TextFeature
from chainforest.data.formats import read_blocks, read_table
from chainforest.data.formats.objects import as_rows
from chainforest.data.limits import block_rows, within_memory
from chainforest.data.options import ReadOptions, read_options
from chainforest.data.spelling import quoted
from chainforest.data.table import Request, Table
from chainforest.data.tables import headerless, text_columns
from chainforest.portable.cells import dense

_PATH = re.compile(
    r"(?:[/~]|\.\.?/|[a-z]:\\)\S*|[\w./-]*[^\W_]\.[a-z][a-z\d]{1,7}"
    r"|.*\.(?:[ct]sv|txt|dat|jsonl?|ndjson|xls[xm]?|parquet|pq|feather|arrow|arff|npz|gz|bz2|xz|zip)",
    re.IGNORECASE,
)


class NewRows(NamedTuple):
    """X with its features, and the table's column for each feature that is no part of another."""

    X: Any
    features: tuple[Feature, ...]
    table: Table
    columns: Sequence[int]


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
    """`read_rows`, prepared once for a model that is asked many times.

    X and its features end with the `raw` columns. A model of `only_raw` ones loses no category.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        conventions: Conventions | None,
        raw: Sequence[RawColumn] = (),
        only_raw: bool = False,
    ) -> None:
        carried = (f.conventions for f in features if isinstance(f, ConvertedFeature))
        self.trained = conventions or next(carried, Conventions())
        self.matcher = Matcher(features, self.trained, warns_of_unseen=not only_raw)
        self.names, self.raw = self.matcher.names, raw

    def read(self, source: Any, options: dict[str, Any]) -> tuple[Any, tuple[Feature, ...]]:
        rows = self.rows(source, options)
        warn_of_guesses(rows.table)
        return rows.X, rows.features

    def rows(self, source: Any, options: dict[str, Any], keeps_given: bool = False) -> NewRows:
        """The guesses that were made are in the table's `warnings`."""
        with within_memory():
            if isinstance(source, str) and self.is_the_text(source):
                source = self._one_text(source)
            return self._matched(*self.table(source, options, keeps_given=keeps_given))

    def blocks(
        self, source: Any, options: dict[str, Any], keeps_given: bool = False
    ) -> tuple[Iterator[NewRows], int | None]:
        """`rows`, some at a time if they are in a large file; and their number, if it is known."""
        reading, blocks = self._options(options), None
        if isinstance(source, Path):
            size = block_rows(len(self.matcher.features))
            blocks = read_blocks(source, reading, self._request((), keeps_given), size)
        if blocks is None:
            rows = self.rows(source, options, keeps_given)
            return iter([rows]), rows.table.rows
        survey = Survey(self.matcher, blocks, reading, self._columns)
        found = (self._matched(survey.settled(table), survey.reading) for table in blocks.read())
        return found, blocks.rows

    def table(
        self,
        source: Any,
        options: dict[str, Any],
        others: Sequence[str] = (),
        keeps_given: bool = False,
        keeps_blank_rows: bool = True,
    ) -> tuple[Table, ReadOptions]:
        """`others` names further columns whose spelling counts."""
        reading = self._options(options)
        if not isinstance(source, str | os.PathLike):
            source = as_rows(source, self.names)
        request = self._request(others, keeps_given)._replace(keeps_blank_rows=keeps_blank_rows)
        table = read_table(source, reading, "X", request)
        return table, with_split_markers(reading, table)

    def is_the_text(self, source: str) -> bool:
        """For a model of one text, a string is that text, unless it is or looks like a path."""
        if len(self.names) != 1 or not isinstance(self.matcher.features[0], TextFeature):
            return False
        path = os.path.expanduser(source)
        is_in_folder = " " not in source and os.path.isdir(os.path.dirname(path))
        return not (os.path.isfile(path) or is_in_folder or _PATH.fullmatch(source))

    def matrix(self, table: Table, reading: ReadOptions) -> tuple[Any, tuple[Feature, ...]]:
        return self._matched(table, reading)[:2]

    def _one_text(self, text: str) -> list[dict[str, str]]:
        if re.fullmatch(r"[\w-]{1,100}", text) and (files := glob(f"{text}.*")):
            doubt = f"{quoted(text)} was read as a text, and not as {min(files)}."
            warnings.warn(doubt, ReadingWarning, stacklevel=4)
        return [{self.names[0]: text}]

    def _options(self, options: dict[str, Any]) -> ReadOptions:
        given = {name: value for name, value in options.items() if value is not None}
        return read_options(self.trained.options | given)

    def _request(self, others: Sequence[str], keeps_given: bool) -> Request:
        request = text_columns.request_for(self.matcher, others)
        keeps_given = keeps_given or bool(self.raw)  # or a large file's numbers would be narrowed
        return request._replace(keeps_blank_rows=True, keeps_given=keeps_given)

    def _columns(self, table: Table) -> Sequence[int]:
        if table.headerless_width and self.trained.headerless_width:
            return headerless.columns_in(table, self.names, self.trained)
        return self.matcher.columns(table, "the model")

    def _matched(self, table: Table, reading: ReadOptions) -> NewRows:
        columns = self._columns(table)
        X, features = self.matcher.matrix(table, columns, reading)
        if not self.raw:
            return NewRows(X, features, table, columns)
        if table.is_array and any(self.names):  # it may hold positions for categories, as X does
            codes = np.full((table.rows, len(self.raw)), MADE_UP, np.float32)
            raw = tuple(map(RawFeature.of, self.raw))
        else:
            reader = RawReader(table, columns, features, self.trained, reading)
            codes, raw = read_raw([reader], self.raw)
        return NewRows(np.hstack([dense(X), codes]), features + raw, table, columns)


def warn_of_guesses(table: Table) -> None:
    for warning in dict.fromkeys(table.warnings):
        warnings.warn(str(warning), ReadingWarning, stacklevel=4)
