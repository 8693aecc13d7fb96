"""Columns for methods that take categories and gaps as they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from chainforest.data.columns.encoding.plain import text_columns
from chainforest.data.dataset import Feature

if TYPE_CHECKING:
    import pandas as pd

_REFUSED = re.compile(r'[\[\]{}<":,]')  # in a column's name, by LightGBM or XGBoost


@dataclass(frozen=True, eq=False)
class FrameColumns:
    """A category's values are 0, 1, 2 and so on; one that is rare or unseen in training is missing.

    - `sources`: for each output column, its input column.
    - `sizes`: for each, how many categories it keeps, or -1 for a quantity.
    - `codes`: the codes of those categories, one column's after another's.
    """

    sources: np.ndarray
    sizes: np.ndarray
    codes: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, features: Sequence[Feature]) -> Self:
        sources = np.delete(np.arange(len(features)), text_columns(features))
        sizes, kept = np.full(len(sources), -1), [np.empty(0, np.int64)]
        for place, source in enumerate(sources.tolist()):
            if features[source].categories is not None:
                values = X[:, source]
                codes = np.unique(values[~np.isnan(values)])
                sizes[place] = len(codes)
                kept.append(codes.astype(np.int64))
        return cls(sources, sizes, np.concatenate(kept))

    def transform(
        self, X: np.ndarray, texts: Sequence[np.ndarray], features: Sequence[Feature]
    ) -> "pd.DataFrame":
        """`texts` are blocks of quantities, which come last."""
        import pandas as pd  # a worker whose method takes arrays should not pay for it

        values = np.hstack([X.take(self.sources, axis=1), *texts])
        given = [_REFUSED.sub("_", features[source].name) for source in self.sources.tolist()]
        names = [f"x{n}" for n in range(values.shape[1])]
        if all(given) and len({*given, *names[len(given) :]}) == len(names):
            names[: len(given)] = given
        columns = dict(zip(names, values.T, strict=True))
        places = np.flatnonzero(self.sizes >= 0)
        by_column = np.split(self.codes, np.cumsum(self.sizes[places]))[:-1]
        for place, codes in zip(places, by_column, strict=True):
            cells = values[:, place]
            ranks = np.where(np.isin(cells, codes), codes.searchsorted(cells), -1)
            columns[names[place]] = pd.Categorical.from_codes(ranks, np.arange(len(codes)))
        return pd.DataFrame(columns)
