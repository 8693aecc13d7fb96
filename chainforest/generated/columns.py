"""The columns that a recipe makes of a table, as plain arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chainforest.core.blocks import row_blocks
from chainforest.generated.lookup import Lookup
from chainforest.generated.shares import SMOOTHING, Targets

OPERATIONS = (np.subtract, np.divide, np.multiply, np.add)
LARGEST = 1e30  # for a ratio to zero, or a product that overflows


@dataclass(frozen=True, eq=False)
class Recipe:
    """The features to make, in this order.

    - `kept`: columns that stay as they are.
    - `indicated`: rows of a column and a category's code, for a 0/1 column.
    - `arithmetic`: rows of an operation's number and two columns.
    - `deviations`: rows of a quantity and a category, for the first less its mean in the second.
    - `combinations`: a mask of columns for each set of class shares and count.
    """

    kept: np.ndarray
    indicated: np.ndarray
    arithmetic: np.ndarray
    deviations: np.ndarray
    combinations: np.ndarray


@dataclass(frozen=True, eq=False)
class GeneratedColumns:
    """A learned `Recipe`. Gaps get the median `fill`, and 0/1 columns show those of `gapped`."""

    kept: np.ndarray
    indicated: np.ndarray
    arithmetic: np.ndarray
    deviating: np.ndarray
    means: Lookup
    shares: Lookup
    gapped: np.ndarray
    fill: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, targets: Targets, recipe: Recipe) -> tuple[Self, np.ndarray]:
        """With the training rows' features, whose class shares come from other rows."""
        quantities, categories = recipe.deviations.T

        def mean(number: int, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
            is_known = ~np.isnan(values := X[:, quantities[number]])
            sums = np.bincount(cells[is_known], values[is_known], size)
            counts = np.bincount(cells[is_known], minlength=size)
            overall = sums.sum() / max(counts.sum(), 1)
            table = (sums + SMOOTHING * overall) / (counts + SMOOTHING)
            table[0] = overall
            return table[:, None], table[cells, None]

        means, within = Lookup.learn(X, categories[:, None] == np.arange(X.shape[1]), 1, mean)
        shares, out_of_fold = targets.shares(X, recipe.combinations)
        gapped = _distinct_gaps(X, recipe.kept)
        given = recipe.kept, recipe.indicated, recipe.arithmetic, quantities
        columns = cls(*given, means, shares, gapped, fill=np.empty(0))
        made = columns._with_gaps(X, within, out_of_fold)
        sample = np.sort(made[:: 1 + len(X) // 2000], axis=0)  # gaps come last
        middles = np.count_nonzero(~np.isnan(sample), axis=0) // 2
        columns = replace(columns, fill=np.nan_to_num(sample[middles, np.arange(len(middles))]))
        return columns, columns._filled(made)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Finite float32 features of rows that were not trained on."""
        made = np.empty((len(X), len(self.fill)), np.float32)
        for rows in row_blocks(made.shape):
            looked_up = self.means.transform(X[rows]), self.shares.transform(X[rows])
            made[rows] = self._with_gaps(X[rows], *looked_up)
        return self._filled(made)

    def _with_gaps(self, X: np.ndarray, means: np.ndarray, shares: np.ndarray) -> np.ndarray:
        numbers, first, second = self.arithmetic.T
        results = np.empty((len(X), len(numbers)), np.float32)
        with np.errstate(all="ignore"):
            for number, operation in enumerate(OPERATIONS):
                chosen = numbers == number
                # Adding 0 turns -0 into 0, so that a ratio to it has one sign.
                results[:, chosen] = operation(X[:, first[chosen]], X[:, second[chosen]] + 0)
            deviations = X[:, self.deviating] - means[:, :, 0]
        made = (block.clip(-LARGEST, LARGEST) for block in (results, deviations))
        indicators = X[:, self.indicated[:, 0]] == self.indicated[:, 1]
        blocks = [X[:, self.kept], indicators, *made, shares.reshape(len(X), shares[:1].size)]
        return np.hstack([*blocks, np.isnan(X[:, self.gapped])], dtype=np.float32)

    def _filled(self, made: np.ndarray) -> np.ndarray:
        np.copyto(made, self.fill, where=np.isnan(made))
        return made


def _distinct_gaps(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of columns whose gaps are in the same rows, the first."""
    first: dict[bytes, int] = {}
    for column in columns:
        if (gaps := np.isnan(X[:, column])).any():
            first.setdefault(np.packbits(gaps).tobytes(), column)
    return np.array(list(first.values()), np.int64)
