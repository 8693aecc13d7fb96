"""A data set in memory, whatever it was read from."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from chainforest.core.target import Kind, kind_name
from chainforest.core.weighting.sums import effective_size
from chainforest.data.conventions import Conventions

if TYPE_CHECKING:
    import pyarrow as pa
from chainforest.errors import InputError


class Feature(NamedTuple):
    """A column of X: a quantity, or a category whose cells hold positions in `categories`."""

    name: str
    categories: tuple[str, ...] | None = None


class TextFeature(Feature):
    """A column of free text. Its `categories` are the distinct texts, exactly as they were read."""

    __slots__ = ()


class Embedder(NamedTuple):
    """A model of sentence embeddings: its name or folder, and the SHA-256 of its files.

    `prompt` goes before each text; None is the model's default. `commit` is the hub's, and `probe`
    has the start of some fixed texts' vectors. Format 2 has only the first three fields.
    """

    source: str
    digest: str
    width: int
    prompt: str | None = None
    commit: str | None = None
    probe: tuple[tuple[float, ...], ...] = ()
    device: str = "auto"

    @property
    def key(self) -> tuple[str, ...]:
        """All that decides the vectors."""
        return (self.digest,) if self.prompt is None else (self.digest, self.prompt)


class EmbeddedFeature(TextFeature):
    """A text with sentence embeddings: `vectors` has a row for each of its `categories`."""

    embedder: Embedder
    vectors: np.ndarray

    @classmethod
    def of(cls, text: Feature, embedder: Embedder, vectors: np.ndarray | None = None) -> Self:
        """Without `vectors` it holds no texts either, as in a saved model."""
        feature = cls(text.name, () if vectors is None else text.categories)
        feature.embedder = embedder
        feature.vectors = np.empty((0, embedder.width), np.float32) if vectors is None else vectors
        return feature


def embedder_of(features: Iterable[Feature]) -> Embedder | None:
    return next((f.embedder for f in features if isinstance(f, EmbeddedFeature)), None)


def embedding_on_cpu(features: Iterable[Feature]) -> tuple[Feature, ...]:
    """The features, for a model that must embed new texts without a GPU."""
    return tuple(
        EmbeddedFeature.of(f, f.embedder._replace(device="cpu"), f.vectors)
        if isinstance(f, EmbeddedFeature)
        else f
        for f in features
    )


class ConvertedFeature(Feature):
    """A column whose cells were converted. It says how, for callers that keep only the features."""

    conventions: Conventions

    @classmethod
    def of(cls, feature: Feature, conventions: Conventions) -> Self:
        converted = cls(*feature)
        converted.conventions = conventions
        return converted


def _for_json(feature: Feature) -> tuple[Any, ...]:
    """JSON would not tell a text from a category."""
    if isinstance(feature, EmbeddedFeature):
        # The model stands for its vectors, whose rounding depends on the device.
        return (*feature, "text", *feature.embedder.key)
    return (*feature, "text") if isinstance(feature, TextFeature) else feature


def features_from(plain: Iterable[Sequence[Any]]) -> tuple[Feature, ...]:
    return tuple(
        (TextFeature if kind else Feature)(name, None if values is None else tuple(values))
        for name, values, *kind in plain
    )


class RowIds(NamedTuple):
    """A column's name, and its cells as text."""

    name: str
    values: "pa.Array"


# All columns of an array share this one object, so a million of them cost a million pointers.
ANONYMOUS = Feature("")


