"""From a data set's X to the input that a method takes, learned from the training rows alone."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from scipy import sparse

from chainforest.core.context import Context, weights_of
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
from chainforest.data.columns.encoding.raw import (
    RAW_FORMS,
    RawFeature,
    columns_from_features,
    raw_rows,
    split_raw,
)
from chainforest.data.columns.encoding.reductions import Projection, Selection
from chainforest.data.columns.encoding.scaling import Scaling
from chainforest.data.dataset import EmbeddedFeature, Embedder, Feature
from chainforest.data.limits import MAX_ONE_HOT
from chainforest.errors import InputError, suggestion
from chainforest.generated.columns import GeneratedColumns
from chainforest.generated.lookup import Lookup
from chainforest.generated.screening import generate
from chainforest.generated.shares import Targets
from chainforest.portable.cells import dense
from chainforest.portable.tails import Tails

Form = Literal["dense", "scaled", "sparse", "words", "frame", "generated"]
FORMS: tuple[str, ...] = get_args(Form)
# Raise it when a change alters what any form gives, and see to `is_plain`.
# Saved models record it, and must go on encoding as they did.
ENCODING_REVISION = 3

# The most columns for text, shared evenly by a table's text columns.
MAX_NGRAMS = 100_000  # of words, and again of characters
MAX_WORDS = 2000
MAX_DIRECTIONS = 256


class Forms(dict[str, Any]):
    """The same rows in several forms. They may share memory, so do not write to them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.values())).shape


