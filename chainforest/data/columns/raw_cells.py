"""Reading the values of the `raw` form: as the user's frame has them, or as pandas reads a file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from chainforest.data import limits
from chainforest.data.columns.encoding.rare_categories import MOST_COPIES
from chainforest.data.columns.encoding.raw import (
    Kind,
    RawColumn,
    RawFeature,
    from_seconds,
    from_texts,
)
from chainforest.data.columns.parsing.markers import (
    missing_keys,
    missing_numbers,
    replaces_usual_spellings,
)
from chainforest.data.columns.parsing.quantities import match_quantities
from chainforest.data.columns.parsing.times.reading import match_times
from chainforest.data.conventions import Conventions, key_of
from chainforest.data.dataset import Feature, TextFeature
from chainforest.data.formats.cells import cell_text, plain_numbers, without_missing
from chainforest.data.options import ReadOptions
from chainforest.data.spelling import MISSING_IN_PANDAS, TRUTH, loosely, quoted
from chainforest.data.table import Table, is_string
from chainforest.errors import InputError

_KINDS: dict[str, Kind] = {"b": "bool", "M": "date", "m": "duration"}
_KINDS |= dict.fromkeys("iuf", "number")
_OBJECTS: dict[str, Kind] = {"boolean": "bool", "date": "date", "datetime": "date"}
_OBJECTS |= dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "number")


class RawReader:
    """`columns` has the table's column for each feature, or a negative number for none."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[int],
        features: Sequence[Feature],
        trained: Conventions,
        options: ReadOptions,
    ) -> None:
        self.table = replace(table, warnings=[])  # reading X has given them
        self.columns, self.features = columns, features
        self.trained, self.options = trained, options

    def learn(self) -> list[RawColumn]:
        """From the training table. A frame's index is none of its columns."""
        width = self.table.index_width
        return [self._learn(n) for n, column in enumerate(self.columns) if column >= width]

    def values(self, raw: RawColumn) -> pd.Series:
        """Numbers have a type with gaps, so that long integers stay exact."""
        table, column = self.table, self.columns[raw.source]
        if column < 0:
            return pd.Series(from_texts([], raw.kind)).reindex(range(table.rows))
        if raw.kind == "number":
            numbers = pd.Series(pd.arrays.ArrowExtensionArray(self._numbers(raw)))
            return numbers.mask(numbers.isin(missing_numbers(self.options, table)))
        if (key := self._key(raw.source)) in self._times and raw.kind in ("date", "duration"):
            seconds = match_times(table, column, self.options, key, self.trained)
            return pd.Series(from_seconds(seconds, raw.kind))
        texts = self._texts(raw)
        if raw.kind == "bool":
            truths = texts.map({t: TRUTH.get(loosely(t)) for t in texts.dropna().unique()})
            self._require(raw, truths.notna() | texts.isna(), texts, "true or false")
            return truths.astype("boolean")
        if raw.kind == "date":
            dates = pd.to_datetime(texts, errors="coerce", format="mixed")
            return dates.dt.tz_localize(None)
        return pd.to_timedelta(texts, errors="coerce") if raw.kind == "duration" else texts

    def _learn(self, source: int) -> RawColumn:
        table, column, key = self.table, self.columns[source], self._key(source)
        feature, trained = self.features[source], self.trained
        was_typed = table.is_free_text and column not in table.declared
        raw = RawColumn(feature.name, source, "string", "str", was_typed=was_typed)
        if column in table.lists:
            raw = raw._replace(kind="list", dtype="object")
        elif isinstance(given := table.given.get(feature.name), pd.Series):
            raw = _as_in_frame(raw, given)
        else:
            raw = self._as_pandas_reads(raw)
        values = self.values(raw)
        counts = values.value_counts()
        if isinstance(feature, TextFeature):
            is_told = raw.kind in ("string", "list")
        elif feature.categories is not None:
            is_told = raw.kind in ("string", "bool") or _are_numbers(feature.categories)
        else:
            is_told = raw.kind in ("date", "duration") or (
                raw.kind == "number" and key not in {*self._times, *trained.blanks}
            )
        # A value of few rows may name a person, so it is kept only where nothing else would do.
        is_kept = len(counts) and (not is_told or counts.iloc[0] > MOST_COPIES)
        return raw._replace(
            has_gaps=bool(values.isna().any()),
            offset=trained.offsets.get(key, 0.0) if is_told else None,
            usual=str(counts.index[0])
            if is_kept and not isinstance(feature, TextFeature)
            else None,
        )

    def _as_pandas_reads(self, raw: RawColumn) -> RawColumn:
        table, column, key = self.table, self.columns[raw.source], self._key(raw.source)
        cells, trained = table.cells(column), self.trained
        if (declared := table.declared.get(column)) is not None:
            is_number = column not in table.textual and _are_numbers(declared)
            kind: Kind = "number" if is_number else "string"
            return raw._replace(kind=kind, dtype="category", categories=(*filter(None, declared),))
        if not is_string(cells.type):
            dtype = np.dtype(cells.type.to_pandas_dtype())
            dtype = dtype if table.matrix is None else table.matrix.dtype
            # A spreadsheet has only floats, and pandas makes integers of whole ones.
            if raw.was_typed and dtype.kind == "f" and not (cells.to_numpy() % 1).any():
                dtype = np.dtype(np.int64)
            return _with_type(raw, dtype, cells.null_count)
        if isinstance(self.features[raw.source], TextFeature):
            return raw
        if raw.was_typed and column not in table.textual:
            has_unit = key in {*trained.units, *trained.suffixes, *trained.multipliers}
            if self._is_quantity(raw.source) and not has_unit:
                numbers = self._numbers(raw)
            else:
                numbers = _plain_numbers(pa.array(self._texts(raw)))
            if numbers is not None:
                return _with_type(raw, numbers.type.to_pandas_dtype(), numbers.null_count)
            if (texts := self._texts(raw)).dropna().str.lower().isin(["true", "false"]).all():
                return _with_type(raw, bool, texts.isna().sum())
        if key in trained.dates:
            zone = f", {table.zones[column]}" if column in table.zones else ""
            return raw._replace(kind="date", dtype=f"datetime64[us{zone}]")
        return raw

    def _numbers(self, raw: RawColumn) -> Any:
        table, column, key = self.table, self.columns[raw.source], self._key(raw.source)
        if column not in table.declared and not is_string((cells := table.cells(column)).type):
            return cells.cast(pa.int64()) if pa.types.is_boolean(cells.type) else cells
        texts = self._texts(raw)
        numbers = _plain_numbers(cells := pa.array(texts))
        if numbers is not None and pa.types.is_integer(numbers.type):
            return numbers
        if self._is_quantity(raw.source):
            name = self.features[raw.source].name
            return match_quantities(table, column, self.options, name, key, self.trained)
        if numbers is None:
            is_gap = without_missing(cells).is_null().to_numpy(zero_copy_only=False)
            self._require(raw, pd.to_numeric(texts, "coerce").notna() | is_gap, texts, "a number")
        return numbers

    def _texts(self, raw: RawColumn) -> pd.Series:
        table, column = self.table, self.columns[raw.source]
        if (declared := table.declared.get(column)) is not None:
            texts = pa.array(declared, pa.large_string()).take(table.cells(column).cast(pa.int64()))
        elif not is_string((texts := table.cells(column)).type):
            texts = pa.array(map(cell_text, texts.to_pylist()), pa.large_string())
        series = pd.Series(texts, dtype="str")
        gaps: set[str] = set()
        if raw.was_typed or table.is_free_text:
            known = () if raw.was_typed else self.features[raw.source].categories or ()
            usual = () if replaces_usual_spellings(self.options) else MISSING_IN_PANDAS
            gaps = {"", *usual}.difference(filter(None, known))
        if given := missing_keys(self.options):
            gaps |= {text for text in series.dropna().unique() if loosely(text) in given}
        return series.mask(series.isin(gaps)) if gaps else series

    def _require(self, raw: RawColumn, holds: pd.Series, texts: pd.Series, kind: str) -> None:
        if not holds.all():
            row = int(holds.argmin())
            problem = f"{quoted(texts[row])} is not {kind}, as the training values are. Correct it."
            raise self.table.error(row, self.columns[raw.source], problem)

    def _key(self, source: int) -> str:
        return key_of(self.features[source].name, source)

    def _is_quantity(self, source: int) -> bool:
        is_other = self._key(source) in {*self._times, *self.trained.tags}
        return self.features[source].categories is None and not is_other

    @property
    def _times(self) -> set[str]:
        return {*self.trained.dates, *self.trained.durations}


