"""How each column was distributed in training, without any training row."""

import io
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from chainforest.data import Dataset, Feature
from chainforest.data.columns.encoding.ngrams import words_of
from chainforest.data.columns.encoding.plain import dense_columns
from chainforest.data.columns.encoding.rare_categories import MOST_COPIES, without_rare_categories
from chainforest.data.dataset import TextFeature
from chainforest.data.splitter import Splitter
from chainforest.models.ranges import FEWEST_VALUES

SUMMARIES = "summaries.npz"
QUANTILES = 64


class Summary(NamedTuple):
    """Of the `filled` rows that have a value, `at_most[i]` have one up to `values[i]`."""

    values: np.ndarray
    at_most: np.ndarray
    filled: int


@dataclass(frozen=True, eq=False)
class Summaries:
    """The `Summary` of each of X's `columns`, one after another from its place in `starts`.

    The values are a quantity's quantiles, or the codes of the common categories. A text has none.
    Sparse X's other columns were 0 in nearly all the `rows`. `words` sums each row's distinct words
    in each of the `columns`, and `labels` counts the rows of each class or label.

    `design_effects` has that of each of the `columns`, and then the target's. It is empty where
    the rows are independent, and their `unit_size` is 1.
    """

    rows: int
    columns: np.ndarray
    filled: np.ndarray
    starts: np.ndarray
    values: np.ndarray
    at_most: np.ndarray
    words: np.ndarray
    labels: np.ndarray
    design_effects: np.ndarray = field(default_factory=lambda: np.empty(0))
    unit_size: float = 1.0

    @classmethod
    def learn(cls, data: Dataset) -> Self:
        features, y = data.features, data.y
        X, columns = without_rare_categories(data.X, features), np.arange(len(features))
        if sparse.issparse(X):
            is_used = QUANTILES * np.bincount(X.indices, minlength=len(columns)) >= X.shape[0]
            columns = columns[is_used | [f.categories is not None for f in features]]
        found, words, effects, units = [], [], [], Splitter.of(data).units
        for column, cells in zip(columns, dense_columns(X, columns), strict=True):
            found.append(_summary(cells, features[column]))
            words.append(_word_count(cells, features[column]))
            effects.append(design_effect(cells, units))
        return cls(
            X.shape[0],
            columns,
            np.array([summary.filled for summary in found], np.int64),
            np.cumsum([0, *(len(summary.values) for summary in found)]),
            np.concatenate([np.empty(0, np.float32), *(summary.values for summary in found)]),
            np.concatenate([np.empty(0, np.int64), *(summary.at_most for summary in found)]),
            np.array(words, np.int64),
            y.sum(0, np.int64) if y.ndim == 2 else np.bincount(y, minlength=len(data.labels)),
            np.array([] if units is None else [*effects, design_effect(y, units)]),
            unit_size(units),
        )

    def of(self, column: int) -> Summary:
        place = int(self.columns.searchsorted(column))
        if place == len(self.columns) or self.columns[place] != column:
            return Summary(np.zeros(1, np.float32), np.array([self.rows]), self.rows)
        part = slice(*self.starts[place : place + 2])
        return Summary(self.values[part], self.at_most[part], int(self.filled[place]))

    def sample(self, n_rows: int) -> np.ndarray:
        """Made-up cells of the `columns`: each at even steps of its distribution, shuffled."""
        random, ranks = np.random.default_rng(0), (np.arange(n_rows) + 0.5) / n_rows * self.rows
        cells = np.full((n_rows, len(self.columns)), np.nan, np.float32)
        for place, (values, at_most, filled) in enumerate(map(self.of, self.columns)):
            if len(values):
                found = values[at_most.searchsorted(ranks).clip(max=len(values) - 1)]
                cells[:, place] = random.permutation(np.where(ranks < filled, found, np.nan))
        return cells

    def to_bytes(self) -> bytes:
        np.savez(content := io.BytesIO(), **asdict(self))
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, n_features: int) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            found = cls(**{**file, "rows": int(file["rows"])})
        columns, starts = found.columns, found.starts
        if not (
            columns.dtype.kind == starts.dtype.kind == "i"
            and (np.diff(columns, prepend=-1, append=n_features) > 0).all()
            and found.filled.shape == found.words.shape == columns.shape == starts[1:].shape
            and found.values.shape == found.at_most.shape == (starts[-1],)
            and found.design_effects.shape in {(0,), starts.shape}
        ):
            raise ValueError(f"{SUMMARIES} is not valid")
        return found


def unit_size(units: np.ndarray | None) -> float:
    """How many rows the average row's group or set of copies has. It bounds a design effect."""
    return 1.0 if units is None else float(np.bincount(units)[units].mean())


def design_effect(cells: np.ndarray, units: np.ndarray | None) -> float:
    """How many rows tell as much as one would, if those of a unit were not alike.

    It is the greatest of those of the cells' ranks and their gaps, or of a matrix's columns.
    """
    if units is None or (n_units := np.count_nonzero(np.bincount(units))) == 1:
        return 1.0
    if cells.ndim == 1:
        cells = np.column_stack([np.sort(cells).searchsorted(cells), np.isnan(cells)])
    centred = (column - column.mean() for column in cells.T)
    ratios = [np.square(np.bincount(units, c)).sum() / (c @ c) for c in centred if c.any()]
    return max(1.0, max(ratios, default=0) * n_units / (n_units - 1))


def _summary(cells: np.ndarray, feature: Feature) -> Summary:
    ordered = np.sort(cells[~np.isnan(cells)])
    if feature.categories is None:
        values = _quantiles(ordered) if len(ordered) >= FEWEST_VALUES else ordered[:0]
    else:
        values = ordered[:0] if isinstance(feature, TextFeature) else np.unique(ordered)
    return Summary(values, ordered.searchsorted(values, "right"), len(ordered))


def _word_count(cells: np.ndarray, feature: Feature) -> int:
    if not isinstance(feature, TextFeature):
        return 0
    codes, counts = np.unique(cells[~np.isnan(cells)].astype(np.intp), return_counts=True)
    return int(counts @ [len(set(words_of((feature.categories or ())[code]))) for code in codes])


def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Never of the lowest or highest row. A value that few rows have is rounded."""
    ranks = (np.arange(QUANTILES) + 0.5) / QUANTILES * len(ordered)
    values = np.unique(ordered[ranks.astype(np.intp).clip(1, len(ordered) - 2)])
    is_common = ordered.searchsorted(values, "right") - ordered.searchsorted(values) > MOST_COPIES
    # To the size of the distance to the next one, so that a skewed column keeps its shape.
    exact = values.astype(np.float64)
    distances = np.gradient(exact) if len(values) > 1 else np.abs(exact) / 10 + 1e-30
    steps = 10 ** np.floor(np.log10(distances))
    rounded = (np.round(exact / steps) * steps).clip(*np.finfo(np.float32).max * np.array([-1, 1]))
    return np.unique(np.where(is_common, values, rounded).astype(np.float32))
