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

    def coded(self, X: np.ndarray, texts: Sequence[np.ndarray]) -> np.ndarray:
        """The frame's cells as numbers. `texts` are blocks of quantities, which come last."""
        values = np.hstack([X.take(self.sources, axis=1), *texts])
        places = np.flatnonzero(self.sizes >= 0)
        for place, end in zip(places, self.sizes[places].cumsum(), strict=True):
            kept, cells = self.codes[end - self.sizes[place] : end], values[:, place]
            ranks = kept.searchsorted(cells)
            values[:, place] = np.where(np.append(kept, np.nan)[ranks] == cells, ranks, np.nan)
        return values

    def transform(
        self, X: np.ndarray, texts: Sequence[np.ndarray], features: Sequence[Feature]
    ) -> "pd.DataFrame":
        import pandas as pd  # a worker whose method takes arrays should not pay for it

        values = self.coded(X, texts)
        given = [_REFUSED.sub("_", features[source].name) for source in self.sources.tolist()]
        names = [f"x{n}" for n in range(values.shape[1])]
        if all(given) and len({*given, *names[len(given) :]}) == len(names):
            names[: len(given)] = given
        frame, categories = pd.DataFrame(values, columns=names, copy=False), {}
        for place in np.flatnonzero(self.sizes >= 0):
            ranks = np.nan_to_num(values[:, place], nan=-1).astype(np.int64)
            categories[names[place]] = pd.Categorical.from_codes(
                ranks, np.arange(self.sizes[place])
            )
        return pd.concat(
            [frame.drop(columns=list(categories)), pd.DataFrame(categories, frame.index)], axis=1
        )[frame.columns]
