"""The user's own values, for pipelines that prepare the columns themselves.

They travel as further columns of X, which hold positions among a `RawFeature`'s values. So whatever
picks or shuffles rows of X takes them along.
"""

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from chainforest.data.dataset import Feature, TextFeature
from chainforest.portable.cells import dense

if TYPE_CHECKING:
    import pandas as pd

# The second is the one text column, for a pipeline that starts with a vectorizer.
RawForm = Literal["raw", "raw-text"]
RAW_FORMS = ("raw", "raw-text")
Kind = Literal["number", "bool", "string", "date", "duration", "list"]
# In place of a position: a gap, and a cell that is made up from its column of X.
GAP, MADE_UP = -1, np.nan
MOST_GROUPS = 32  # each is a call of the pipeline


class RawColumn(NamedTuple):
    """What the training table showed of the feature at `source`. A saved model holds it.

    `dtype` is pandas', and `categories` are those of the dtype `category`. In a column that
    `was_typed`, as in a CSV, 'NA' is a gap. `offset` is what X has subtracted, or None if X does
    not tell the value. The `usual` value then stands in for a made-up one.
    """

    name: str | int
    source: int
    kind: Kind
    dtype: str
    categories: tuple[str, ...] = ()
    is_ordered: bool = False
    was_typed: bool = False
    has_gaps: bool = False
    offset: float | None = 0.0
    usual: str | None = None


class RawFeature(Feature):
    """`values` are the distinct ones in the rows that were read with it."""

    column: RawColumn
    values: np.ndarray

    @classmethod
    def of(cls, column: RawColumn, values: np.ndarray | None = None) -> Self:
        feature = cls(str(column.name))
        feature.column, feature.values = column, np.empty(0) if values is None else values
        return feature


def split_raw(features: Sequence[Feature]) -> tuple[tuple[Feature, ...], tuple[RawFeature, ...]]:
    """The usual features, and the raw ones that follow them."""
    count = len(features)
    while count and isinstance(features[count - 1], RawFeature):
        count -= 1
    return tuple(features[:count]), tuple(features[count:])  # type: ignore[arg-type]


def without_raw(X: Any, features: Sequence[Feature]) -> tuple[Any, tuple[Feature, ...]]:
    usual, raw = split_raw(features)
    return X[:, : len(usual)] if raw else X, usual


def columns_from_features(features: Sequence[Feature]) -> tuple[RawFeature, ...]:
    """For data that has nothing but X."""
    kinds: dict[bool, tuple[Kind, str]] = {True: ("number", "float64"), False: ("string", "str")}
    return tuple(
        RawFeature.of(RawColumn(name, source, *kinds[categories is None], has_gaps=True))
        for source, (name, categories) in enumerate(features)
    )


def text_choices(features: Sequence[Feature], raw: Sequence[RawFeature]) -> list[int]:
    """The places in `raw` of the columns that a vectorizer may be meant for."""
    columns = [feature.column for feature in raw]
    texts = [n for n, c in enumerate(columns) if isinstance(features[c.source], TextFeature)]
    return texts or [n for n, c in enumerate(columns) if c.kind in ("string", "list")]


def raw_rows(form: str, X: Any, features: Sequence[Feature], raw: Sequence[RawFeature]) -> Any:
    """A frame, an array if the columns have no names, or the one text. X may lack `raw` columns."""
    import pandas as pd  # a worker whose method takes arrays should not pay for it

    if not raw:  # the training rows were sparse
        return X
    X = dense(X)

    def series(place: int) -> pd.Series:
        has_codes, source = X.shape[1] > len(features), raw[place].column.source
        codes = X[:, len(features) + place] if has_codes else np.full(len(X), MADE_UP)
        return _series(raw[place], codes, features[source], X[:, source])

    if form == "raw-text":
        [place] = text_choices(features, raw)
        texts = series(place).astype(object)
        return texts.where(texts.notna(), "")
    frame = pd.DataFrame({place: series(place) for place in range(len(raw))}, copy=False)
    if all(feature.column.name == "" for feature in raw):
        return frame.to_numpy(copy=True)
    return frame.set_axis([feature.column.name for feature in raw], axis=1)


def dtype_groups(X: Any, features: Sequence[Feature]) -> list[np.ndarray]:
    """Rows that may share a frame. In one, a gap would turn the other rows' 10 into 10.0.

    Rows that fit the training dtypes are always by themselves. The rarest of the rest may be mixed.
    """
    usual, raw = split_raw(features)
    misfits = [np.zeros(X.shape[0], bool)]
    for place, feature in zip(range(len(usual), X.shape[1]), raw, strict=False):  # X may lack them
        if feature.column.dtype.startswith(("int", "uint", "bool")):
            fractions = np.flatnonzero(feature.values % 1)
            misfits.append(np.isin(X[:, place], [GAP, *fractions]))
    packed = np.ascontiguousarray(np.packbits(misfits, axis=0).T)
    patterns = packed.view(f"V{packed.shape[1]}").ravel()
    _, found, counts = np.unique(patterns, return_inverse=True, return_counts=True)
    counts[:1] = len(found)  # the first has no misfit, if any has none
    groups = np.argsort(np.argsort(-counts, kind="stable")).clip(max=MOST_GROUPS)[found]
    return [np.flatnonzero(groups == group) for group in np.unique(groups)]