def read_raw(
    readers: Sequence[RawReader], columns: Sequence[RawColumn]
) -> tuple[np.ndarray, tuple[RawFeature, ...]]:
    """The raw columns of X for the rows of all the readers' tables, and their features."""
    codes, features = np.empty((sum(r.table.rows for r in readers), len(columns)), np.float32), []
    for place, column in enumerate(columns):
        cells = pd.concat([reader.values(column) for reader in readers], ignore_index=True)
        codes[:, place], distinct = pd.factorize(cells)
        if len(distinct) > limits.MAX_TEXTS:
            raise InputError(
                f"Column {quoted(str(column.name))} has {len(distinct):,} different values, past "
                f'the limit of {limits.MAX_TEXTS:,} for input = "raw". Use a sample.'
            )
        features.append(RawFeature.of(column, distinct.to_numpy()))
    return codes, tuple(features)


def _as_in_frame(raw: RawColumn, given: pd.Series) -> RawColumn:
    dtype: Any = given.dtype.subtype if isinstance(given.dtype, pd.SparseDtype) else given.dtype
    raw = raw._replace(name=given.name if isinstance(given.name, str | int) else raw.name)
    if isinstance(dtype, pd.CategoricalDtype):
        kind = _KINDS.get(dtype.categories.dtype.kind, "string")
        categories = tuple(map(str, dtype.categories))
        return raw._replace(
            kind=kind, dtype="category", categories=categories, is_ordered=bool(dtype.ordered)
        )
    if dtype == np.dtype(object):
        kind = _OBJECTS.get(pd.api.types.infer_dtype(given.dropna()), "string")
        return raw._replace(kind=kind, dtype="object")
    return raw._replace(kind=_KINDS.get(dtype.kind, "string"), dtype=str(dtype))


def _with_type(raw: RawColumn, dtype: Any, gaps: int) -> RawColumn:
    """Beside gaps, pandas makes floats of integers and objects of truth values."""
    kind = (dtype := np.dtype(dtype)).kind
    name = {"b": "object", "i": "float64", "u": "float64"}.get(kind) if gaps else None
    return raw._replace(kind=_KINDS[kind], dtype=name or dtype.name)


def _plain_numbers(texts: Any) -> Any:
    """As int64 if all are written as integers. None if any is no number."""
    with suppress(pa.ArrowInvalid):
        return without_missing(pc.ascii_trim_whitespace(texts)).cast(pa.int64())
    return plain_numbers(texts)


def _are_numbers(words: Sequence[str]) -> bool:
    return plain_numbers(pa.array(words, pa.string())) is not None