class UserFolds(NamedTuple):
    """Folds that the user gave. The masks are (folds, rows). `origin` names them in a sentence."""

    origin: str
    names: tuple[str, ...]
    is_train: np.ndarray
    is_test: np.ndarray

    def pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for train, test in zip(self.is_train, self.is_test, strict=True):
            yield np.flatnonzero(train), np.flatnonzero(test)

    def within(self, rows: np.ndarray) -> Self:
        return self._replace(is_train=self.is_train[:, rows], is_test=self.is_test[:, rows])

    @property
    def digest(self) -> str:
        masks = np.packbits([self.is_train, self.is_test]).tobytes()
        return hashlib.sha256(f"{self.is_test.shape}".encode() + masks).hexdigest()

    @property
    def tests_a_row_twice(self) -> bool:
        return bool(self.is_test.sum() > self.is_test.any(axis=0).sum())

    def parted(self, groups: np.ndarray | None) -> int:
        """How many of the groups are on both sides of some fold."""
        if groups is None:
            return 0
        shared = [np.intersect1d(groups[train], groups[test]) for train, test in self.pairs()]
        return len(np.unique(np.concatenate(shared)))

    def conflict(self, other: str) -> InputError:
        return InputError(f"The folds come from {self.origin}, so {other} cannot be used as well.")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features and labels, before any imputing or one-hot encoding.

    `X` is a float32 array or CSR matrix in which NaN is a missing value. `y` is (rows, labels) of
    uint8, or (rows,) of int64 positions in `labels`. `groups` holds one code per row. When there
    is a test file, its rows follow the first `train_rows`. `dropped_rows` and `first_test_row`
    count the source's rows, with a test file's after them. `times` holds each row's rank in
    time, equal for equal times. `doubts` are sentences on why its scores may be too good.
    """

    name: str
    kind: Kind
    X: Any
    y: np.ndarray
    features: tuple[Feature, ...]
    labels: tuple[str, ...]
    target: str | None = None
    groups: np.ndarray | None = None
    train_rows: int | None = None
    warnings: tuple[str, ...] = ()
    conventions: Conventions = field(default_factory=Conventions)
    dropped_rows: tuple[int, ...] = ()
    first_test_row: int | None = None
    times: np.ndarray | None = None
    doubts: tuple[str, ...] = ()
    # A column of dates, be it a feature or not, by which the rows run backwards in time.
    newest_first: str | None = None
    # Likewise, one by which they are in no order.
    shuffled_dates: str | None = None
    time_column: str | None = None  # the name given to --time
    id_columns: tuple[str, ...] = ()  # left out as IDs
    ids: RowIds | None = None  # for the report alone
    weights: np.ndarray | None = None  # float64 above 0, or None where all are equal
    weights_column: str | None = None  # the name given to --weights
    group_names: tuple[str, ...] = ()  # by their codes
    folds: UserFolds | None = None  # no part of the fingerprint, since a fit's key has its rows
    # Reads the values as the source had them, for `raw_table`. They are outside the fingerprint.
    raw: Callable[["Dataset"], Any] | None = None

    def __repr__(self) -> str:
        rows, width = self.X.shape
        noun = "labels" if self.kind == "multi-label" else "classes"
        return f"Dataset({self.name!r}: {rows} rows, {width} features, {len(self.labels)} {noun})"

    @property
    def kind_name(self) -> str:
        return kind_name(self.kind, len(self.labels))

    @cached_property
    def has_text(self) -> bool:
        return any(isinstance(feature, TextFeature) for feature in self.features)

    @property
    def effective_rows(self) -> float:
        """How many equal rows would say as much: Kish's effective sample size."""
        return len(self.y) if self.weights is None else effective_size(self.weights)

    def class_sizes(self) -> np.ndarray:
        """Each class's rows, counted by weights whose mean is 1."""
        return np.bincount(
            self.y, None if self.weights is None else self.weights / self.weights.mean()
        )

    def described(self) -> bytes:
        """The content apart from the arrays, as JSON."""
        features = list(map(_for_json, self.features))
        described = [self.kind, self.X.shape, features, self.labels, self.train_rows]
        return json.dumps(described).encode()

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the content. The name, IDs, warnings, doubts and conventions are not in it."""
        digest = hashlib.sha256(self.described())
        X = self.X
        arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
        arrays += [self.y, *([] if self.groups is None else [self.groups])]
        if self.times is not None:
            digest.update(b"times")  # or they would pass for groups with the same codes
            arrays.append(self.times)
        if self.weights is not None:
            digest.update(b"weights")
            arrays.append(self.weights)
        for array in arrays:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()