def from_texts(texts: Sequence[str], kind: Kind) -> np.ndarray:
    """The inverse of `str`, for values of a kind."""
    if kind == "number":
        with suppress(ValueError, OverflowError):
            return np.array([int(text) for text in texts], np.int64)
        return np.array([float(text) for text in texts])
    if kind == "bool":
        return np.array([text.lower() == "true" for text in texts], bool)
    if kind in ("date", "duration"):
        import pandas as pd

        return pd.Series(texts, dtype="M8[us]" if kind == "date" else "m8[us]").to_numpy()
    return np.array(texts, object)


def from_seconds(seconds: np.ndarray, kind: Kind) -> np.ndarray:
    return np.round(seconds * 1e6).astype("M8[us]" if kind == "date" else "m8[us]")


def _series(raw: RawFeature, codes: np.ndarray, feature: Feature, cells: np.ndarray) -> "pd.Series":
    """Its type depends on the training table and on these rows, and on no others."""
    places, is_read = np.full(len(codes), GAP), codes >= 0
    used, places[is_read] = np.unique(codes[is_read].astype(np.intp), return_inverse=True)
    values, column = raw.values[used], raw.column
    if (is_made_up := np.isnan(codes)).any():
        found, more = _made_up(column, feature, cells[is_made_up])
        places[is_made_up] = np.where(found == GAP, GAP, found + len(values))
        values = np.concatenate([values, more]) if len(values) else more
    if isinstance(feature, TextFeature) and not column.has_gaps and (places == GAP).any():
        places[places == GAP] = len(values)  # a vectorizer refuses NaN
        values = np.append(values.astype(object), "")
    return _typed(values, column).reindex(places).reset_index(drop=True)


def _made_up(column: RawColumn, feature: Feature, cells: np.ndarray) -> tuple[Any, np.ndarray]:
    """Each cell's position, and the values that X's cells stand for."""
    places, is_known = np.full(len(cells), GAP), ~np.isnan(cells) & (column.offset is not None)
    if feature.categories is not None:
        is_known[is_known] = [bool(feature.categories[int(code)]) for code in cells[is_known]]
    distinct, places[is_known] = np.unique(cells[is_known], return_inverse=True)
    if feature.categories is not None:
        values = from_texts([feature.categories[int(code)] for code in distinct], column.kind)
    else:
        # By way of text, so that float32's 0.1 is 0.1 again.
        values = distinct.astype(str).astype(np.float64) + (column.offset or 0)
        if column.kind in ("date", "duration"):
            values = from_seconds(values, column.kind)
        elif "int" in column.dtype.lower():
            values = values.round().astype(np.int64)
    lacks = ~is_known & (column.offset is None or not column.has_gaps)
    if column.usual is None or not lacks.any():
        return places, values
    places[lacks], usual = len(values), from_texts([column.usual], column.kind)
    return places, np.concatenate([values, usual]) if len(values) else usual


def _typed(values: np.ndarray, column: RawColumn) -> "pd.Series":
    """In the training table's dtype, where that loses nothing."""
    import pandas as pd

    if column.kind == "list":
        return pd.Series([_as_list(text) for text in values], dtype=object)
    values = values if len(values) else from_texts([], column.kind)
    series = pd.Series(values, dtype="str" if column.kind == "string" else None)
    if column.dtype == "category":
        known = pd.Index(from_texts(column.categories, column.kind))
        unseen = pd.Index(series[~series.isin(known)].unique())
        categories = known.append(unseen) if len(unseen) else known
        return series.astype(pd.CategoricalDtype(categories, column.is_ordered))
    dtype = pd.api.types.pandas_dtype(column.dtype)
    if zone := getattr(dtype, "tz", None):
        is_summer = np.ones(len(series), bool)
        series = series.dt.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward")
    with suppress(ValueError, TypeError, OverflowError), np.errstate(invalid="ignore"):
        typed = series.astype(dtype)
        if dtype.kind not in "iu" or (typed == series).all():
            return typed
    return series


def _as_list(text: str) -> list[str]:
    """A list is read as Python prints it. A file may also part its items by commas."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(items := ast.literal_eval(text), list):
            return items
    return [item.strip() for item in text.split(",") if item.strip()]
