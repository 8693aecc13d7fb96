"""From a table's columns to the matrix X."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from chainforest.data.columns.markers import missing_numbers
from chainforest.data.columns.quantities import match_quantities, read_quantities
from chainforest.data.columns.texts import holds_text, read_texts, refuse_long_cells
from chainforest.data.columns.values import positions_in, unseen_words, vocabulary, words
from chainforest.data.conventions import Conventions
from chainforest.data.dataset import ANONYMOUS, Feature, TextFeature
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import listed, quoted, read_number
from chainforest.data.table import Table
from chainforest.errors import InputError

_BLOCK_CELLS = 1 << 22

Features = tuple[Feature, ...]


def infer_features(
    table: Table, columns: Sequence[int], options: ReadOptions
) -> tuple[Any, Features]:
    """X, and what each of its columns holds, for the table that is trained on."""
    forced = set(table.select(options.categorical, "--categorical"))
    features = []
    converted = {}
    for column in columns:
        name = table.names[column]
        refuse_long_cells(table, column)
        if table.matrix is None and column not in forced and holds_text(table, column):
            positions, texts = read_texts(table, column, options)
            converted[column] = _codes(positions)
            features.append(TextFeature(name, texts))
            continue
        cells, categories = _training_column(table, column, options, is_forced=column in forced)
        if cells is not None:
            converted[column] = cells
        features.append(Feature(name, categories) if name or categories else ANONYMOUS)
    return _matrix(table, columns, converted, features, options), tuple(features)


def _training_column(
    table: Table, column: int, options: ReadOptions, *, is_forced: bool
) -> tuple[pa.ChunkedArray | None, tuple[str, ...] | None]:
    """A column's cells, or None if the table's own will do, and its categories if it has any."""
    categories = table.declared.get(column)
    if categories is not None and not options.missing:
        return None, categories
    if categories is None and not is_forced:
        if table.matrix is not None:
            return None, None
        cells = None if column in table.textual else read_quantities(table, column, options)
        if cells is not None:
            return cells, None
    values = words(table, column, options)
    categories = vocabulary(values, options) if categories is None else categories
    return _codes(positions_in(categories, values.texts, options)[values.index]), categories


def match_features(
    table: Table,
    columns: Sequence[int],
    features: Features,
    options: ReadOptions,
    trained: Conventions,
    *,
    extend: bool,
) -> tuple[Any, Features]:
    """X for known features. New texts follow the known ones; so do categories, if `extend`."""
    matched, grown = list(features), []
    converted = {}
    for index, (column, (name, categories)) in enumerate(zip(columns, features, strict=True)):
        declared = table.declared.get(column)
        refuse_long_cells(table, column)
        if isinstance(features[index], TextFeature):
            positions, texts = read_texts(table, column, options, categories or ())
            converted[column], matched[index] = _codes(positions), TextFeature(name, texts)
        elif categories is None:
            if table.matrix is None or declared is not None:
                converted[column] = match_quantities(table, column, options, name, trained)
        elif table.matrix is not None and table.is_anonymous:
            if _are_numbers(categories):
                converted[column] = _codes_by_value(table, column, categories, options)
            else:
                _require_codes(table, column, categories)
        elif declared != categories or options.missing:
            values = words(table, column, options)
            if extend and (unseen := unseen_words(categories, values, options)):
                categories += unseen
                matched[index] = Feature(name, categories)
                grown.append(name)
            positions = positions_in(categories, values.texts, options)
            converted[column] = _codes(positions[values.index])
            is_unseen = (positions < 0) & np.array([bool(text) for text in values.texts])
            if not extend and is_unseen.any():
                shown = listed([values.texts[i] for i in np.flatnonzero(is_unseen)])
                values.warn(
                    f"{values.counts[is_unseen].sum():,} of {table.rows:,} rows hold a category "
                    f"that no training row has: {shown}. It is read as a missing value."
                )
    if grown:
        table.warnings.append(
            f"The test rows hold categories that no training row has, in {listed(grown)}. "
            "Methods see them as missing values."
        )
    return _matrix(table, columns, converted, matched, options), tuple(matched)


def feature_columns(
    table: Table, features: Features, asked_by: str, others: Sequence[int] = ()
) -> Sequence[int]:
    """Where known features are in another table: by name, or by position if either has none."""
    if table.is_anonymous or not any(feature.name for feature in features):
        columns = columns_except(table, others)
        if len(columns) != len(features):
            raise InputError(
                f"{table.source} has {len(columns)} feature columns, but {asked_by} has "
                f"{len(features)}. Columns without names are matched by position, so give "
                "exactly those columns, in their order."
            )
        return columns
    return table.find([feature.name for feature in features], asked_by)


def columns_except(table: Table, others: Sequence[int]) -> Sequence[int]:
    everything = range(len(table.names))
    return sorted(set(everything).difference(others)) if others else everything


def stack_rows(first: Any, second: Any) -> Any:
    """Both matrices' rows, sparse if the first is."""
    if sparse.issparse(first):
        return _canonical(sparse.vstack([first, sparse.csr_array(second)]))
    return np.concatenate([first, second.toarray() if sparse.issparse(second) else second])


