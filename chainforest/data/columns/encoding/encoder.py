"""From a data set's X to the input that a method takes, learned from the training rows alone."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from chainforest.data.columns.embeddings.vectors import embed
from chainforest.data.columns.encoding.constants import Constants, ranges
from chainforest.data.columns.encoding.frames import FrameColumns
from chainforest.data.columns.encoding.later_dates import LaterDates, date_columns
from chainforest.data.columns.encoding.ngrams import Ngrams
from chainforest.data.columns.encoding.plain import (
    PlainColumns,
    category_counts,
    dense_columns,
    text_columns,
)
from chainforest.data.columns.encoding.rare_categories import MOST_COPIES, without_rare_categories
from chainforest.data.columns.encoding.reductions import Projection, Selection
from chainforest.data.columns.encoding.scaling import Scaling
from chainforest.data.dataset import EmbeddedFeature, Embedder, Feature
from chainforest.errors import InputError, suggestion
from chainforest.portable.tails import Tails

FORMS = ("dense", "scaled", "sparse", "words", "frame")
# Raise it when a change alters what any form gives, and see to `is_plain`.
# Saved models record it, and must go on encoding as they did.
ENCODING_REVISION = 3

# The most columns for text, shared evenly by a table's text columns.
MAX_NGRAMS = 100_000  # of words, and again of characters
MAX_WORDS = 2000
MAX_DIRECTIONS = 256

T = TypeVar("T")


class Encoder:
    """Gives X in one of the `FORMS`. The columns of texts follow all the others.

    - `dense`: gaps are filled and categories one-hot encoded. Text is a few hundred columns.
    - `scaled`: `dense`, standardised, with far values and skewed columns drawn in by `Tails`.
    - `sparse`: CSR, with the TF-IDF of every word and character n-gram.
    - `words`: as `dense`, but text is a few thousand n-grams, and makes the whole CSR.
    - `frame`: a data frame that keeps categories and gaps. Text is as in `dense`.

    In every form, what was constant in training stays so, dates keep to their training range, a
    text's sentence embeddings follow its n-grams, and sparse X gives CSR.

    What is learned is plain arrays, in `constants_`, `dates_`, `plain_`, `frame_`, `tails_` and
    `scaling_`, and by text column in `ngrams_`, `selections_` and `projections_`.
    """

    _gives_codes = False

    def __init__(self, features: Sequence[Feature], form: str = "dense") -> None:
        if form not in FORMS:
            raise InputError(f"'{form}' is not a form of input. {suggestion(form, FORMS)}")
        self.features, self.form = tuple(features), form
        self.constants_: Constants | None = None
        self.dates_: LaterDates | None = None
        self.frame_: FrameColumns | None = None
        self.tails_: Tails | None = None
        self.scaling_: Scaling | None = None
        self.ngrams_: dict[int, Ngrams] = {}
        self.selections_: dict[int, Selection] = {}
        self.projections_: dict[int, Projection] = {}

    def __getattr__(self, name: str) -> Any:
        if name in PlainColumns.ARRAYS:
            return getattr(self.plain_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` tells how to take later dates, and for `words` which n-grams tell most."""
        return self._fit(_Rows(X, self.features), y)

    def transform(self, X: Any, features: Sequence[Feature] | None = None) -> Any:
        """Float32, and finite except in a frame. This is X itself when X needs no change.

        `features` are those that go with X, if it holds texts that the encoder's own lack.
        """
        if features is not None and len(features) != len(self.features):
            raise ValueError(f"Expected {len(self.features)} features, but got {len(features)}.")
        return self._transform(_Rows(X, self.features if features is None else features))

    def with_features(self, features: Sequence[Feature]) -> Self:
        """The same, for features that differ only in where their embedding model is."""
        other = copy.copy(self)
        other.features = tuple(features)
        return other

    def giving_codes(self) -> Self:
        """The same, but for an array of a frame's cells in place of the frame."""
        other = copy.copy(self)
        other._gives_codes = True
        return other

    def _fit(self, rows: "_Rows", y: Any) -> Self:
        known = rows.once("known", lambda: without_rare_categories(rows.X, self.features))
        self.constants_ = rows.once("constants", lambda: Constants.learn(known, self.features))
        self.dates_ = rows.once("dates", lambda: LaterDates.learn(known, y, self.features))
        rows = rows.once("limited", lambda: _Rows(self._limited(known), self.features))
        self.plain_ = rows.once("plain", lambda: PlainColumns().fit(rows.X, self.features))
        texts = text_columns(self.features)
        for column in texts:
            self._fit_text(rows, y, column, len(texts))
        self.frame_ = self.tails_ = self.scaling_ = None
        if self.form == "frame" and not rows.is_sparse:
            self.frame_ = FrameColumns.learn(rows.X, self.features)
        elif self.form == "scaled":
            self.tails_ = rows.once("tails", lambda: Tails.learn(self._plain(rows)))
            widths = [block.shape[1] for block in self._text_blocks(rows)]
            self.scaling_ = Scaling.standard(self._dense(rows), widths)
        elif self.form == "sparse" and texts:
            self.tails_ = rows.once("tails", lambda: Tails.learn(self._plain(rows)))
            self.scaling_ = Scaling.beside_ngrams(self._tamed(rows))
        return self

    def _fit_text(self, rows: "_Rows", y: Any, column: int, sharers: int) -> None:
        ngrams, words, directions = (
            max(limit // sharers, 1) for limit in (MAX_NGRAMS, MAX_WORDS, MAX_DIRECTIONS)
        )
        self.ngrams_[column], tfidf = rows.once(
            ("ngrams", column), lambda: Ngrams.learn(rows.texts(column), ngrams)
        )
        rows.once(("tfidf", column), lambda: tfidf)
        if self.form == "sparse":
            return
        # Chosen by the labels, n-grams flatter the rows that a method holds out to calibrate or to
        # stop early. Only rare labels gain more than that costs.
        Y = np.asarray(y) if self.form == "words" and np.ndim(y) == 2 else None
        self.selections_[column] = rows.once(
            ("selection", column, Y is None), lambda: Selection.learn(tfidf, Y, words)
        )
        if self.form != "words":
            self.projections_[column] = rows.once(
                ("projection", column),
                lambda: Projection.learn(self._words(rows, column), directions),
            )

    def _transform(self, given: "_Rows") -> Any:
        rows = given.once("limited", lambda: _Rows(self._limited(given.X), given.features))
        if self.frame_ is not None:
            X = rows.X.toarray() if rows.is_sparse else rows.X
            if self._gives_codes:
                return self.frame_.coded(X, self._text_blocks(rows))
            return self.frame_.transform(X, self._text_blocks(rows), self.features)
        if self.form == "sparse" or (self.form == "words" and self.ngrams_):
            return _sparse_join([self._scaled(self._tamed(rows)), *self._text_blocks(rows)])
        return self._scaled(self._dense(rows))

    def _limited(self, X: Any) -> Any:
        if self.constants_ is None or self.dates_ is None:  # as in an older model
            return X
        return self.constants_.transform(self.dates_.transform(X))

    def _scaled(self, X: Any) -> Any:
        return X if self.scaling_ is None else self.scaling_.transform(X)

    def _plain(self, rows: "_Rows") -> Any:
        return rows.once("plain columns", lambda: self.plain_.transform(rows.X))

    def _tamed(self, rows: "_Rows") -> Any:
        if (tails := self.tails_) is None:
            return self._plain(rows)
        return rows.once("tamed", lambda: tails.transform(self._plain(rows)))

    def _dense(self, rows: "_Rows") -> Any:
        if not self.ngrams_:
            return self._tamed(rows)
        join = _sparse_join if rows.is_sparse else np.hstack
        name = ("dense", self.tails_ is None)
        return rows.once(name, lambda: join([self._tamed(rows), *self._text_blocks(rows)]))

    def _text_blocks(self, rows: "_Rows") -> list[Any]:
        block = {"sparse": self._tfidf, "words": self._words}.get(self.form, self._projected)
        blocks = []
        for column in self.ngrams_:
            blocks.append(block(rows, column))
            if isinstance(feature := self.features[column], EmbeddedFeature):
                blocks.append(rows.embeddings(column, feature.embedder))
        return blocks

    def _tfidf(self, rows: "_Rows", column: int) -> Any:
        ngrams = self.ngrams_[column]
        return rows.once(("tfidf", column), lambda: ngrams.transform(rows.texts(column)))

    def _words(self, rows: "_Rows", column: int) -> Any:
        selection = self.selections_[column]
        return rows.once(selection, lambda: selection.transform(self._tfidf(rows, column)))

    def _projected(self, rows: "_Rows", column: int) -> np.ndarray:
        project = self.projections_[column].transform
        return rows.once(("projected", column), lambda: project(self._words(rows, column)))


class Forms(dict[str, Any]):
    """The same rows in several forms. They may share memory, so do not write to them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.values())).shape


class Encoders:
    """An `Encoder` for each of several forms, fitted on the same rows. They share their work."""

    def __init__(self, encoders: Iterable[Encoder]) -> None:
        self.by_form = {encoder.form: encoder for encoder in encoders}
        self.features = next(iter(self.by_form.values())).features

    @classmethod
    def fit(cls, features: Sequence[Feature], forms: Iterable[str], X: Any, y: Any) -> Self:
        rows = _Rows(X, features)
        return cls(Encoder(features, form)._fit(rows, y) for form in dict.fromkeys(forms))

    def transform(self, X: Any, features: Sequence[Feature] | None = None) -> Forms:
        rows = _Rows(X, self.features if features is None else features)
        return Forms({form: own._transform(rows) for form, own in self.by_form.items()})

    def with_features(self, features: Sequence[Feature]) -> "Encoders":
        return Encoders(own.with_features(features) for own in self.by_form.values())


def encode(
    features: Sequence[Feature], X_train: Any, y_train: Any, X_held: Any, forms: Iterable[str]
) -> dict[str, tuple[Any, Any]]:
    """For each form, what its `Encoder` gives for both sets of rows. The forms share their work.

    They may share memory too, so do not write to the results.
    """
    train, held = _Rows(X_train, features), _Rows(X_held, features)
    encoders = {form: Encoder(features, form)._fit(train, y_train) for form in dict.fromkeys(forms)}
    return {form: (own._transform(train), own._transform(held)) for form, own in encoders.items()}


def is_plain(features: Sequence[Feature], X: Any, train: np.ndarray) -> bool:
    """Whether the `dense` form that the rows `train` teach is that of every revision.

    Planning asks for each fold, so only the columns that a few rows leave in doubt are read whole.
    """
    if text_columns(features) or date_columns(features):
        return False
    doubted = Constants.learn(X[train[:: 1 + len(train) // 1000]], features).columns
    low, high, _ = ranges(X[:, doubted][train])
    if not (low < high).all():
        return False
    for codes in dense_columns(X, np.flatnonzero(category_counts(features))):
        known = codes[train][~np.isnan(codes[train])]
        if np.isin(np.bincount(known.astype(np.intp)), range(1, MOST_COPIES + 1)).any():
            return without_rare_categories(rows := X[train], features) is rows
    return True


class _Rows:
    """Rows of X, and what encoders with the same training rows have made of them so far."""

    def __init__(self, X: Any, features: Sequence[Feature]) -> None:
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            X = X.tocsr().astype(np.float32, copy=False)
        else:
            X = np.asarray(X, dtype=np.float32)
        if X.ndim != 2 or X.shape[1] != len(features):
            raise ValueError(f"Expected {len(features)} columns, but X has shape {X.shape}.")
        self.X, self.features = X, features
        self._made: dict[Any, Any] = {}

    def once(self, name: Any, make: Callable[[], T]) -> T:
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    def codes(self, column: int) -> np.ndarray:
        """Each row's place among a feature's texts, or -1 for a blank."""
        (cells,) = dense_columns(self.X, np.array([column]))
        codes = np.nan_to_num(cells, nan=-1).astype(np.int64)
        if codes.max(initial=-1) >= len(self.features[column].categories or ()):
            raise ValueError(
                f"X points to texts that the feature '{self.features[column].name}' lacks. Pass "
                "the features that were read with X."
            )
        return codes

    def texts(self, column: int) -> list[str]:
        known = self.features[column].categories or ()
        return [known[code] if code >= 0 else "" for code in self.codes(column).tolist()]

    def embeddings(self, column: int, embedder: Embedder) -> np.ndarray:
        """A blank's are zeros."""
        return self.once(("embeddings", column), lambda: self._embedded(column, embedder))

    def _embedded(self, column: int, embedder: Embedder) -> np.ndarray:
        feature, codes = self.features[column], self.codes(column)
        block, filled = np.zeros((len(codes), embedder.width), np.float32), codes >= 0
        if isinstance(feature, EmbeddedFeature) and feature.embedder.key == embedder.key:
            block[filled] = feature.vectors[codes[filled]]
        else:
            used, places = np.unique(codes[filled], return_inverse=True)
            known = feature.categories or ()
            block[filled] = embed(embedder, [known[code] for code in used])[places]
        return block


def _sparse_join(blocks: list[Any]) -> Any:
    filled = [b if sparse.issparse(b) else sparse.csr_array(b) for b in blocks if b.shape[1]]
    return filled[0] if len(filled) == 1 else sparse.hstack(filled, format="csr")