class Encoder:
    """Gives X in one of the `FORMS`. The columns of texts follow all the others.

    - `dense`: gaps are filled and categories one-hot encoded. A column with too many for that adds
      the class shares and counts of the rest. Text is a few hundred columns.
    - `scaled`: `dense`, standardised, with far values and skewed columns drawn in by `Tails`.
    - `sparse`: CSR, with the TF-IDF of every word and character n-gram.
    - `words`: as `dense`, but text is a few thousand n-grams, and makes the whole CSR.
    - `frame`: a data frame that keeps categories and gaps. Text is as in `dense`.
    - `generated`: finite quantities, class shares in place of categories, and the combinations and
      arithmetic of columns that tell most. Text, and sparse X, are as in `dense`.
    - `RAW_FORMS`: the user's own values, from the `raw` features and their columns at X's end.

    In every other form, what was constant in training stays so, dates keep to their training range,
    a text's sentence embeddings follow its n-grams, and sparse X gives CSR.

    Given a list of forms, it gives `Forms`, and does the work that they share once.

    What is learned is plain arrays: in `constants_`, `dates_`, `plain_`, `shares_`, `frame_`,
    `generated_` and `tails_`, by form in `scalings_`, and by text column in `ngrams_`, `words_`,
    `selections_` and `projections_`. The form `words` has the n-grams in `words_`; those in
    `selections_` are projected.
    """

    def __init__(self, features: Sequence[Feature], form: str | Iterable[str] = "dense") -> None:
        self.forms = (form,) if isinstance(form, str) else tuple(dict.fromkeys(form))
        for name in self.forms:
            if name not in FORMS + RAW_FORMS:
                raise InputError(f"'{name}' is not a form of input. {suggestion(name, FORMS)}")
        self.features, self.raw = split_raw(features)
        self.form = form if isinstance(form, str) else self.forms
        self.plain_ = PlainColumns()
        self.constants_: Constants | None = None
        self.dates_: LaterDates | None = None
        self.frame_: FrameColumns | None = None
        self.shares_: Lookup | None = None
        self.generated_: GeneratedColumns | None = None
        self.tails_: Tails | None = None
        self.scalings_: dict[str, Scaling] = {}
        self.ngrams_: dict[int, Ngrams] = {}
        self.words_: dict[int, Selection] = {}
        self.selections_: dict[int, Selection] = {}
        self.projections_: dict[int, Projection] = {}

    @property
    def takes_raw(self) -> bool:
        return any(form in RAW_FORMS for form in self.forms)

    @property
    def takes_only_raw(self) -> bool:
        return all(form in RAW_FORMS for form in self.forms)

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` tells how to take later dates, and for `words` which n-grams tell most.

        It learns no class shares, since `transform` would give each training row its own label.
        """
        self._fit(X, y, None, with_shares=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, context: Context | None = None) -> Any:
        """The training rows' class shares come from other rows, as the `context` allows."""
        return self._fit(X, y, context, with_shares=y is not None).encoded()

    def transform(
        self, X: Any, features: Sequence[Feature] | None = None, *, as_codes: bool = False
    ) -> Any:
        """Float32, and finite except in a frame. This is X itself when X needs no change.

        `features` are those that were read with X, if it holds texts that training lacked.
        `as_codes` gives an array of a frame's cells in place of the frame.
        """
        features, raw = split_raw(features or (*self.features, *self.raw))
        if len(features) != len(self.features):
            raise ValueError(f"Expected {len(self.features)} features, but got {len(features)}.")
        X, whole = _checked(X, features, raw)
        return _Rows(self, X, features, whole, raw or self.raw).encoded(as_codes)

    def with_features(self, features: Sequence[Feature]) -> Self:
        """The same, for features that differ only in where their embedding model is.

        It holds no raw values of the training rows.
        """
        other = copy.copy(self)
        other.raw = tuple(RawFeature.of(feature.column) for feature in self.raw if self.takes_raw)
        other.features = tuple(features)
        return other

    def _fit(self, X: Any, y: Any, context: Context | None, with_shares: bool) -> "_Rows":
        if "generated" in self.forms and not with_shares:
            raise ValueError("Generated features are learned by fit_transform(X, y).")
        X, whole = _checked(X, self.features, self.raw)
        if self.takes_raw and not (self.raw or sparse.issparse(X)):
            self.raw = columns_from_features(self.features)
        X = without_rare_categories(X, self.features)
        self.constants_ = Constants.learn(X, self.features)
        self.dates_ = LaterDates.learn(X, y, self.features)
        rows = _Rows(self, X, self.features, whole, self.raw)
        self.plain_ = PlainColumns().fit(rows.X, self.features)
        if self.takes_only_raw:
            return rows
        texts = text_columns(self.features)
        rows.tfidf = {n: self._fit_text(rows, y, context, n, len(texts)) for n in texts}
        is_framed = {"frame", "generated"} & {*self.forms} and not sparse.issparse(X)
        self.frame_ = FrameColumns.learn(rows.X, self.features) if is_framed else None
        self.shares_ = self.generated_ = None
        if with_shares and len(self.plain_.crowded):
            self._fit_shares(rows, Targets.of(y, context).in_order(np.random.default_rng(0)))
        if "generated" in self.forms and self.frame_ and len(self.frame_.sizes):
            is_category = self.frame_.sizes >= 0
            self.generated_, rows.generated = generate(rows.table, is_category, y, context)
        scaled = [form for form in self.forms if is_scaled(form, bool(texts))]
        self.tails_, self.scalings_ = Tails.learn(rows.plain) if scaled else None, {}
        if "scaled" in scaled:
            widths = [block.shape[1] for block in rows.projected]
            self.scalings_["scaled"] = Scaling.standard(rows.with_text(rows.tamed), widths)
        if "sparse" in scaled:
            self.scalings_["sparse"] = Scaling.beside_ngrams(rows.tamed)
        return rows

    def _fit_shares(self, rows: "_Rows", targets: Targets) -> None:
        each = np.eye(len(self.plain_.crowded), dtype=bool)
        shares, rows.shares = targets.shares(self.plain_.unindicated(rows.X), each)
        # As in the other columns, a rare or unseen category counts as a missing one.
        (missing,) = shares.transform(np.full((1, len(each)), np.nan))
        self.shares_ = replace(shares, unseen=missing)

    def _fit_text(
        self, rows: "_Rows", y: Any, context: Context | None, column: int, n_texts: int
    ) -> Any:
        """Returns the column's TF-IDF."""
        ngrams, words, directions = (
            max(limit // n_texts, 1) for limit in (MAX_NGRAMS, MAX_WORDS, MAX_DIRECTIONS)
        )
        self.ngrams_[column], tfidf = Ngrams.learn(rows.texts(column), ngrams)
        if "words" in self.forms:
            # Chosen by the labels, n-grams flatter the rows that a method holds out to calibrate or
            # to stop early. Only rare labels gain more than that costs.
            Y = np.asarray(y) if np.ndim(y) == 2 else None
            self.words_[column] = Selection.learn(tfidf, Y, words, weights_of(context))
        if set(self.forms) - {"sparse", "words", *RAW_FORMS}:
            self.selections_[column] = selection = Selection.learn(tfidf, None, words)
            self.projections_[column] = Projection.learn(selection.transform(tfidf), directions)
        return tfidf


def is_scaled(form: str, has_text: bool) -> bool:
    return form == "scaled" or (form == "sparse" and has_text)


def encode(
    features: Sequence[Feature],
    X_train: Any,
    y_train: Any,
    X_held: Any,
    forms: Iterable[str],
    context: Context | None = None,
) -> dict[str, tuple[Any, Any]]:
    """For each form, the training rows and the held-out rows. Do not write to them."""
    encoder = Encoder(features, list(forms))
    train, held = encoder.fit_transform(X_train, y_train, context), encoder.transform(X_held)
    return {form: (train[form], held[form]) for form in encoder.forms}


def may_get_shares(features: Sequence[Feature]) -> bool:
    """Whether a column has so many categories that `dense` may add their class shares."""
    return bool((category_counts(features) >= MAX_ONE_HOT).any())


def is_plain(features: Sequence[Feature], X: Any, train: np.ndarray) -> bool:
    """Whether the `dense` form that the rows `train` teach is that of every revision.

    Planning asks for each fold, so only the columns that a few rows leave in doubt are read whole.
    """
    if text_columns(features) or date_columns(features) or may_get_shares(features):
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


def _checked(X: Any, features: Sequence[Feature], raw: Sequence[RawFeature]) -> tuple[Any, Any]:
    """X without the raw columns, and with any that it has."""
    X = X.tocsr().astype(np.float32, copy=False) if sparse.issparse(X) else np.asarray(X, "float32")
    if X.ndim != 2 or X.shape[1] not in (len(features), len(features) + len(raw)):
        raise ValueError(f"Expected {len(features)} columns, but X has shape {X.shape}.")
    return X if X.shape[1] == len(features) else X[:, : len(features)].copy(), X


class _Rows:
    """Rows of X, and the blocks of columns that their forms share. Each is made on first use."""

    def __init__(
        self,
        encoder: Encoder,
        X: Any,
        features: Sequence[Feature],
        whole: Any,
        raw: Sequence[RawFeature],
    ) -> None:
        self.whole, self.raw = whole, raw
        if encoder.constants_ and encoder.dates_:  # an older model has neither
            X = encoder.constants_.transform(encoder.dates_.transform(X))
        self.encoder, self.X, self.features = encoder, X, features

    def encoded(self, as_codes: bool = False) -> Any:
        if isinstance(form := self.encoder.form, str):
            return self._in_form(form, as_codes)
        return Forms({name: self._in_form(name, as_codes) for name in form})

    def _in_form(self, form: str, as_codes: bool) -> Any:
        encoder, scaling = self.encoder, self.encoder.scalings_.get(form)
        if form in RAW_FORMS:
            return raw_rows(form, self.whole, self.features, self.raw)
        if form == "frame" and encoder.frame_:
            if as_codes:
                return encoder.frame_.coded(dense(self.X), self.projected)
            return encoder.frame_.transform(dense(self.X), self.projected, encoder.features)
        if form == "generated" and encoder.generated_:
            return self.with_text(self.generated)
        if form == "sparse":
            numbers = scaling.transform(self.tamed) if scaling else self.plain
            return _sparse_join([numbers, *self._with_embeddings(self.tfidf)])
        if form == "words" and encoder.words_:
            words = {n: kept.transform(self.tfidf[n]) for n, kept in encoder.words_.items()}
            return _sparse_join([self.plain, *self._with_embeddings(words)])
        if scaling:
            return scaling.transform(self.with_text(self.tamed))
        return self.with_text(self.plain)

    def with_text(self, numbers: Any) -> Any:
        return _joined(numbers, *self.projected)

    @cached_property
    def plain(self) -> Any:
        plain = self.encoder.plain_.transform(self.X)
        if shares := self.encoder.shares_:
            return _joined(plain, self.shares.reshape(-1, shares.unseen.size))
        return plain

    @cached_property
    def shares(self) -> np.ndarray:
        assert self.encoder.shares_
        return self.encoder.shares_.transform(self.encoder.plain_.unindicated(self.X))

    @cached_property
    def generated(self) -> np.ndarray:
        assert self.encoder.generated_
        return self.encoder.generated_.transform(self.table)

    @property
    def table(self) -> np.ndarray:
        """The frame's cells, without text."""
        assert self.encoder.frame_
        return self.encoder.frame_.coded(dense(self.X), [])

    @cached_property
    def tamed(self) -> Any:
        return self.encoder.tails_.transform(self.plain) if self.encoder.tails_ else self.plain

    @cached_property
    def tfidf(self) -> dict[int, Any]:
        return {n: ngrams.transform(self.texts(n)) for n, ngrams in self.encoder.ngrams_.items()}

    @cached_property
    def projected(self) -> list[Any]:
        blocks = {
            n: projection.transform(self.encoder.selections_[n].transform(self.tfidf[n]))
            for n, projection in self.encoder.projections_.items()
        }
        return self._with_embeddings(blocks)

    @cached_property
    def _embeddings(self) -> dict[int, list[np.ndarray]]:
        return {
            n: [self._embedded(n, feature.embedder)]
            for n in self.encoder.ngrams_
            if isinstance(feature := self.encoder.features[n], EmbeddedFeature)
        }

    def _with_embeddings(self, blocks: dict[int, Any]) -> list[Any]:
        return [
            part for n, block in blocks.items() for part in (block, *self._embeddings.get(n, ()))
        ]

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

    def _embedded(self, column: int, embedder: Embedder) -> np.ndarray:
        """A blank's embedding is zeros."""
        feature, codes = self.features[column], self.codes(column)
        block, filled = np.zeros((len(codes), embedder.width), np.float32), codes >= 0
        if isinstance(feature, EmbeddedFeature) and feature.embedder.key == embedder.key:
            block[filled] = feature.vectors[codes[filled]]
        else:
            used, places = np.unique(codes[filled], return_inverse=True)
            known = feature.categories or ()
            block[filled] = embed(embedder, [known[code] for code in used])[places]
        return block


def _joined(first: Any, *others: Any) -> Any:
    join = _sparse_join if sparse.issparse(first) else np.hstack
    return join([first, *others]) if others else first


def _sparse_join(blocks: list[Any]) -> Any:
    filled = [b if sparse.issparse(b) else sparse.csr_array(b) for b in blocks if b.shape[1]]
    return filled[0] if len(filled) == 1 else sparse.hstack(filled, format="csr")