def _codes(positions: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([np.where(positions < 0, np.nan, positions).astype(np.float32)])


def _are_numbers(categories: tuple[str, ...]) -> bool:
    """Whether an array's numbers would be taken for the categories, and not for positions."""
    is_own_position = all(name == str(position) for position, name in enumerate(categories))
    numbers = sum(read_number(name) is not None for name in categories)
    return not is_own_position and 2 * numbers > len(categories)


def _codes_by_value(
    table: Table, column: int, categories: tuple[str, ...], options: ReadOptions
) -> pa.ChunkedArray:
    values = words(table, column, options)
    positions = positions_in(categories, values.texts, options)
    # An unseen value may as well mean that the whole column holds positions.
    if any(wrong := [bool(t) and p < 0 for t, p in zip(values.texts, positions, strict=True)]):
        raise values.error(
            wrong,
            f"{quoted(values.first(wrong))} is not one of the categories "
            f"{listed(categories)}. Give the values themselves, or pass a data frame.",
        )
    return _codes(positions[values.index])


def _require_codes(table: Table, column: int, categories: tuple[str, ...]) -> None:
    cells = table.cells(column).to_numpy()
    wrong = ~np.isnan(cells) & ~np.isin(cells, np.arange(len(categories)))
    if wrong.any():
        raise table.error(
            wrong.argmax(),
            column,
            f"{cells[wrong][0]:g} is not the position, from 0, of one of the categories "
            f"{listed(categories)}. To give categories by name, pass a data frame.",
        )


def _matrix(
    table: Table,
    columns: Sequence[int],
    converted: dict[int, Any],
    features: Sequence[Feature],
    options: ReadOptions,
) -> Any:
    # Overflow shows as an infinity, which is reported below with its place.
    with np.errstate(over="ignore"):
        if sparse.issparse(table.matrix):
            X = _sparse_matrix(table, columns, converted)
        else:
            X = _dense_matrix(table, columns, converted)
        markers = np.array(missing_numbers(options, table), dtype=np.float32)
    if len(markers):
        is_quantity = np.array([feature.categories is None for feature in features])
        if sparse.issparse(X):
            X.data[np.isin(X.data, markers) & is_quantity[X.indices]] = np.nan
        else:
            X[np.isin(X, markers) & is_quantity] = np.nan
    _require_finite(table, columns, X)
    return X


def _dense_matrix(table: Table, columns: Sequence[int], converted: dict[int, Any]) -> np.ndarray:
    X = np.empty((table.rows, len(columns)), dtype=np.float32)
    # Block by block, because writing whole columns into rows would miss the cache at every cell.
    step = max(_BLOCK_CELLS // len(columns), 1024)
    for start in range(0, table.rows, step):
        if table.matrix is not None and not converted:
            block = table.matrix[start : start + step]
            block = block if isinstance(columns, range) else block[:, columns]
        else:
            cells = (converted[c] if c in converted else table.cells(c) for c in columns)
            block = np.stack([column.slice(start, step).to_numpy() for column in cells]).T
        X[start : start + step] = block
        if start == 0:
            _warn_of_lost_digits(table, columns, block[:1024], X[: min(1024, table.rows)])
    return X


def _sparse_matrix(table: Table, columns: Sequence[int], converted: dict[int, Any]) -> Any:
    X = table.matrix if isinstance(columns, range) else table.matrix[:, columns]
    if converted:
        changed = [index for index, column in enumerate(columns) if column in converted]
        kept = np.delete(np.arange(len(columns)), changed)
        replacements = [
            sparse.csc_array(converted[columns[index]].to_numpy()[:, None]) for index in changed
        ]
        X = sparse.hstack([X[:, kept].tocsc(), *replacements], format="csc")
        X = X[:, np.argsort(np.concatenate([kept, changed]))]
    return _canonical(X)


def _canonical(X: Any) -> Any:
    """A CSR copy in one fixed form, so that equal data has equal bytes."""
    X = sparse.csr_array(X, dtype=np.float32, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    if X.nnz > np.iinfo(np.int32).max:
        raise InputError("The data has more than 2 billion non-zero cells. Use a sample.")
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def _require_finite(table: Table, columns: Sequence[int], X: Any) -> None:
    cells = X.data if sparse.issparse(X) else X.reshape(-1)
    # In blocks, because a mask of the whole would add a quarter of the matrix to the peak.
    blocks = range(0, len(cells), _BLOCK_CELLS)
    if not any(np.isinf(cells[start : start + _BLOCK_CELLS]).any() for start in blocks):
        return
    first = int(np.isinf(cells).argmax())
    if sparse.issparse(X):
        row, index = int(np.searchsorted(X.indptr, first, side="right")) - 1, X.indices[first]
    else:
        row, index = divmod(first, X.shape[1])
    raise table.error(
        row,
        columns[index],
        "the value is infinite, or beyond ±3.4e38, the range of a 32-bit float. "
        "Rescale the column, or mark the value as missing.",
    )


def _warn_of_lost_digits(
    table: Table, columns: Sequence[int], exact: np.ndarray, narrowed: np.ndarray
) -> None:
    """Warn of a column whose whole range spans few 32-bit floats, as 1e9 + noise does."""
    if exact.dtype == np.float32:
        return
    exact = exact.astype(np.float64)
    with np.errstate(invalid="ignore"):
        spread = np.fmax.reduce(exact) - np.fmin.reduce(exact)
        resolution = np.spacing(np.fmax.reduce(np.abs(narrowed))).astype(np.float64)
        is_rounded = (np.abs(exact - narrowed) > 0).any(axis=0)
        is_blurred = is_rounded & (spread > 0) & (spread < 1000 * resolution)
    if blurred := np.flatnonzero(is_blurred).tolist():
        names = [table.names[columns[index]] or str(columns[index] + 1) for index in blurred]
        table.warnings.append(
            f"The values in column {listed(names)} differ only in digits that a 32-bit float "
            "rounds off. Subtract an offset or rescale them, or use --drop."
        )
